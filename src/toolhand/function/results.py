"""A tool's return value as compact text for the model."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec


def to_text(value: object) -> str:
    if isinstance(value, bytes | bytearray):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            value = f"({len(value)} bytes of binary data)"
    if isinstance(value, float):  # JSON would make inf and nan null
        return float.__repr__(value)
    if not isinstance(value, str):
        try:
            data = _encoder.encode(value)
        except TypeError, ValueError, RecursionError:  # odd keys, or a cycle
            return clean(repr(value))
        value = msgspec.json.decode(data) if data.startswith(b'"') else data.decode()
    return clean(str.__str__(value)) or "(empty)"


def clean(text: str) -> str:
    """File names and arguments can hold lone surrogates, which no request may."""
    return text if text.isascii() else text.encode(errors="replace").decode()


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


_encoder = msgspec.json.Encoder(enc_hook=_simplify, decimal_format="string")
