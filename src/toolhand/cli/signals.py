"""Lets SIGTERM and SIGHUP end a command as Ctrl-C does: after a write that has started."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def _interrupt() -> None:
    raise KeyboardInterrupt


@contextmanager
def put_off(stop: Callable[[], object] = _interrupt, is_fatal: bool = True) -> Iterator[None]:
    """Call `stop` on such a signal. If `is_fatal`, the signal ends the process after the block."""
    received: list[int] = []

    def on_signal(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            stop()

    heeded = [number for number in _ENDINGS if signal.getsignal(number) == signal.SIG_DFL]
    for number in heeded:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)
        if received and is_fatal:
            signal.raise_signal(received[0])


def run(work: Coroutine[Any, Any, None], is_fatal: bool = True) -> None:
    """Run a coroutine until it ends, or until such a signal cancels it."""
    runner = asyncio.Runner()
    loop = runner.get_loop()
    task = loop.create_task(work)
    with put_off(lambda: loop.call_soon_threadsafe(task.cancel), is_fatal), runner:
        runner.run(asyncio.wait_for(task, None))
