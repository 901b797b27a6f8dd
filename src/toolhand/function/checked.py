"""A call that fits its tool: whether it must ask, what it shows, and running it."""

import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import msgspec
from msgspec import Struct

from toolhand.errors import ToolError
from toolhand.function.context import CONTEXT, current
from toolhand.function.results import to_text
from toolhand.function.rules import Rule
from toolhand.function.shape import Shape
from toolhand.support.lenient import dumps


class _Waiver(Struct, frozen=True):
    """A rule's word that a call with these arguments need not ask."""

    rule: Rule
    seen: dict[str, Any]
    values: dict[str, Any]  # those that the model set

    async def cover(self, running: Awaitable[Any]) -> Any:
        with _waiver.set(self):
            return await running


_waiver: ContextVar[_Waiver | None] = ContextVar("waiver", default=None)


class Checked(Struct):
    function: Callable[..., Any]
    shape: Shape
    approval_rule: bool | Rule
    preview_rule: Rule | None
    text: str  # the arguments as JSON, mended if they had to be
    values: dict[str, Any]
    _waived: _Waiver | None = None

    def call(self) -> Any:
        shape, function = self.shape, self.function
        if not self._waived:
            return shape.call(function, self.values)
        with _waiver.set(self._waived):
            result = shape.call(function, self.values)
        return self._waived.cover(result) if inspect.isawaitable(result) else result

    def normalised(self) -> str | None:
        """The arguments with no default spelt out and 5 as 5.0 for a float, if that differs."""
        defaults, given = self.shape.defaults, msgspec.json.decode(self.text)
        kept = {}
        for name, written in given.items():
            value = self.values.get(name, written)
            if name not in defaults or (value == defaults[name]) is not True:
                kept[name] = value if type(value) is float else written
        return None if dumps(kept) == dumps(given) else dumps(kept)

    def needs_approval(self) -> bool | Awaitable[bool]:
        rule, shape = self.approval_rule, self.shape
        if isinstance(rule, bool):
            return rule
        arguments = rule.arguments(shape, self.values)
        if arguments is None or rule.misses_some(shape):
            return True

        def read(answer: object) -> bool:
            asks = rule.asks(answer)
            if rule.subject is not shape:  # a wrapper stands between the rule and the call
                seen = shape.instance | arguments
                self._waived = None if asks else _Waiver(rule, seen, self.values)
            return asks

        return _then(rule.apply(arguments, shape, self.values), read)

    def answer_of(self, rule: Rule, if_hidden: object) -> Any:
        """What a rule says of this call, or `if_hidden` when a decorator hides what it needs."""
        arguments = rule.arguments(self.shape, self.values)
        return if_hidden if arguments is None else rule.apply(arguments, self.shape, self.values)

    def preview(self) -> str | Awaitable[str] | None:
        shown = self.answer_of(self.preview_rule, None) if self.preview_rule else None
        return None if shown is None else _then(shown, _as_text)


def _then[T](value: object, read: Callable[[object], T]) -> T | Awaitable[T]:
    """Read a rule's answer now or, if the rule is async, once it has come."""

    async def later(answer: Awaitable[object]) -> T:
        return read(await answer)

    return later(value) if inspect.isawaitable(value) else read(value)


def _as_text(shown: object) -> str:
    if shown is None:
        return ""
    return shown if isinstance(shown, str) else to_text(shown)


def hold_to_waiver(rule: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Stop a call that ran unasked, if a decorator has made it one that the rule asks about."""
    waiver = _waiver.get()
    if not (waiver and isinstance(rule, Rule) and rule == waiver.rule):
        return
    shape = rule.subject
    if shape.body is not waiver.rule.subject.body:  # another tool that shares the rule
        return
    given = shape.by_name(args) | kwargs
    given |= {name: CONTEXT for name in shape.contexts if given.get(name) is current()}
    arguments = rule.arguments(shape, given)
    if arguments is not None:
        if arguments.items() <= waiver.seen.items():
            return
        answer = rule.apply(arguments, shape, waiver.values)
        if inspect.iscoroutine(answer):
            answer.close()  # it cannot be awaited here, so it counts as a yes
        if not rule.asks(answer):
            return
    raise ToolError(
        "Not run: a decorator changed the arguments to ones that need approval. "
        "The program must put @tool(needs_approval=…) outside that decorator."
    )
