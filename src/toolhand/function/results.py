"""A tool's return value as compact text for the model."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from toolhand.support.text import clean


def to_text(value: object) -> str:
    return written(value)[0]


def written(value: object) -> tuple[str, bool]:
    """The value's text, and whether that is JSON which gives the value back.

    A string is never counted as JSON, whatever it holds. NaN and Infinity inside a value are bare
    words, as `json.loads` reads them.
    """
    if isinstance(value, bytes | bytearray):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            value = f"({len(value)} bytes of binary data)"
    if isinstance(value, float):  # JSON would make inf and nan null
        return float.__repr__(value), math.isfinite(value)
    if not isinstance(value, str):
        try:
            data = _encode(value)
        except TypeError, ValueError, RecursionError:  # odd keys, or a cycle
            return clean(repr(value)), False
        if not data.startswith(b'"'):
            return clean(data.decode()), True
        value = msgspec.json.decode(data)
    return clean(str.__str__(value)) or "(empty)", False


def _encode(value: object) -> bytes:
    simplified: dict[int, tuple[Any, Any]] = {}

    def simplify(part: Any) -> Any:
        if id(part) not in simplified:  # an iterator can be read only once
            simplified[id(part)] = part, _simplify(part)
        return simplified[id(part)][1]

    data = msgspec.json.encode(value, enc_hook=simplify)
    if b"null" not in data or not _may_hold_non_finite(value, simplify):
        return data
    return msgspec.json.encode(_spelt_out(msgspec.to_builtins(value, enc_hook=simplify)))


def _may_hold_non_finite(value: object, simplify: Callable[[Any], Any]) -> bool:
    """Whether the value may hold NaN or infinity, by a quick search of its MessagePack."""
    try:
        packed = msgspec.msgpack.encode(value, enc_hook=simplify)
    except OverflowError:  # an integer beyond 64 bits
        return True
    return b"\xcb\x7f" in packed or b"\xcb\xff" in packed


def _spelt_out(value: Any) -> Any:
    """The value with NaN, Infinity and -Infinity as bare words, where JSON would have null."""
    if isinstance(value, dict | frozendict):
        return {key: _spelt_out(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spelt_out(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return msgspec.Raw(json.dumps(value))
    return value


def _simplify(value: Any) -> Any:
    for method in ("model_dump", "tolist", "to_dict"):  # pydantic, NumPy, pandas
        if callable(convert := getattr(value, method, None)):
            return convert()
    if isinstance(value, Mapping) or hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    for number in (int, float):
        if isinstance(value, number):
            return number(value)
    is_opaque = str(value) == object.__repr__(value)
    if is_opaque and hasattr(value, "__dict__"):
        return {name: item for name, item in vars(value).items() if not name.startswith("_")}
    return "".join(str(value))
