"""Makes many conversations slow down together when the endpoint says 429."""

import asyncio
import math
import time

from toolhand.messages import Emit, Reply, Request
from toolhand.model import retry
from toolhand.model.protocol import Attempts, Replier
from toolhand.wire.failure import Failure, Kind

_LONGEST_PAUSE = 30  # seconds, unless the endpoint names one


class Paced:
    """A 429 stops every request for a while and halves how many may run; success adds them back.

    The refused request waits its turn and is sent again, within its model's time limit.
    """

    def __init__(self, inner: Replier) -> None:
        self._inner, self._turn = inner, asyncio.Lock()
        self._left = asyncio.Event()
        self._running, self._allowed = 0, math.inf
        self._refused_at = self._until = self._pause = 0.0

    async def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        await self._enter()
        began = time.monotonic()
        try:
            reply = await self._inner.reply(request, attempts, emit)
        except Failure as failure:
            if failure.kind is Kind.RATE_LIMIT and retry.is_worth_waiting(failure):
                self._slow_down(began, failure.wait)
                failure.is_paced = True
            raise
        finally:
            self._running -= 1
            self._left.set()
        self._allowed += 1 / self._allowed
        self._pause = 0
        return reply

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
