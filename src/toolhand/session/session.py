"""A conversation: an append-only list of facts, in memory or in a store."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from enum import Enum
from functools import partial
from typing import Any, Self

from toolhand.errors import SessionBusy, SessionError, UsageError
from toolhand.messages.usage import Usage
from toolhand.redact import log_failure
from toolhand.session.facts import UNREADABLE, Decided, Fact
from toolhand.session.state import Pending, State, Status
from toolhand.support.threads import in_thread, in_thread_to_the_end
lazy from toolhand.session import decisions, exchange
lazy from toolhand.session.forks import facts_of_fork
lazy from toolhand.session.journal import Journal
lazy from toolhand.session.stores.opening import Location, opener


class _Unset(Enum):
    """No location was given. None would not do, since an unset variable also gives that."""

    PATH = "unset"


class Session:
    """A conversation: `Session()` in memory, or `Session(path, name)` in a store.

    `path` is a SQLite file, a postgresql:// URL or a `Store`. Whatever touches the store has an
    async twin, whose name begins with `a`. In an event loop, the store is opened on first use.
    """

    def __init__(self, path: Location | _Unset = _Unset.PATH, name: str = "default") -> None:
        self.name = name
        self._state = State()
        self._facts: list[Fact] = []
        self._busy, self._reading = threading.Lock(), threading.Lock()
        self._journal = None if path is _Unset.PATH else Journal(path, name)
        self._is_unread = path is not _Unset.PATH
        self._is_queueing = False  # under `aheld`, where only `saved` writes
        self._saving: asyncio.Lock | None = None
        if self._is_unread and not asyncio._get_running_loop():
            self._refresh()

    def __repr__(self) -> str:
        size = "not read yet" if self._is_unread else f"{len(self._facts)} facts"
        return f"Session({self.name!r}, {size})"

    @property
    def state(self) -> State:
        """What the facts amounted to when they were last read."""
        if self._is_unread:
            self._refresh()
        return self._state

    @property
    def facts(self) -> list[Fact]:
        self._refresh()
        return list(self._facts)

    async def afacts(self) -> list[Fact]:
        await self._arefresh()
        return list(self._facts)

    @property
    def pending(self) -> list[Pending]:
        self._refresh()
        return self._state.pending

    async def apending(self) -> list[Pending]:
        await self._arefresh()
        return self._state.pending

    @property
    def status(self) -> Status:
        self._refresh()
        return self._state.status

    async def astatus(self) -> Status:
        await self._arefresh()
        return self._state.status

    @property
    def usage(self) -> Usage:
        self._refresh()
        return Usage(self._state.usage)

    async def ausage(self) -> Usage:
        await self._arefresh()
        return Usage(self._state.usage)

    def approve(self, id: str, arguments: Mapping[str, Any] | None = None) -> None:
        """Let a waiting call run, once, on the next run. `arguments` changes the model's."""
        self.decide(decisions.approval(id, arguments))

    async def aapprove(self, id: str, arguments: Mapping[str, Any] | None = None) -> None:
        await self.adecide(decisions.approval(id, arguments))

    def deny(self, id: str, reason: str = "") -> None:
        """Refuse a waiting call. The model is told the reason."""
        self.decide(Decided(id, False, str(reason)))

    async def adeny(self, id: str, reason: str = "") -> None:
        await self.adecide(Decided(id, False, str(reason)))

    def resolve(self, id: str, result: object) -> None:
        """Give the result of a waiting call that ran elsewhere. It then never runs here."""
        self.decide(decisions.resolution(id, result))

    async def aresolve(self, id: str, result: object) -> None:
        await self.adecide(decisions.resolution(id, result))

    def decide(self, *made: Decided) -> None:
        """Record decisions that name open questions. One that comes late changes nothing."""
        with self.held():
            self._record(made)

    async def adecide(self, *made: Decided) -> None:
        async with self.aheld():
            self._record(made)

    def _record(self, made: tuple[Decided, ...]) -> None:
        decisions.check(self._state, made)
        self.append(*decisions.facts_for(self._state, made))

    def to_messages(self) -> list[dict[str, Any]]:
        """The whole conversation as OpenAI chat messages."""
        return exchange.to_messages(self.facts)

    async def ato_messages(self) -> list[dict[str, Any]]:
        return exchange.to_messages(await self.afacts())

    def transcript(self) -> list[dict[str, str]]:
        """The prompts and the answers alone, to show to the user: no call, result or reasoning."""
        return exchange.transcript(self.facts)

    async def atranscript(self) -> list[dict[str, str]]:
        return exchange.transcript(await self.afacts())

    @classmethod
    def from_messages(
        cls,
        messages: Iterable[Mapping[str, Any]],
        path: Location | _Unset = _Unset.PATH,
        name: str = "default",
    ) -> Self:
        """A new session that goes on from OpenAI chat messages."""
        return cls._begun_with(exchange.from_messages(messages), path, name)

    @classmethod
    async def afrom_messages(
        cls,
        messages: Iterable[Mapping[str, Any]],
        path: Location | _Unset = _Unset.PATH,
        name: str = "default",
    ) -> Self:
        return await in_thread_to_the_end(partial(cls.from_messages, messages, path, name))

    @classmethod
    def from_state(cls, state: State, name: str = "default") -> Self:
        """A session in memory that goes on from a snapshot. Its facts are only the new ones."""
        session = cls(name=name)
        session._state = state
        return session

    def fork(self, name: str, path: Location | _Unset = _Unset.PATH) -> Session:
        """A copy under a new name, beside this session or at `path`. It has no unused approval."""
        if path is _Unset.PATH and self._journal:
            path = self._journal.store
        return Session._begun_with(facts_of_fork(self.facts), path, name)

    async def afork(self, name: str, path: Location | _Unset = _Unset.PATH) -> Session:
        return await in_thread_to_the_end(partial(self.fork, name, path))

    @classmethod
    def _begun_with(cls, facts: list[Fact], path: Location | _Unset, name: str) -> Self:
        session = cls(path, name)
        with session.held():
            if session._facts:
                raise UsageError(f"Session {name!r} already exists. Use another name.")
            session.append(*facts)
        return session

    @staticmethod
    def names(path: Location) -> list[str]:
        """The names of the sessions in a store, with the one that changed last first."""
        return opener(path)().names()

    @staticmethod
    async def anames(path: Location) -> list[str]:
        return await in_thread_to_the_end(partial(Session.names, path))

    @staticmethod
    def delete(path: Location, name: str) -> None:
        """Remove a session from a store, even a damaged one. One in use raises SessionBusy."""
        Journal(path, name).delete()

    @staticmethod
    async def adelete(path: Location, name: str) -> None:
        await in_thread_to_the_end(partial(Session.delete, path, name))

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the only one, in any process, who may append. Each append is stored at once."""
        if not self._busy.acquire(blocking=False):
            raise SessionBusy(self.name)
        try:
            self._acquire()
            yield
        finally:
            try:
                self._release()
            finally:
                self._busy.release()

    @asynccontextmanager
    async def aheld(self) -> AsyncIterator[None]:
        """Like `held`, but what is appended is stored only by `saved`, and on leaving."""
        if not self._busy.acquire(blocking=False):
            raise SessionBusy(self.name)
        self._is_queueing, self._saving = True, None
        try:
            if self._journal:
                await in_thread_to_the_end(self._acquire)
            yield
        except GeneratorExit:  # the loop has gone, so nothing can be awaited
            self._release()
            raise
        except BaseException:
            try:
                await self._leave()
            except SessionError as error:  # the first error is the one to raise
                log_failure(f"The end of session {self.name!r} was not stored.", error)
            raise
        else:
            if self._journal:
                await self._leave()
        finally:
            self._is_queueing = False
            self._busy.release()

    def append(self, *facts: Fact) -> None:
        journal = self._journal
        if not journal or self._is_queueing:
            self._fold(facts)
        elif not journal.is_held:
            with self.held():
                self.append(*facts)
        elif facts:
            try:
                journal.write(facts)
            finally:
                self._fold(facts[: journal.count - len(self._facts)])

    async def saved(self) -> None:
        """Wait until all that was appended is in the store. Tasks that wait share a transaction."""
        if not (journal := self._journal):
            return
        if (needed := len(self._facts)) == journal.count:
            if journal.fault and journal.is_held:
                raise SessionError(journal.fault)
            return
        self._saving = self._saving or asyncio.Lock()
        async with self._saving:
            if journal.count >= needed:
                return
            try:
                await in_thread_to_the_end(partial(journal.write, self._facts[journal.count :]))
            except SessionError:
                if journal.count < needed:  # otherwise only another task's facts were refused
                    raise

    async def _leave(self) -> None:
        if self._journal and self._journal.is_held:
            await in_thread_to_the_end(self._save_and_release)

    def _save_and_release(self) -> None:
        assert self._journal
        try:
            self._journal.write_rest(self._facts)
        finally:
            self._release()

    def _acquire(self) -> None:
        if self._journal:
            with self._reading:
                self._journal.acquire()
                self._catch_up(self._journal)

    def _release(self) -> None:
        """Unlock the store, and forget any facts that it did not take."""
        if not (journal := self._journal):
            return
        with self._reading:
            journal.release()
            if len(self._facts) > journal.count:
                self._begin_again(self._facts[: journal.count])

    def _begin_again(self, facts: list[Fact]) -> None:
        state = State()
        for fact in facts:
            state.apply(fact)
        self._state, self._facts = state, facts

    def _fold(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            self._state.apply(fact)
            self._facts.append(fact)

    def _catch_up(self, journal: Journal) -> None:
        if journal.count != len(self._facts):  # folding met a damaged fact, or a Ctrl-C
            journal.rewind()
            self._begin_again([])
        new = journal.read_new()
        try:
            self._fold(fact for _, fact in new)
        except UNREADABLE:
            raise journal.damaged(len(self._facts)) from None
        self._is_unread = False

    def _refresh(self) -> None:
        if self._journal:
            with self._reading:
                if not self._journal.is_held:  # a holder is already up to date
                    self._catch_up(self._journal)

    async def _arefresh(self) -> None:
        if self._journal:
            await in_thread(self._refresh)
