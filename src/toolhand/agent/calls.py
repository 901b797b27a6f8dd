"""Checks one call and runs it. Whatever goes wrong becomes words for the model."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from msgspec import Struct

from toolhand.agent.attachments import Content
from toolhand.agent.delegate import Delegate
from toolhand.agent.hooks import awaited
from toolhand.agent.host import Host
from toolhand.agent.planner import Needs
from toolhand.agent.scripts import run_script
from toolhand.errors import InvalidArguments, OutcomeUnknown, ToolError
from toolhand.function.checked import Checked
from toolhand.function.outgoing import outgoing
from toolhand.function.tool import Tool
from toolhand.messages import Call, Origin
from toolhand.messages.names import FIND_TOOLS, safe_name
from toolhand.redact import log_failure, redact
from toolhand.support.text import clean
from toolhand.support.threads import in_thread

logging.getLogger("toolhand").addHandler(logging.NullHandler())
_MAX_ERROR = 2000


class Vetted(Struct):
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
            if FIND_TOOLS in tools:
                raise ToolError(f"There is no tool named {call.name!r}. Search with {FIND_TOOLS}.")
            names = ", ".join(map(safe_name, tools)) or "none"
            raise ToolError(f"There is no tool named {call.name!r}. The tools are: {names}.")
        tool = tools[call.name]
        checked = tool.check(call.arguments)
        if host and callable(tool.needs_approval):
            needs_approval = await awaited(await host.on_callers_thread(checked.needs_approval))
        else:
            needs_approval = bool(tool.needs_approval) and await awaited(checked.needs_approval())
        needs = Needs(tool.effect, needs_approval, is_elsewhere=tool.elsewhere)
        if isinstance(tool.unwrapped, Delegate):
            effect = "write" if tool.unwrapped.may_write() else tool.effect
            needs = needs._replace(effect=effect, has_inside=True)
        elif tool.unwrapped is run_script:
            needs = needs._replace(effect="write", has_inside=True)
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


def materialised(value: object) -> object:
    """A tool's value for a hook to look at, which would use up an iterator."""
    return list(value) if isinstance(value, Iterator) else value


async def invoke[T](vetted: Vetted, host: Host, parallel: bool, read: Callable[[Any], T]) -> T:
    """Run an accepted call under its time limit. `read` takes its value, on the tool's thread."""
    tool, checked = vetted.tool, vetted.checked
    assert tool and checked

    def call() -> Any:
        value = checked.call()
        return value if inspect.isawaitable(value) or inspect.isasyncgen(value) else read(value)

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
                return read([item async for item in value])
            return read(await value) if inspect.isawaitable(value) else cast("T", value)
    except (Exception, SystemExit, asyncio.CancelledError) as raised:
        task = asyncio.current_task()
        if isinstance(raised, asyncio.CancelledError) and task and task.cancelling():
            raise
        error: BaseException = raised
        if limit.expired():
            error = TimeoutError(f"{tool.name} did not finish in {tool.timeout:g} s (timed out)")
        if tool.effect == "write" and isinstance(error, TimeoutError | asyncio.CancelledError):
            raise OutcomeUnknown(f"{type(error).__name__}: {error}") from raised
        if not isinstance(error, Exception):  # these two would stop the task or its loop
            raise Stopped(error) from raised
        raise error from error.__cause__


class Stopped(Exception):
    """A tool raised SystemExit or CancelledError of its own, which `args` holds."""


def failure(
    name: str, error: BaseException, secrets: Sequence[str]
) -> tuple[Content, BaseException]:
    """A failed call's result, and its error as the tool raised it."""
    error = error.args[0] if isinstance(error, Stopped) else error
    return Content(explain(name, error, secrets)), error
