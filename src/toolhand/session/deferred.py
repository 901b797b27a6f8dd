"""A session that goes to its file only once losing it would matter."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path

from toolhand.session.facts import Asked, Fact, Started
from toolhand.session.journal import Journal
from toolhand.session.log import holds_any
from toolhand.session.session import Session
from toolhand.support.threads import in_thread_to_the_end


class DeferredSession(Session):
    """A new session that is stored before a question, or before any tool but a read starts.

    `on_stored` is called in between. If it raises, nothing is asked or started.
    """

    def __init__(
        self, path: Path, name: str, is_read: Callable[[str], bool], on_stored: Callable[[], None]
    ) -> None:
        super().__init__(name=name)
        self._path, self._is_read, self._on_stored = path, is_read, on_stored
        self._earlier: list[Fact] | None = None  # than the first fact that matters
        self._opening = asyncio.Lock()

    def append(self, *facts: Fact) -> None:
        if self._earlier is None and any(map(self._matters, facts)):
            self._earlier = list(self._facts)
        super().append(*facts)

    async def saved(self) -> None:
        if self._earlier is None:
            return
        async with self._opening:
            if not self._journal:
                await self._open(self._earlier)
        await super().saved()

    async def _open(self, earlier: list[Fact]) -> None:
        journal = self._journal = Journal(self._path, self.name)
        try:
            await in_thread_to_the_end(journal.acquire)
            await in_thread_to_the_end(partial(journal.write, earlier))
            self._on_stored()
        except BaseException:
            journal.stop(f"Session {self.name!r} was not recorded, so nothing was started.")
            raise

    def _matters(self, fact: Fact) -> bool:
        if isinstance(fact, Started):
            return not self._is_read(self.state.open[fact.id].call.name)
        return holds_any(fact, Asked, Started)
