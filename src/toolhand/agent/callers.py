"""Connects the one async driver to its four callers: run, arun, stream and astream."""

import asyncio
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from toolhand.agent.events import Event, Result
from toolhand.agent.host import Host, RunTask
from toolhand.session.session import Session
from toolhand.support.threads import Job, loop_to_wait_on

Drive = Callable[[Host], Coroutine[Any, Any, Result]]


_streams: dict[Session, tuple[object, RunTask[Result]]] = {}  # each open one's reader and task


async def take_over(session: Session, caller: object) -> None:
    """End a stream of this session that the caller has left open, as `break` does."""
    reader, task = _streams.get(session, (None, None))
    if task and reader == caller and task.get_loop() is asyncio.get_running_loop():
        await task.leave_and_wait()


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
    task = RunTask(drive(host), host)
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
        await task.leave_and_wait()


def _register(session: Session, caller: object, task: RunTask[Result]) -> None:
    def forget(_: object) -> None:
        if _streams.get(session) == (caller, task):
            del _streams[session]
        if not task.cancelled():
            task.exception()  # a reader who left is not told

    _streams.setdefault(session, (caller, task))
    task.add_done_callback(forget)


class _Blocking(Host):
    """A caller on another thread. It takes events and jobs from `mail`, and last the task."""

    has_thread = True
    task: RunTask[Result]

    def __init__(self, streaming: bool) -> None:
        self.mail: queue.SimpleQueue[Event | Job | asyncio.Task[Result]] = queue.SimpleQueue()
        self.emit = self.mail.put if streaming else None
        self.loop = loop_to_wait_on()
        self._is_in_job = False

    async def caught_up(self) -> None:
        if self.emit:
            await self.on_callers_thread(lambda: None)

    async def on_callers_thread(self, function: Callable[[], Any]) -> Any:
        job = Job(function)
        self.mail.put(job)
        return await job.outcome()

    def run_job(self, job: Job) -> None:
        with self._ctrl_c_put_off() if self.is_writing else nullcontext():
            self._is_in_job = True
            job.run(passing=(KeyboardInterrupt,))
            self._is_in_job = False

    def leave(self) -> None:
        """Stop the run and wait for its end. A Ctrl-C during the wait abandons a write."""
        try:
            if not self._is_in_job:  # a job that was interrupted will never finish
                self.loop.call_soon_threadsafe(lambda: self.task.leave())
                self._wait_for_end(finishing=True)
                return
        except KeyboardInterrupt:
            self._abandon()
            raise
        self._abandon()

    def _abandon(self) -> None:
        self.loop.call_soon_threadsafe(lambda: self.task.cancel())
        self._wait_for_end(finishing=False)

    def _wait_for_end(self, finishing: bool) -> None:
        while not sys.is_finalizing():
            try:
                item = self.mail.get(timeout=2)
            except queue.Empty:
                if finishing and self.is_writing:
                    continue
                return  # an async tool may be blocking the loop
            if isinstance(item, asyncio.Task):
                return
            if isinstance(item, Job) and finishing and self.is_writing:
                item.run(passing=(KeyboardInterrupt,))

    @contextmanager
    def _ctrl_c_put_off(self) -> Iterator[None]:
        """Keep the first Ctrl-C out of a write on the main thread, and raise it afterwards."""
        usual = signal.default_int_handler
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not usual:
            yield
            return

        def put_off(*_: object) -> None:
            signal.signal(signal.SIGINT, usual)
            self.loop.call_soon_threadsafe(self.task.leave)

        signal.signal(signal.SIGINT, put_off)
        try:
            yield
        finally:
            was_pressed = signal.signal(signal.SIGINT, usual) is usual
        if was_pressed:
            raise KeyboardInterrupt


def stream_blocking(drive: Drive, session: Session, streaming: bool) -> Generator[Event]:
    """Run the driver on a background loop, which also works inside a notebook's running loop."""
    caller, host = threading.get_ident(), _Blocking(streaming)

    async def begin() -> Result:
        await take_over(session, caller)
        if streaming:
            _register(session, caller, host.task)
        return await drive(host)

    def start() -> None:
        host.task = RunTask(begin(), host)
        host.task.add_done_callback(host.mail.put)

    item = None
    host.loop.call_soon_threadsafe(start)
    try:
        while not isinstance(item := host.mail.get(), asyncio.Task):
            if isinstance(item, Job):
                host.run_job(item)
            else:
                yield item
    finally:
        if not isinstance(item, asyncio.Task):
            host.leave()
    yield item.result()
