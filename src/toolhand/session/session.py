"""A conversation: an append-only list of facts, in memory or in a file."""

import os
import threading
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from toolhand.errors import SessionBusy, UsageError
from toolhand.messages.usage import Usage
from toolhand.session import decisions, exchange
from toolhand.session.facts import UNREADABLE, Decided, Fact
from toolhand.session.state import Pending, State
lazy from toolhand.session.stores.sqlite import SQLiteStore


class Session:
    """A conversation: `Session()` in memory, or `Session(path, name)` in a SQLite file."""

    def __init__(self, path: str | os.PathLike[str] | None = None, name: str = "default") -> None:
        self.name = name
        self.state = State()
        self._facts: list[Fact] = []
        self._busy, self._reading = threading.Lock(), threading.Lock()
        self._store: SQLiteStore | None = None
        if path is not None:
            self._store = SQLiteStore(path, name)
            self._catch_up()

    def __repr__(self) -> str:
        return f"Session({self.name!r}, {len(self._facts)} facts)"

    @property
    def facts(self) -> list[Fact]:
        self._refresh()
        return list(self._facts)

    @property
    def pending(self) -> list[Pending]:
        self._refresh()
        return self.state.pending

    @property
    def usage(self) -> Usage:
        self._refresh()
        return Usage(self.state.usage)

    def approve(self, id: str, arguments: Mapping[str, Any] | None = None) -> None:
        """Let a waiting call run, once, on the next run. `arguments` changes the model's."""
        self.decide(decisions.approval(id, arguments))

    def deny(self, id: str, reason: str = "") -> None:
        """Refuse a waiting call. The model is told the reason."""
        self.decide(Decided(id, False, str(reason)))

    def resolve(self, id: str, result: object) -> None:
        """Give the result of a waiting call that ran elsewhere. It then never runs here."""
        self.decide(decisions.resolution(id, result))

    def decide(self, *made: Decided) -> None:
        """Record decisions that name open questions. One that comes late changes nothing."""
        with self.held():
            decisions.check(self.state, made)
            self.append(*decisions.facts_for(self.state, made))

    def to_messages(self) -> list[dict[str, Any]]:
        """The whole conversation as OpenAI chat messages."""
        return exchange.to_messages(self.facts)

    @classmethod
    def from_messages(
        cls,
        messages: Iterable[Mapping[str, Any]],
        path: str | os.PathLike[str] | None = None,
        name: str = "default",
    ) -> Session:
        """A new session that goes on from OpenAI chat messages."""
        facts, session = exchange.from_messages(messages), cls(path, name)
        with session.held():
            if session._facts:
                raise UsageError(f"Session {name!r} already exists. Import under another name.")
            session.append(*facts)
        return session

    @classmethod
    def from_state(cls, state: State, name: str = "default") -> Session:
        """A session in memory that goes on from a snapshot. Its facts are only the new ones."""
        session = cls(name=name)
        session.state = state
        return session

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only one, in any process, who may append."""
        if not self._busy.acquire(blocking=False):
            raise SessionBusy(self.name)
        try:
            if self._store:
                with self._reading:
                    self._store.acquire()
                    self._catch_up()
            yield
        finally:
            if self._store:
                self._store.release()
            self._busy.release()

    @asynccontextmanager
    async def aheld(self) -> AsyncIterator[None]:
        with self.held():
            yield

    async def saved(self) -> None:
        """Wait until all that was appended is in the store."""

    def append(self, *facts: Fact) -> None:
        if self._store:
            self._store.append(len(self._facts), list(facts))
        self._fold(facts)

    def _fold(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self.state.apply(fact)
            self._facts.append(fact)

    def _catch_up(self) -> None:
        if not self._store:
            return
        facts = self._store.read(len(self._facts))
        try:
            self._fold(facts)
        except UNREADABLE:
            raise self._store.damaged(len(self._facts)) from None

    def _refresh(self) -> None:
        with self._reading:
            if not self._busy.locked():  # a holder is already up to date
                self._catch_up()
