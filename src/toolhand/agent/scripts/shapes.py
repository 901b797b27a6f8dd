"""What a tool gives a script, in a few words. Without that, a model has to guess its fields."""

import dataclasses
import enum
import typing
from collections.abc import AsyncIterable, Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

from toolhand.function.tool import Tool

_DEPTH, _MAX_KEYS = 4, 30
_AS_TEXT = str, bytes, date, time, Decimal, UUID, PurePath


def returned_by(tool: Tool[..., Any]) -> str:
    """What the tool is declared to return, or "" if that has no fields to tell of."""
    if tool.returns:
        return tool.returns
    try:
        said = _of_type(typing.get_type_hints(tool.shape.body).get("return"), _DEPTH)
    except NameError, TypeError:  # a type that only a checker can find
        return ""
    return said if "{" in said else ""


def _of_type(hint: Any, depth: int) -> str:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if not depth:
        return "…"
    if isinstance(origin, typing.TypeAliasType):
        return _of_type(origin.__value__, depth - 1)
    if origin is typing.Literal:
        return "|".join(map(repr, arguments))
    if origin is typing.Union:
        return "|".join(_of_type(one, depth) for one in arguments)
    if not isinstance(origin, type):
        return "Any"
    if issubclass(origin, enum.Enum):
        return "|".join(repr(member.value) for member in list(origin)[:_MAX_KEYS])
    if origin in (int, float, bool, type(None)) or issubclass(origin, _AS_TEXT):
        return "str" if issubclass(origin, _AS_TEXT) else origin.__name__.removesuffix("Type")
    if (fields := _fields(origin)) is not None:
        return _record({name: _of_type(one, depth - 1) for name, one in fields.items()})
    inner = [_of_type(one, depth - 1) for one in arguments if one is not ...]
    if issubclass(origin, Mapping):
        return f"dict[str, {inner[-1]}]" if inner else "dict"
    if issubclass(origin, Iterable | AsyncIterable):
        items = ", ".join(inner) if origin is tuple else "".join(inner[:1])
        return f"[{items}]" if items else "list"
    return "Any"


def _fields(kind: type) -> dict[str, Any] | None:
    """The keys and types of a class that is sent as a JSON object."""
    if issubclass(kind, msgspec.Struct):
        return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
    if hasattr(kind, "model_fields"):  # pydantic
        return {name: field.annotation for name, field in kind.model_fields.items()}
    if dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__"):
        return typing.get_type_hints(kind)
    return None


def of_value(value: Any, depth: int = _DEPTH) -> str:
    """The same for a value that a tool has returned. A list is told by its first item."""
    if not depth:
        return "…"
    if isinstance(value, dict):
        return _record({key: of_value(item, depth - 1) for key, item in value.items()})
    if isinstance(value, list):
        return f"[{of_value(value[0], depth - 1)}]" if value else "[]"
    return type(value).__name__.removesuffix("Type")


def _record(fields: dict[str, str]) -> str:
    listed = [f"{name}: {kind}" for name, kind in fields.items()]
    return f"{{{', '.join(listed if len(listed) <= _MAX_KEYS else [*listed[:_MAX_KEYS], '…'])}}}"
