"""A run's caller, and the task that carries the run.

Invariants:
- When the caller leaves, the run stops at once, unless a write has started. Then it stops as
  soon as that write is recorded.
- Only a second Ctrl-C abandons such a write.
"""

import asyncio
import logging
import sys
import traceback
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from toolhand.agent.events import Event
from toolhand.support.threads import in_thread

notices = logging.getLogger("toolhand.notices")  # for a person who is waiting
_writing: set[asyncio.Task[Any]] = set()  # a loop's own references to its tasks are weak


class Host:
    """The caller, as the driver sees it. This one awaits the result and wants no events."""

    emit: Callable[[Event], None] | None = None
    has_thread = is_writing = has_left = False

    async def caught_up(self) -> None:
        """Wait until the caller has seen every event, so that leaving a stream stops a call."""

    async def on_callers_thread(self, function: Callable[[], Any]) -> Any:
        return await in_thread(function)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Put off the caller's leaving until the block ends."""
        self.is_writing = True
        try:
            yield
        finally:
            self.is_writing = False
        if self.has_left:
            raise asyncio.CancelledError


class RunTask[T](asyncio.Task[T]):
    """A run apart from its caller's task, whose cancellation therefore cannot reach a write."""

    def __init__(self, work: Coroutine[Any, Any, T], host: Host, eager_start: bool = False) -> None:
        self._host = host
        super().__init__(work, loop=asyncio.get_running_loop(), eager_start=eager_start)

    def leave(self) -> None:
        """Stop the run, after the write that is under way if there is one."""
        if not self._host.is_writing:
            super().cancel()
        elif not self._host.has_left:
            self._host.has_left = True
            _writing.add(self)
            self.add_done_callback(_forget)
            notices.info("Finishing a write that has started. Another Ctrl-C abandons it.")

    async def leave_and_wait(self) -> None:
        if not self.done():
            self.leave()
            await asyncio.wait([self])

    def cancel(self, msg: Any = None) -> bool:
        # A tool's own time limits cancel this task from inside the loop. From outside it, the
        # loop is being closed, and waits for every task that it cancels.
        if self.get_loop().is_running() or _is_second_ctrl_c():
            return super().cancel(msg)
        self.leave()
        return not self.done()


async def run_apart[T](work: Callable[[Host], Coroutine[Any, Any, T]]) -> T:
    """Await `work`. If this is cancelled, it first waits for a write that has started."""
    host, ended = Host(), asyncio.get_running_loop().create_future()
    task = RunTask(_telling_its_end(work(host), ended), host, eager_start=True)
    try:
        await ended
    except asyncio.CancelledError:
        await task.leave_and_wait()
        raise
    return task.result()


async def _telling_its_end[T](work: Awaitable[T], ended: asyncio.Future[None]) -> T:
    try:
        return await work
    finally:
        if not ended.done():  # a turn of the loop sooner than a callback could tell
            ended.set_result(None)


def _forget(task: asyncio.Task[Any]) -> None:
    _writing.discard(task)
    if not task.cancelled() and (error := task.exception()):
        notices.error("%s", error)  # its caller has left, so nobody else is told


def _is_second_ctrl_c() -> bool:
    """Whether this interrupt broke into the loop. asyncio.run raises the first one itself."""
    if not isinstance(error := sys.exception(), KeyboardInterrupt):
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return frames[-1].f_code is not asyncio.Runner.run.__code__
