"""A function's parameters as a JSON Schema, and JSON arguments as that function's values."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable
from inspect import Parameter
from typing import Any, Literal, Union

import msgspec

from toolhand.errors import UsageError
from toolhand.function.schema import Schema

Convert = Callable[[str], dict[str, Any]]

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


def innermost(function: Callable[..., Any]) -> Any:
    """What holds the name, the docstring and the annotations."""
    while isinstance(function, functools.partial):
        function = function.func
    return function


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    """What the model may set. Values bound by a partial are the program's, and stay hidden."""
    bound = function.keywords if isinstance(function, functools.partial) else {}
    inner = inspect.unwrap(innermost(function))
    module = sys.modules.get(getattr(inner, "__module__", ""))
    names = getattr(inner, "__globals__", None) or (vars(module) if module else {})
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name in bound or parameter.kind is Parameter.VAR_POSITIONAL:
            continue
        hint = Any if parameter.annotation is Parameter.empty else parameter.annotation
        if hint not in (Any, *_SCALARS):
            holder = types.SimpleNamespace(__annotations__={"hint": hint})
            try:
                hint = typing.get_type_hints(holder, names, include_extras=True)["hint"]
            except NameError as error:
                raise UsageError(
                    f"The type of {parameter.name!r} cannot be found ({error}). "
                    "Define or import it at the top level of its module."
                ) from None
        if parameter.default is None and hint is not Any:
            hint = Union[hint, None]  # noqa: UP007
        found.append(parameter.replace(annotation=hint))
    return found


def describe(parameters: list[Parameter], notes: dict[str, str]) -> tuple[Schema, Convert]:
    named = [p for p in parameters if p.kind is not Parameter.VAR_KEYWORD]
    schema, convert = _plain(named) or _rich(named)
    for name, described in schema["properties"].items():
        if name in notes:
            described.setdefault("description", notes[name])
    if len(named) < len(parameters):
        schema["additionalProperties"] = True
    return schema, convert


def _rich(parameters: list[Parameter]) -> tuple[Schema, Convert]:
    from toolhand.function.typed import describe_with_pydantic  # 125 ms to import

    return describe_with_pydantic(parameters)


def _plain(parameters: list[Parameter]) -> tuple[Schema, Convert] | None:
    """JSON's own types need no pydantic: the mender checks all there is to check."""
    properties = {}
    for parameter in parameters:
        described, default = _plain_type(parameter.annotation), parameter.default
        if described is None or not (default is Parameter.empty or type(default) in _SCALARS):
            return None
        properties[parameter.name] = described
    schema: Schema = {"type": "object", "properties": properties}
    if required := [p.name for p in parameters if p.default is Parameter.empty]:
        schema["required"] = required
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
