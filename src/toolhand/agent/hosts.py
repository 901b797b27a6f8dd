"""Connects the one async driver to its four callers: run, arun, stream and astream."""

import asyncio
import os
import queue
import sys
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import suppress
from typing import Any

from toolhand.agent.events import Event, Result
from toolhand.pool import Job, in_thread
from toolhand.session.session import Session


class Host:
    """The caller, as the driver sees it. This one awaits the result and wants no events."""

    emit: Callable[[Event], None] | None = None
    has_thread = False

    async def caught_up(self) -> None:
        """Wait until the caller has seen every event, so that leaving a stream stops a call."""

    async def on_callers_thread(self, function: Callable[[], Any]) -> Any:
        return await in_thread(function)


Drive = Callable[[Host], Coroutine[Any, Any, Result]]


async def take_over(session: Session, caller: object) -> None:
    """`break` leaves a generator open while it is referenced, so its reader's next run ends it."""
    if session.streaming and session.streaming[0] == caller:
        task = session.streaming[1]
        if task.get_loop() is asyncio.get_running_loop():
            task.cancel()
            await asyncio.wait([task])


class _AsyncStream(Host):
    def __init__(self) -> None:
        self.items: deque[Event | asyncio.Future[None]] = deque()
        self.ready = asyncio.Event()
        self.emit = self.put

    def put(self, item: Event | asyncio.Future[None]) -> None:
        self.items.append(item)
        self.ready.set()

    async def caught_up(self) -> None:
        seen = asyncio.get_running_loop().create_future()
        self.put(seen)
        await seen


async def stream_async(drive: Drive, session: Session) -> AsyncGenerator[Event]:
    caller, host = asyncio.current_task(), _AsyncStream()
    await take_over(session, caller)
    task = asyncio.create_task(drive(host))
    _register(session, caller, task)
    task.add_done_callback(lambda _: host.ready.set())
    try:
        while host.items or not task.done():
            if not host.items:
                host.ready.clear()
                await host.ready.wait()
            elif not isinstance(item := host.items.popleft(), asyncio.Future):
                yield item
            elif not item.done():
                item.set_result(None)
        yield task.result()
    finally:
        if task.cancel():
            await asyncio.wait([task])


def _register(session: Session, caller: object, task: asyncio.Task[Any]) -> None:
    def forget(_: object) -> None:
        if session.streaming and session.streaming[1] is task:
            session.streaming = None
        if not task.cancelled():
            task.exception()  # a reader who left is not told

    session.streaming = session.streaming or (caller, task)
    task.add_done_callback(forget)


class _Blocking(Host):
    has_thread = True

    def __init__(self, streaming: bool) -> None:
        self.mail: queue.SimpleQueue[Event | Job | asyncio.Task[Result]] = queue.SimpleQueue()
        self.emit = self.mail.put if streaming else None

    async def caught_up(self) -> None:
        if self.emit:
            await self.on_callers_thread(lambda: None)

    async def on_callers_thread(self, function: Callable[[], Any]) -> Any:
        job = Job(function)
        self.mail.put(job)
        return await job.outcome()


def stream_blocking(drive: Drive, session: Session, streaming: bool) -> Generator[Event]:
    """Run the driver on a background loop, which also works inside a notebook's running loop."""
    caller, host, loop = threading.get_ident(), _Blocking(streaming), _background_loop()
    tasks: list[asyncio.Task[Result]] = []

    async def begin() -> Result:
        await take_over(session, caller)
        if streaming:
            _register(session, caller, tasks[0])
        return await drive(host)

    def start() -> None:
        tasks.append(loop.create_task(begin()))
        tasks[0].add_done_callback(host.mail.put)

    item = None
    loop.call_soon_threadsafe(start)
    try:
        while not isinstance(item := host.mail.get(), asyncio.Task):
            if isinstance(item, Job):
                item.run(passing=(KeyboardInterrupt,))
            else:
                yield item
    finally:
        if not isinstance(item, asyncio.Task):
            loop.call_soon_threadsafe(lambda: tasks[0].cancel())
            with suppress(queue.Empty):  # an async tool may be blocking the loop
                while not sys.is_finalizing() and not isinstance(
                    host.mail.get(timeout=2), asyncio.Task
                ):
                    pass
    yield item.result()


def blocking[T](work: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(work, _background_loop())
    try:
        return future.result()
    finally:
        future.cancel()


_loops: dict[int, asyncio.AbstractEventLoop] = {}
_here = threading.local()
_starting = threading.Lock()


def _background_loop() -> asyncio.AbstractEventLoop:
    # An async tool that calls run() blocks its own loop, so that run goes one level down.
    depth = getattr(_here, "depth", -1) + 1
    with _starting:
        if depth not in _loops:
            _loops[depth] = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(depth,), name="toolhand", daemon=True).start()
        return _loops[depth]


def _serve(depth: int) -> None:
    _here.depth = depth
    while True:
        with suppress(KeyboardInterrupt, SystemExit):  # the task's own caller gets these
            _loops[depth].run_forever()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)
