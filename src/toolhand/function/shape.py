"""Which parameters of a wrapped function are still free, and what the others are bound to."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Mapping
from inspect import Parameter
from types import FunctionType
from typing import Any

from toolhand.errors import UsageError
from toolhand.function.context import CONTEXT, current, is_context
from toolhand.function.layers import Layer

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


class Shape:
    """A callable's parameters. Unlike `inspect.signature`, it remembers what is bound."""

    def __init__(self, layers: list[Layer]) -> None:
        self.body = layers[-1].value
        self.free: dict[str, Parameter] = {}
        self.rest: Parameter | None = None  # **kwargs
        self.bound: dict[str, Any] = {}
        self.instance: dict[str, Any] = {}  # what a method is bound to, under its names
        self._declare(_signature(self.body))
        for layer in reversed(layers[:-1]):
            if layer.kind in ("method", "partial"):
                self._bind(layer)
            elif layer.kind == "decorator":
                self._decorate(layer.value)
        self.positional = [p for p in self.free.values() if p.kind is Parameter.POSITIONAL_ONLY]
        self._in_order = self.free
        scope = getattr(self.body, "__globals__", {})
        self.contexts = [name for name, p in self.free.items() if is_context(p.annotation, scope)]
        if self.contexts:
            self.free = {name: p for name, p in self.free.items() if name not in self.contexts}
            self.bound |= dict.fromkeys(self.contexts, CONTEXT)

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        return {p.name: p.default for p in self.free.values() if p.default is not Parameter.empty}

    def call(self, function: Any, values: Mapping[str, Any]) -> Any:
        """Call with values by name, though some can be passed only by position."""
        if self.contexts:
            values = {**values, **dict.fromkeys(self.contexts, current())}
        if not self.positional:
            return function(**values)
        named = dict(values)
        ordered = [named.pop(p.name, p.default) for p in self.positional]
        return function(*ordered, **named)

    def by_name(self, args: tuple[Any, ...]) -> dict[str, Any]:
        return _by_name(self._in_order, args)

    def _declare(self, signature: inspect.Signature) -> None:
        self.free, self.rest, self._has_args = {}, None, False
        for name, parameter in signature.parameters.items():
            if parameter.kind is Parameter.VAR_KEYWORD:
                self.rest = parameter
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                self._has_args = True
            else:
                self.free[name] = parameter

    def _bind(self, layer: Layer) -> None:
        placed = _by_name(self.free, layer.args)
        if len(placed) < len(layer.args) and not self._has_args:
            raise UsageError("More values are bound by position than it takes.")
        for name, value in placed.items():
            if value is functools.Placeholder:
                self.free[name] = self.free[name].replace(kind=Parameter.POSITIONAL_ONLY)
                continue
            del self.free[name]
            if layer.kind == "method":
                self.instance |= {name: value, "self": value}
            else:
                self.bound[name] = value
        for name, value in layer.keywords.items():
            if not (self.free.pop(name, None) or self.rest or name in self.bound):
                raise UsageError(f"{name!r} is bound, but it has no such parameter.")
            self.bound[name] = value

    def _decorate(self, wrapper: Any) -> None:
        is_declared = getattr(wrapper, "__signature__", None) is not None
        if not is_declared and type(wrapper) is not FunctionType:
            return  # such as functools.cache
        inner, rest, has_args = self.free, self.rest, self._has_args
        self._declare(_signature(wrapper, follow_wrapped=False))
        own = {}
        for name, parameter in self.free.items():
            if name in self.bound and parameter.default is not Parameter.empty:
                continue  # the signature of a partial shows a bound value as a default
            if name in inner and parameter.annotation is Parameter.empty:
                parameter = parameter.replace(annotation=inner[name].annotation)
            own[name] = parameter
        if is_declared or not (self.rest or self._has_args):
            self.free = own
            return
        # It passes arguments on, so the parameters are those inside, and any that it requires.
        for name, parameter in own.items():
            if name in inner:
                inner[name] = parameter
            elif parameter.default is not Parameter.empty:
                self.bound[name] = parameter.default
            elif parameter.kind is Parameter.KEYWORD_ONLY:
                inner[name] = parameter
            elif not self._has_args:
                inner = {name: parameter} | inner
        self.free, self.rest, self._has_args = inner, rest, has_args


def _by_name(parameters: dict[str, Parameter], args: tuple[Any, ...]) -> dict[str, Any]:
    names = (p.name for p in parameters.values() if p.kind in _BY_POSITION)
    return dict(zip(names, args, strict=False))


def _signature(function: Any, follow_wrapped: bool = True) -> inspect.Signature:
    # A type that cannot be found matters only once the model has to give a value of it.
    return inspect.signature(
        function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
    )
