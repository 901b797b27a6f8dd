"""A `needs_approval` or `preview` function, given the values that it asks for."""

import copy
import dis
import functools
import inspect
import itertools
from collections.abc import Callable, Mapping
from typing import Any

from toolhand.errors import UsageError
from toolhand.function.context import CONTEXT, current
from toolhand.function.layers import layers_of
from toolhand.function.shape import Shape


class Rule:
    def __init__(self, option: str, function: Callable[..., Any], subject: Shape) -> None:
        """Match a rule to `subject`, the shape of the function that it was written for."""
        self.function: Callable[..., Any] = (
            function.function if isinstance(function, Rule) else function
        )
        self.subject = subject
        try:
            self._shape = Shape(layers_of(self.function))
        except ValueError:  # a built-in with no signature, such as dict
            self._shape = Shape(layers_of(lambda **_: None))
        named = self._shape.free.keys()
        required = named - self._shape.defaults.keys()
        offered = {*subject.free, *subject.bound, *subject.instance}
        if not subject.rest and (unknown := required - offered - {"self", "context"}):
            raise UsageError(
                f"Its {option} function takes {min(unknown)!r}, which is not one of its "
                f"parameters ({', '.join(subject.free) or 'it has none'}). Use the same names."
            )
        self._needed = required | (named & offered)
        # A lambda has no annotation to ask for the context with.
        wants_context = "context" in required - offered and not subject.rest
        self._extra = {"context": CONTEXT} if wants_context else {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rule) and self.function == other.function

    def __hash__(self) -> int:
        return hash(self.function)

    def arguments(self, shape: Shape, values: Mapping[str, Any]) -> dict[str, Any] | None:
        """What it takes from a call of `shape`, or None if a decorator hides some of that."""
        known = {**shape.defaults, **shape.bound, **values, **self._extra}
        own = self._shape
        taken = {k: v for k, v in known.items() if k not in own.bound} if own.rest else {}
        for name in own.free:
            if name in known or name in shape.instance:
                taken[name] = known[name] if name in known else shape.instance[name]
        return taken if self._needed <= taken.keys() else None

    def misses_some(self, shape: Shape) -> bool:
        """Whether its `**kwargs` would lack a value that a decorator supplies."""
        if not self._shape.rest or shape is self.subject:
            return False
        return not self.subject.free.keys() <= {*shape.free, *shape.bound, *shape.instance}

    def apply(self, arguments: dict[str, Any], shape: Shape, values: Mapping[str, Any]) -> Any:
        """Call it on copies of all but the program's own objects, so it cannot change the call."""
        copies = {
            name: _copied(value)
            for name, value in arguments.items()
            if type(value) not in (str, int, float, bool)
            and (name in values or (name in shape.defaults and type(value) in (list, dict, set)))
        }
        contexts = {name: current() for name, value in arguments.items() if value is CONTEXT}
        return self._shape.call(self.function, arguments | copies | contexts)

    def asks(self, answer: object) -> bool:
        """Whether an answer means asking. None does only if the rule can end with no `return`."""
        return self._can_end_unanswered if answer is None else bool(answer)

    @functools.cached_property
    def _can_end_unanswered(self) -> bool:
        for layer in layers_of(self.function):
            if inspect.isfunction(layer.value):
                for load, step in itertools.pairwise(dis.get_instructions(layer.value)):
                    is_none = "CONST" in load.opname and load.argrepr == "None"
                    if is_none and step.opname == "RETURN_VALUE":
                        return True
        return False


def _copied(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError, copy.Error:  # a validator may have made something that has no copy
        return value
