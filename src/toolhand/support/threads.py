"""Threads for blocking tools, and event loops in the background.

The standard executor has a fixed size, and joins its threads at exit, so one hung tool would
starve other conversations and keep the process alive.
"""

import asyncio
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

_IDLE_SECONDS = 30


class Job:
    """A function to run on another thread, in this task's context. Await `outcome()`."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._context = function, contextvars.copy_context()
        self._loop = asyncio.get_running_loop()
        self._done: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()

    def run(self, passing: tuple[type[BaseException], ...] = ()) -> None:
        """Call the function. Errors in `passing` are raised here, not in the task that waits."""
        if self._done.cancelled():
            return
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = self._context.run(self._function), None
        except passing:
            raise
        except BaseException as error:
            outcome = None, error
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._settle, outcome)

    def _settle(self, outcome: tuple[Any, BaseException | None]) -> None:
        if not self._done.done():
            self._done.set_result(outcome)

    async def outcome(self) -> Any:
        value, error = await self._done
        if error is not None:
            raise error
        return value

    async def outcome_even_if_cancelled(self) -> Any:
        """Like `outcome`, but a cancellation is put off until the function has returned."""
        cancellation = None
        while not self._done.done():
            try:
                await asyncio.shield(self._done)
            except asyncio.CancelledError as error:
                cancellation = error
        if cancellation:
            raise cancellation
        return await self.outcome()


class _Pool:
    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.idle: list[None] = []  # one token for each idle thread; pop and append are atomic

    def claim_idle(self) -> bool:
        try:
            self.idle.pop()
        except IndexError:
            return False
        return True

    def work(self) -> None:
        while True:
            try:
                self.jobs.get(timeout=_IDLE_SECONDS).run()
                self.idle.append(None)
            except queue.Empty:
                if self.claim_idle():
                    return


_pool = _Pool()


async def in_thread(function: Callable[[], Any]) -> Any:
    return await _started(function).outcome()


async def in_thread_to_the_end[T](function: Callable[[], T]) -> T:
    """Like `in_thread`, but the function always runs, and a cancellation waits for it."""
    value: T = await _started(function).outcome_even_if_cancelled()
    return value


def _started(function: Callable[[], Any]) -> Job:
    job = Job(function)
    if not _pool.claim_idle():
        threading.Thread(target=_pool.work, name="toolhand-tool", daemon=True).start()
    _pool.jobs.put(job)
    return job


_loops: dict[str, asyncio.AbstractEventLoop] = {}
_here = threading.local()
_starting = threading.Lock()


def named_loop(name: str) -> asyncio.AbstractEventLoop:
    """The background loop of this name. It runs until the process ends."""
    with _starting:
        if name not in _loops:
            _loops[name] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=[name], name="toolhand", daemon=True).start()
        return _loops[name]


def loop_to_wait_on() -> asyncio.AbstractEventLoop:
    """A background loop that this thread can block on: one level down from any that it serves."""
    return named_loop(getattr(_here, "loop_name", "") + "/runs")


def blocking[T](work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in the background, and wait for its result."""
    future = asyncio.run_coroutine_threadsafe(work, loop_to_wait_on())
    try:
        return future.result()
    finally:
        future.cancel()


def _serve(name: str) -> None:
    _here.loop_name = name
    while True:
        with suppress(KeyboardInterrupt, SystemExit):  # the task's own caller gets these
            _loops[name].run_forever()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))
    os.register_at_fork(after_in_child=_loops.clear)
