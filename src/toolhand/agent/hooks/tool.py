"""Runs one call through `around_tool`.

Invariants:
- The tool gets the arguments that were checked and approved, or it does not run.
- Only a read can be run twice.
- A hook cannot hide that a write's outcome is unknown, nor that a run inside the call goes on.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from toolhand.agent.hooks import Hook, through
from toolhand.errors import EndRun, OutcomeUnknown, ToolError
from toolhand.function.options import Effect


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that has been checked and, if need be, approved."""

    id: str
    name: str
    arguments: dict[str, Any]
    effect: Effect = None
    description: str = field(default="", repr=False)
    deps: Any = field(default=None, repr=False)
    parent: str = ""  # the tool that this call is inside, if it is an agent's or a script's


class Suspended(BaseException):
    """The run inside a call has stopped, and can go on later. Its cause is any error."""


class Hooked:
    """One call on its way through the hooks."""

    def __init__(self, call: ToolCall, invoke: Callable[[], Awaitable[Any]]) -> None:
        self._call, self._invoke = call, invoke
        self._approved = call.name, deepcopy(call.arguments)
        self._has_started = self.has_returned = self.is_replaced = False
        self._value: Any = None
        self._overriding: BaseException | None = None  # stands, whatever the hooks make of it

    async def run(self, hooks: Sequence[Hook[ToolCall]]) -> Any:
        try:
            value = await through(hooks, self._proceed, self._call)
        except Exception:
            if not self._overriding:
                raise
        if self._overriding:
            raise self._overriding
        self.is_replaced = not self.has_returned or value is not self._value
        return value

    async def _proceed(self, call: ToolCall) -> Any:
        if not isinstance(call, ToolCall) or (call.name, call.arguments) != self._approved:
            raise ToolError("Not run: a hook changed the call. It must pass the call on as it is.")
        if self._has_started and self._call.effect != "read":
            raise ToolError('A hook tried to run the call twice. Only effect="read" allows that.')
        self._has_started = True
        try:
            self._value = await self._invoke()
        except (Suspended, OutcomeUnknown, EndRun) as error:
            self._overriding = error
            raise
        except asyncio.CancelledError:
            if self._call.effect == "write":
                self._overriding = OutcomeUnknown("A hook stopped waiting for this call.")
            raise
        self.has_returned = True
        return self._value
