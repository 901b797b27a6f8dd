"""Finds the tools and partials that a function's code can be seen to reach. Nothing is run."""

import functools
import os
import site
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType, MemberDescriptorType, MethodType
from typing import Any

from toolhand.function.layers import Layer, layers_of
from toolhand.function.options import ANY_ARGUMENT, Declared, Effect, approval_of, combined

_MAX_CALLS = 3  # functions in a row, after the tool's own
_MAX_ITEMS = 256  # a larger collection holds data, not tools
_COLLECTIONS: tuple[Any, ...] = (dict, frozendict, list, tuple, set, frozenset)
_INERT = {str, bytes, int, float, bool, type(None), type(len)}
_FOLDERS = os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__))
_LIBRARIES = tuple(os.path.join(folder, "") for folder in (*_FOLDERS, *site.getsitepackages()))


class Reach:
    """What a stack of layers inherits from the code in it, as well as from its tools."""

    def __init__(self, layers: list[Layer]) -> None:
        self.options: dict[str, Any] = {}
        self.effect: Effect = None
        self.bound: set[str] = set()  # keywords of the partials that were met
        self._layers = {id(layer.value) for layer in layers}
        self._seen: dict[tuple[object, ...], tuple[object, int]] = {}
        self._package = _package_of(layers[-1].value)
        held = [value for layer in layers for value in (*layer.args, *layer.keywords.values())]
        for layer in reversed(layers):
            if layer.kind == "tool":
                self.options = combined(self.options, layer.value.stated)
                self.effect = layer.value.stated.get("effect", self.effect)
            elif type(layer.value) is FunctionType:
                self._enter(layer.value, held, 0)

    def _enter(self, function: FunctionType, held: list[Any], calls: int) -> None:
        names = _names(function.__code__)
        scope = function.__globals__
        values = [*held, *(scope[name] for name in names if name in scope)]
        values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        values += closure_of(function).values()
        self._visit(values, names, calls)

    def _visit(self, values: Iterable[Any], names: frozenset[str], calls: int) -> None:
        """Look for tools in these values, and in those of their attributes that are in `names`."""
        pending: list[tuple[Any, list[Any]]] = [(value, []) for value in values]
        while pending:
            value, held = pending.pop()
            kind = type(value)  # isinstance would wake a proxy
            if kind in _INERT or id(value) in self._layers:
                continue
            if not self._is_new(value, held, names, calls):
                continue
            if issubclass(kind, Declared):
                if not self._inherit(value):
                    pending.append((value.function, held))
            elif issubclass(kind, functools.partial | functools.partialmethod):
                self.bound |= value.keywords.keys()
                given = [*value.args, *value.keywords.values()]
                pending += [(value.func, held + given), *((one, []) for one in given)]
            elif kind is MethodType:
                pending.append((value.__func__, [*held, value.__self__]))
            elif kind in (staticmethod, classmethod):
                pending.append((value.__func__, held))
            elif kind is not FunctionType:
                pending += [(part, [value]) for part in _parts(value, names)]
            elif self._is_library(value):  # at most a decorator
                pending += [(one, held) for one in closure_of(value).values() if callable(one)]
            elif calls < _MAX_CALLS:
                self._enter(value, held, calls + 1)

    def _is_library(self, function: FunctionType) -> bool:
        if _package_of(function) == self._package != "toolhand":  # an installed program's own
            return False
        return function.__code__.co_filename.startswith(("<frozen ", *_LIBRARIES))

    def _is_new(self, value: object, held: list[Any], names: frozenset[str], calls: int) -> bool:
        key = (id(value), *map(id, held)) if type(value) is FunctionType else (id(value), names)
        if key in self._seen and self._seen[key][1] <= calls:
            return False
        self._seen[key] = value, calls
        return True

    def _inherit(self, tool: Declared) -> bool:
        """Take on what the tool demands. Returns whether it has settled the matter of approval."""
        theirs: dict[str, Any] = {}
        for layer in reversed(layers_of(tool)):
            if layer.kind == "tool":
                theirs = combined(theirs, layer.value.stated)
            self.bound |= layer.keywords.keys()
        # Its rule cannot be consulted, as nobody knows what arguments it will be given.
        if approval_of(theirs) is not False:
            self.options["needs_approval"] = True
        if theirs.get("protected"):
            self.options["protected"] = True
        if isinstance(theirs.get("sends"), str | tuple):
            self.options["sends"] = ANY_ARGUMENT
        elif theirs.get("sends"):
            self.options["sends"] = self.options.get("sends") or True
        if theirs.get("effect") == "write":
            self.effect = "write"
        return "needs_approval" in theirs


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            values[name] = cell.cell_contents
    return values


def _package_of(function: object) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _names(code: CodeType) -> frozenset[str]:
    nested = [_names(constant) for constant in code.co_consts if type(constant) is CodeType]
    return frozenset(code.co_names).union(*nested)


def _parts(value: Any, names: frozenset[str]) -> Iterator[Any]:
    """The callables in a collection, or the named attributes of an object, class or module."""
    kind = type(value)
    for base in _COLLECTIONS:
        if issubclass(kind, base) and base.__len__(value) <= _MAX_ITEMS:
            items = getattr(base, "values", base.__iter__)(value)  # a subclass's code must not run
            yield from filter(callable, list(items))
    classes = (value if issubclass(kind, type) else kind).__mro__
    spaces = [vars(one) for one in classes if one.__module__ != "builtins"]
    with suppress(AttributeError, TypeError):
        spaces.append(object.__getattribute__(value, "__dict__"))
    wanted = (*names, "__call__", "__wrapped__")
    for part in [space[name] for space in spaces for name in wanted if name in space]:
        with suppress(AttributeError, TypeError):  # an empty slot, or no instance
            yield part.__get__(value) if type(part) is MemberDescriptorType else part
