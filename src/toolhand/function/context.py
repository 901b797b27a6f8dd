"""What a tool, a rule or callable instructions may know of the run. The model never sees it."""

import annotationlib
import typing
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any


class Context[T = Any]:
    """The run's `deps`, and the call that is under way. Make one yourself to test a tool."""

    def __init__(
        self, deps: T, call_id: str = "", progress: Callable[[str], object] | None = None
    ) -> None:
        self.deps, self.call_id, self._report = deps, call_id, progress

    def __repr__(self) -> str:
        return f"Context(call_id={self.call_id!r})"  # deps may hold secrets

    def progress(self, text: str) -> None:
        """Tell whoever reads the stream how the call is going. It is neither stored nor sent."""
        if self._report:
            self._report(text)


class Occasion(Context[Any]):
    """A context, with what our own tools may know of the conversation and say of their result."""

    words: Sequence[str] = ()  # the user's own
    is_for_script = False  # a script called this built-in tool, and needs a whole value
    notes: frozendict[str, None] = frozendict()  # on that value, each once and in order
    is_private = False  # set by a public tool, when this one result is not public
    left_waiting: Sequence[Any] = ()  # sessions that runs inside the tool began, and paused

    def note(self, *notes: str) -> None:
        """Tell the model what a script's value cannot say, above what the script prints."""
        if self.is_for_script:
            self.notes |= dict.fromkeys(notes)


occasion: ContextVar[Occasion] = ContextVar("occasion")
CONTEXT = sentinel("CONTEXT")  # what a parameter that takes the context is bound to


def current() -> Occasion:
    return occasion.get(None) or Occasion(None)


def is_context(hint: Any, scope: dict[str, Any]) -> bool:
    """Whether a parameter's annotation asks for the context. `scope` has its module's names."""
    if isinstance(hint, type):
        return issubclass(hint, Context)
    if isinstance(text := getattr(hint, "__forward_arg__", hint), str):
        # Only the head is looked up, since the type of deps may be imported for checkers alone.
        first, *rest = text.strip("'\"").partition("[")[0].partition("|")[0].strip().split(".")
        if first not in scope:
            return [first, *rest] in (["Context"], ["toolhand", "Context"])
        found = scope[first]
        for name in rest:
            found = getattr(found, name, None)
        return not isinstance(found, str) and is_context(found, scope)
    if isinstance(hint, typing.TypeAliasType):
        value = annotationlib.call_evaluate_function(
            hint.evaluate_value, annotationlib.Format.FORWARDREF, owner=hint
        )
        return is_context(value, scope | {hint.__name__: None})  # an alias may name itself
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Annotated, typing.Union):
        return is_context(arguments[0], scope)
    return origin is not None and is_context(origin, scope)
