"""The types of the parameters that the model sets, with every name in them resolved."""

import inspect
import sys
import types
import typing
from collections.abc import Iterator
from inspect import Parameter
from typing import Any, NotRequired, ReadOnly, Required, Union, Unpack

from toolhand.errors import UsageError
from toolhand.function.reach import closure_of
from toolhand.function.shape import Shape

ABSENT = sentinel("ABSENT")  # the default of a key that may be left out


class UnfitParameter(UsageError):
    """The model cannot set this parameter. Binding it would mend the tool."""


def parameters_of(shape: Shape) -> list[Parameter]:
    """What the model may set. Bound values are the program's, and stay hidden."""
    found = [_resolved(parameter, shape.body) for parameter in shape.free.values()]
    if shape.rest:
        rest = _resolved(shape.rest, shape.body)
        taken = {*shape.free, *shape.bound, *shape.instance}
        found += [p for p in _unpacked(rest) if p.kind is p.VAR_KEYWORD or p.name not in taken]
    return found


def _resolved(parameter: Parameter, body: Any) -> Parameter:
    hint = parameter.annotation
    if hint is Parameter.empty or isinstance(hint, typing.ParamSpecKwargs):
        hint = Any
    elif not _is_resolved(hint):
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        hint = _hints(parameter.name, holder, *_scopes(body))["hint"]
    if type(parameter.default) is sentinel and typing.get_origin(hint) is Union:
        hint = Union[*(one for one in typing.get_args(hint) if one is not parameter.default)]
    if parameter.default is None and hint is not Any:
        hint = Union[hint, None]  # noqa: UP007
    return parameter if hint is parameter.annotation else parameter.replace(annotation=hint)


def _is_resolved(hint: Any) -> bool:
    if isinstance(hint, type):
        return True
    origin = typing.get_origin(hint)
    return origin is typing.Literal or (
        origin in (list, Union) and all(map(_is_resolved, typing.get_args(hint)))
    )


def _hints(name: str, holder: Any, *scopes: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(holder, *scopes, include_extras=True)  # type: ignore[misc]
    except (NameError, AttributeError, ImportError, SyntaxError, TypeError) as error:
        raise UnfitParameter(
            f"The type of {name!r} cannot be found ({error}). Define or import it at the top "
            "level of its module, outside TYPE_CHECKING, or bind it with functools.partial."
        ) from None


def _scopes(body: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The global and the local names. An annotation kept as text has lost hold of the latter."""
    module = sys.modules.get(getattr(body, "__module__", ""))
    outer = getattr(body, "__globals__", None) or (vars(module) if module else {})
    path, local = getattr(body, "__qualname__", ""), dict[str, Any]()
    frame = inspect.currentframe() if "<locals>" in path else None
    while frame:
        if frame.f_globals is outer and path.startswith(f"{frame.f_code.co_qualname}.<locals>."):
            local = dict(frame.f_locals) | local
        frame = frame.f_back
    if inspect.isfunction(body):
        local |= closure_of(body)
    for name in path.rpartition("<locals>.")[2].split(".")[:-1]:  # the classes around a method
        members = getattr(local.get(name) or outer.get(name), "__dict__", {})
        local |= {k: v for k, v in members.items() if isinstance(v, type | typing.TypeAliasType)}
    return outer, local | {one.__name__: one for one in getattr(body, "__type_params__", ())}


def _unpacked(rest: Parameter) -> Iterator[Parameter]:
    """`**kwargs: Unpack[SomeTypedDict]` as the parameters that it stands for."""
    if typing.get_origin(rest.annotation) is not Unpack:
        yield rest
        return
    (keys,) = typing.get_args(rest.annotation)
    if not hasattr(keys, "__required_keys__") or typing.get_origin(keys):
        raise UsageError(f"**{rest.name} must unpack a TypedDict that is not generic.")
    for name, hint in _hints(rest.name, keys).items():
        hint, marks = _unmarked(hint)
        # __required_keys__ is wrong about marks in annotations that are kept as text.
        required = Required in marks or (
            name in keys.__required_keys__ and NotRequired not in marks
        )
        default = Parameter.empty if required else ABSENT
        yield Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=hint)
    extra = getattr(keys, "__extra_items__", typing.NoExtraItems)
    if extra not in (typing.NoExtraItems, typing.Never):
        yield rest.replace(annotation=_unmarked(extra)[0])


def _unmarked(hint: Any) -> tuple[Any, set[Any]]:
    """A key's type, and the marks that were around it."""
    origin = typing.get_origin(hint)
    if origin not in (Required, NotRequired, ReadOnly, typing.Annotated):
        return hint, set()
    first, *notes = typing.get_args(hint)
    inner, marks = _unmarked(first)
    return (typing.Annotated[inner, *notes] if notes else inner), marks | {origin}
