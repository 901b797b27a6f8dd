"""Makes many conversations slow down together when the endpoint says 429."""

import asyncio
import math
import time
from typing import Any

from toolhand.model import retry
from toolhand.model.transport import Failure, Receive, Transport
from toolhand.wire import quirks

_LONGEST_PAUSE = 30  # seconds, unless the endpoint names one


class Paced:
    """A 429 stops every request for a while and halves how many may run; success adds them back.

    The refused request waits its turn and is sent again, within its model's time limit.
    """

    def __init__(self, inner: Transport) -> None:
        self._inner, self._turn = inner, asyncio.Lock()
        self._left = asyncio.Event()
        self._running, self._allowed = 0, math.inf
        self._refused_at = self._until = self._pause = 0.0

    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        while True:
            await self._enter()
            began = time.monotonic()
            try:
                await self._inner.post(path, body, receive)
            except Failure as failure:
                if not _will_pass(failure):
                    raise
                self._slow_down(began, failure.wait)
            else:
                self._allowed += 1 / self._allowed
                self._pause = 0
                return
            finally:
                self._running -= 1
                self._left.set()

    async def probe(self, path: str) -> dict[str, Any]:
        return await self._inner.probe(path)

    async def _enter(self) -> None:
        async with self._turn:  # first come, first served
            while (wait := self._until - time.monotonic()) > 0 or self._running + 1 > self._allowed:
                self._left.clear()
                await (asyncio.sleep(wait) if wait > 0 else self._left.wait())
            self._running += 1

    def _slow_down(self, began: float, wait: float | None) -> None:
        now = time.monotonic()
        if began >= self._refused_at:  # requests that left together count once
            self._refused_at, self._allowed = now, max(1, min(self._allowed, self._running) / 2)
            self._pause = min(self._pause * 2 or retry.FIRST_PAUSE, _LONGEST_PAUSE)
        self._until = max(self._until, now + (wait or self._pause))


def _will_pass(failure: Failure) -> bool:
    is_soon = (failure.wait or 0) <= retry.MAX_PAUSE
    # Only a refusal of the request itself: after one inside a reply, the reader holds part of it.
    return (
        failure.status == 429
        and failure.is_refusal
        and is_soon
        and not (failure.final or quirks.is_spent(failure.body))
    )
