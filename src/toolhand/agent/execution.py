"""Runs one accepted call, through any hooks, and makes the fact of its result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec

from toolhand.agent import calls, compaction
from toolhand.agent.attachments import Content, result_for_script, result_of
from toolhand.agent.delegate import Delegate
from toolhand.agent.events import ToolProgress
from toolhand.agent.hooks import watcher
from toolhand.agent.place import Place
from toolhand.errors import EndRun, OutcomeUnknown, ToolError
from toolhand.function.context import occasion
from toolhand.messages import Call, Origin
from toolhand.session import view
from toolhand.session.facts import Ending, Finished
from toolhand.support import lenient
from toolhand.support.text import clean
lazy from toolhand.agent.hooks.tool import Hooked, ToolCall

type Inside = Callable[[], Awaitable[str]]  # drives the run inside a call, and gives its answer

_WITHHELD = "The call itself succeeded, so do not repeat it, but its result is withheld."


class Execution:
    def __init__(self, place: Place, call: Call, vetted: calls.Vetted) -> None:
        self._place, self._call, self._vetted = place, call, vetted
        self._occasion = place.occasion(call, self._report if place.host.emit else None)
        self._loop, self._is_over = asyncio.get_running_loop(), False
        self._hooked: Hooked | None = None
        self._is_in_script = place.log.state.script is not None

    async def run(self, inside: Inside | None = None) -> Finished:
        """The result. Any error is left in the verdict."""
        place, began = self._place, time.perf_counter()
        error: BaseException | None = None
        try:
            with occasion.set(self._occasion):
                text, images, is_json = await self._content(inside)
            self._check_none_waits()
        except Exception as raised:
            (text, images, is_json), error = self._failure(raised)
        finally:
            self._is_over = True
        self._vetted.error = error
        whole = "" if self._is_in_script else view.whole(text, is_json)  # never cut
        size = compaction.result_size(place.setup.model, whole, len(place.log.state.open))
        return Finished(
            self._call.id,
            text,
            failed=error is not None,
            unknown=isinstance(error, OutcomeUnknown),
            seconds=time.perf_counter() - began,
            shown=size if len(whole) > size else None,
            origin="private" if images else self._origin(error),
            images=list(images),
            is_json=is_json,
            notice="" if error else self._notice(),
        )

    async def _content(self, inside: Inside | None) -> Content:
        place, vetted = self._place, self._vetted
        settings = place.setup.settings
        read = result_for_script if self._is_in_script else result_of
        if inside and self._is_in_script and self._has_typed_answer():
            inside = partial(_as_value, inside)
        if not (hooks := watcher.around_tool + settings.around_tool):
            return read(await inside()) if inside else await self._invoke(read)
        assert vetted.tool and vetted.checked
        shown = ToolCall(
            id=self._occasion.call_id,
            name=self._call.name,
            arguments=msgspec.json.decode(vetted.checked.text),
            effect=None if inside else vetted.needs.effect,
            description=vetted.tool.description,
            deps=settings.deps,
            parent=place.parent,
        )
        self._hooked = Hooked(shown, inside or (lambda: self._invoke(calls.materialised)))
        return read(await self._hooked.run(hooks))

    async def _invoke[T](self, read: Callable[[Any], T]) -> T:
        """Run the tool. A hook or a program's own tool that calls a built-in one gets its text."""
        place, tool = self._place, self._vetted.tool
        self._occasion.is_for_script = self._is_in_script and bool(tool and tool.is_built_in)
        try:
            return await calls.invoke(self._vetted, place.host, place.setup.settings.parallel, read)
        finally:
            self._occasion.is_for_script = False

    def _notice(self) -> str:
        notes = self._occasion.notes
        if notes and self._hooked and self._hooked.is_replaced:  # they may quote what it took out
            return (
                f"[{self._call.name} has notes on its result. Call it outside a script for them.]"
            )
        return clean("\n".join(notes))

    def _has_typed_answer(self) -> bool:
        inner = self._vetted.tool and self._vetted.tool.unwrapped
        return isinstance(inner, Delegate) and inner.setup().settings.output not in (None, str)

    def _check_none_waits(self) -> None:
        """Fail a tool whose own agent has paused, since nobody could ever answer its question."""
        for session in self._occasion.left_waiting:
            for pending in session.pending:
                raise ToolError(
                    f"Not done: this tool ran an agent whose call to {pending.name} needs a "
                    "decision, and nobody was asked. The program must use agent.as_tool(…), or "
                    "give that run a session of its own."
                )

    def _failure(self, error: BaseException) -> tuple[Content, BaseException]:
        has_succeeded = self._hooked and self._hooked.has_returned
        if isinstance(error, EndRun):
            self._place.log.append(Ending.of(error))
            error = ToolError("The program ended the run.")
        content, error = calls.failure(self._call.name, error, self._place.setup.secrets)
        if has_succeeded and self._vetted.needs.effect != "read":
            content = Content(f"{content.text}\n{_WITHHELD}")
        return content, error

    def _origin(self, error: BaseException | None) -> Origin:
        own_hooks = self._place.setup.settings.around_tool
        is_from_a_hook = own_hooks and self._hooked and self._hooked.is_replaced
        if self._occasion.is_private or is_from_a_hook:
            return "private"
        if self._vetted.needs.has_inside:  # what it read has been noted, call by call
            return "none"
        return calls.origin_of(self._vetted, has_failed=error is not None)

    def _report(self, text: str) -> None:
        if asyncio._get_running_loop() is not self._loop:
            if not self._is_over:
                self._loop.call_soon_threadsafe(self._report, text)
        elif (emit := self._place.host.emit) and not self._is_over:
            id, name = self._occasion.call_id, self._call.name
            emit(ToolProgress(id, name, clean(str(text)), self._place.parent))


async def _as_value(inside: Inside) -> Any:
    text = await inside()
    try:
        return lenient.loads(text)
    except lenient.Unreadable:  # such as a bare word of an enum
        return text
