"""Takes a callable apart into the wrappers around its body."""

import functools
import inspect
from collections.abc import Mapping
from types import FunctionType, MethodType, WrapperDescriptorType
from typing import Any, Literal

from msgspec import Struct

from toolhand.function.options import Declared


class Layer(Struct):
    kind: Literal["tool", "method", "partial", "decorator", "object", "body"]
    value: Any
    args: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = frozendict()


def layers_of(value: Any) -> list[Layer]:
    """The layers of a callable, from the outermost wrapper to the body."""
    if isinstance(value, Declared):
        layer, inner = Layer("tool", value), value.function
    elif isinstance(value, MethodType):
        layer, inner = Layer("method", value, (value.__self__,)), value.__func__
    elif isinstance(value, functools.partial):
        layer, inner = Layer("partial", value, value.args, value.keywords), value.func
    elif isinstance(value, type):
        return [Layer("body", value)]
    elif hasattr(value, "__wrapped__"):
        layer, inner = Layer("decorator", value), value.__wrapped__
    elif isinstance(method := getattr(value, "__partialmethod__", value), functools.partialmethod):
        args = (functools.Placeholder, *method.args)  # the instance comes first
        layer, inner = Layer("partial", value, args, method.keywords), method.func
    elif call := _own_call(value):
        layer, inner = Layer("object", value), call
    else:
        return [Layer("body", value)]
    return [layer, *layers_of(inner)]


def _own_call(value: Any) -> Any:
    if isinstance(value, FunctionType) or hasattr(value, "__signature__") or not callable(value):
        return None
    return None if isinstance(type(value).__call__, WrapperDescriptorType) else value.__call__


def face_of(layers: list[Layer]) -> Any:
    """What holds the name and the docstring."""
    for layer in layers[:-1]:
        # From a partial, functools.wraps copies no name, and the docstring of its class.
        is_blank = layer.value.__doc__ == functools.partial.__doc__
        if layer.kind in ("decorator", "object") and not is_blank:
            return layer.value
    return layers[-1].value


def is_async(layers: list[Layer]) -> bool:
    """Whether the first code to run is a coroutine's."""
    for layer in layers:
        if layer.kind in ("tool", "method", "partial"):
            continue
        if inspect.iscoroutinefunction(layer.value):
            return True
        if layer.kind != "object":
            break
    kind = type(layer.value)
    return kind is not FunctionType and inspect.iscoroutinefunction(kind.__call__)
