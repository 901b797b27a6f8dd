"""A function's parameters as a JSON Schema, and JSON arguments as that function's values."""

import typing
from collections.abc import Callable
from inspect import Parameter
from typing import Any, Literal, Union

import msgspec

from toolhand.function.hints import ABSENT
from toolhand.support.json_schema import Schema
lazy from toolhand.function.typed import describe_with_pydantic

Convert = Callable[[str], dict[str, Any]]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def describe(parameters: list[Parameter]) -> tuple[Schema, Convert]:
    return _plain(parameters) or describe_with_pydantic(parameters)


def _plain(parameters: list[Parameter]) -> tuple[Schema, Convert] | None:
    """Describe parameters of JSON's own types, which the mender checks without pydantic."""
    schema: Schema = {"type": "object", "properties": {}}
    for parameter in parameters:
        described, default = _plain_type(parameter.annotation), parameter.default
        has_no_default = default is Parameter.empty or default is ABSENT
        if described is None or not (has_no_default or type(default) in _SCALARS):
            return None
        if parameter.kind is not Parameter.VAR_KEYWORD:
            schema["properties"][parameter.name] = described
            if default is Parameter.empty:
                schema.setdefault("required", []).append(parameter.name)
        elif "float" in repr(parameter.annotation):  # converted below only by name
            return None
        else:
            schema["additionalProperties"] = described or True
    floats = {p.name: p.annotation for p in parameters if "float" in repr(p.annotation)}

    def convert(text: str) -> dict[str, Any]:
        values: dict[str, Any] = msgspec.json.decode(text)
        for name in floats.keys() & values.keys():
            values[name] = msgspec.convert(values[name], floats[name])
        return values

    return schema, convert


def _plain_type(hint: Any) -> Schema | None:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return {}
    if origin is None:
        return {"type": _SCALARS[hint]} if hint in _SCALARS else None
    if origin is Literal and all(type(option) is str for option in arguments):
        return {"type": "string", "enum": list(arguments)}
    if origin is list and arguments and (items := _plain_type(arguments[0])) is not None:
        return {"type": "array", "items": items}
    if origin is Union and arguments[1:] == (type(None),):
        return (option := _plain_type(arguments[0])) and {"anyOf": [option, {"type": "null"}]}
    return None
