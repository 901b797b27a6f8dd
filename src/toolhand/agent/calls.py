"""Checks one call and runs it. Whatever goes wrong becomes words for the model."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toolhand.agent.attachments import Content, result_of
from toolhand.agent.host import Host
from toolhand.agent.planner import Needs
from toolhand.errors import InvalidArguments, OutcomeUnknown, ToolError
from toolhand.function.checked import Checked
from toolhand.function.outgoing import outgoing
from toolhand.function.tool import Tool
from toolhand.messages import Call, Origin
from toolhand.messages.names import safe_name
from toolhand.redact import log_failure, redact
from toolhand.support.text import clean
from toolhand.support.threads import in_thread

logging.getLogger("toolhand").addHandler(logging.NullHandler())
_MAX_ERROR = 2000


@dataclass(slots=True)
class Vetted:
    needs: Needs
    tool: Tool[..., Any] | None = None
    checked: Checked | None = None
    error: BaseException | None = None


async def vet(
    call: Call,
    tools: Mapping[str, Tool[..., Any]],
    secrets: Sequence[str] = (),
    host: Host | None = None,
) -> Vetted:
    """Find out what a call needs. With `host`, an approval rule runs on its caller's thread."""
    try:
        if call.problem:
            raise ToolError(f"Not run: {call.problem}.")
        if call.name not in tools:
            names = ", ".join(map(safe_name, tools)) or "none"
            raise ToolError(f"There is no tool named {call.name!r}. The tools are: {names}.")
        tool = tools[call.name]
        checked = tool.check(call.arguments)
        if host and callable(tool.needs_approval):
            needs_approval = await awaited(await host.on_callers_thread(checked.needs_approval))
        else:
            needs_approval = await awaited(checked.needs_approval())
        needs = Needs(tool.effect, needs_approval)
        if needs_approval or tool.sends:
            needs = await _with_extent(needs, tool, checked)
        return Vetted(needs, tool, checked)
    except Exception as error:  # validators and approval rules are the user's code too
        return refused(call, error, secrets)


async def _with_extent(needs: Needs, tool: Tool[..., Any], checked: Checked) -> Needs:
    """Add what the call would send, and how far a standing approval of it may reach."""
    sends = outgoing(tool, checked.text) if tool.sends else None
    scope: Any = sends.recipients if sends else []
    if tool.scope:
        scope = await awaited(checked.answer_of(tool.scope, if_hidden=checked.text))
    protected = tool.protected
    if not isinstance(protected, bool):
        protected = protected.asks(await awaited(checked.answer_of(protected, if_hidden=True)))
    named = scope if isinstance(scope, list | tuple | set) else [scope]
    scope = tuple(clean(str(one)) for one in named)
    return needs._replace(sends=sends, scope=scope, is_protected=protected)


def origin_of(vetted: Vetted, has_failed: bool) -> Origin:
    """Where the result of a call that ran has come from."""
    tool, checked = vetted.tool, vetted.checked
    if not (tool and checked and tool.public):
        return "private"
    # An error may quote its arguments, and so may a tool whose arguments nobody judged.
    if has_failed or (not tool.sends and outgoing(tool, checked.text).values):
        return "outside"
    return "search" if tool.sends is True else "public"


async def awaited[T](value: T | Awaitable[T]) -> T:
    """The result of a user's function, which may be sync or async."""
    return await value if inspect.isawaitable(value) else value


def refused(call: Call, error: BaseException, secrets: Sequence[str]) -> Vetted:
    return Vetted(Needs(refusal=explain(call.name, error, secrets)), error=error)


def explain(name: str, error: BaseException, secrets: Sequence[str]) -> str:
    if isinstance(error, InvalidArguments):
        text = f"Not run, invalid arguments: {error}. Correct them and call again."
    elif isinstance(error, ToolError):
        text = str(error)
    else:
        log_failure(f"The tool {name} failed", error, secrets)
        text = f"{type(error).__name__}: {error}"
    # Cut last, since half of a secret would not be recognised.
    return clean(f"Error: {redact(text[: _MAX_ERROR * 2], secrets)[:_MAX_ERROR]}")


async def execute(
    vetted: Vetted, host: Host, parallel: bool, secrets: Sequence[str] = ()
) -> tuple[Content, BaseException | None]:
    """Run a call that was accepted. Returns its result, and its error if it failed."""
    tool, checked = vetted.tool, vetted.checked
    assert tool and checked

    def call() -> Any:
        value = checked.call()
        is_async = inspect.isawaitable(value) or inspect.isasyncgen(value)
        return value if is_async else result_of(value)

    # A function on the caller's own thread cannot be left behind, so it has no time limit.
    on_caller = host.has_thread and not parallel and not tool.is_async
    limit = asyncio.timeout(None if on_caller else tool.timeout)
    try:
        async with limit:
            if tool.is_async:
                value = checked.call()
            else:
                value = await (host.on_callers_thread if on_caller else in_thread)(call)
            if inspect.isasyncgen(value):
                return result_of([item async for item in value]), None
            return (result_of(await value) if inspect.isawaitable(value) else value), None
    except (Exception, SystemExit, asyncio.CancelledError) as raised:
        task = asyncio.current_task()
        if isinstance(raised, asyncio.CancelledError) and task and task.cancelling():
            raise
        error: BaseException = raised
        if limit.expired():
            error = TimeoutError(f"{tool.name} did not finish in {tool.timeout:g} s (timed out)")
        text = explain(tool.name, error, secrets)
        if tool.effect == "write" and isinstance(error, TimeoutError | asyncio.CancelledError):
            error = OutcomeUnknown(text)
        return Content(text), error
