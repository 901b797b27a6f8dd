"""One session's facts in a store. Every method may block.

Invariants:
- After a failed write, nothing more is written in that hold.
- After the lock was lost, no start is written in that hold. Other facts are, under a new lock,
  if nobody else has changed the session.
"""

import time
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

import msgspec

from toolhand.errors import LockLost, SessionError, ToolhandError, UsageError
from toolhand.redact import redact
from toolhand.session.facts import UNREADABLE, Fact, Started, decode
from toolhand.session.log import holds_any
from toolhand.session.stores.opening import Location, opener, take_hold
from toolhand.session.stores.protocol import Hold, Row, Store
from toolhand.support.text import clean

RECONNECT_SECONDS = 10


class Journal:
    def __init__(self, location: Location, name: str) -> None:
        if not isinstance(name, str):
            raise UsageError(f"A session's name is text. Pass str(…) of the {type(name).__name__}.")
        if clean(name) != name:
            raise UsageError(f"The session's name {name!a} is not valid Unicode. Use another.")
        self.name = name
        self.count = 0  # of the facts that are known to be stored
        self.is_held = False
        self.fault: str | None = None  # why this hold can start nothing more
        self._open = opener(location)
        self._hold: Hold | None = None
        self._may_write = False
        self._last_time = 0.0  # of the last fact seen, to notice a deletion

    @cached_property
    def store(self) -> Store:
        return self._open()

    def read_new(self) -> list[tuple[float, Fact]]:
        """The facts that were stored since the last read or write, each after its time."""
        rows, facts = self._new_rows(), []
        try:
            for when, fact in rows:
                facts.append((when, decode(fact)))
        except UNREADABLE:
            raise self.damaged(self.count + len(facts)) from None
        self._advance(rows)
        return facts

    def damaged(self, number: int) -> SessionError:
        return SessionError(
            f"Session {self.name!r} is damaged: its fact {number} in {redact(str(self.store))} "
            "cannot be read. Restore a backup, or delete this session. The others are not affected."
        )

    def rewind(self) -> None:
        """Have the next read begin at the first fact."""
        self.count = 0

    def acquire(self) -> None:
        self._hold = take_hold(self.store, self.name)
        self.is_held, self._may_write, self.fault = True, True, None

    def release(self) -> None:
        self.is_held = self._may_write = False
        self._drop_hold()

    def delete(self) -> None:
        hold = take_hold(self.store, self.name)
        try:
            hold.delete()
        finally:
            hold.release()

    def stop(self, fault: str) -> None:
        """Write nothing more in this hold."""
        self._may_write, self.fault = False, fault

    def write(self, facts: Sequence[Fact]) -> None:
        """Store the facts in one transaction. If this raises, `count` says how far it came."""
        if not self._may_write:
            raise SessionError(self.fault)
        try:
            self._write(facts)
        except ToolhandError as error:
            self.stop(str(error))
            raise
        except Exception as error:
            self.stop(f"Cannot store session {self.name!r}: {redact(repr(error))}.")
            raise SessionError(self.fault) from None  # a store's own error may hold its password
        except BaseException:
            self.stop(f"Storing session {self.name!r} was interrupted. Run it again to go on.")
            raise

    def write_rest(self, facts: list[Fact]) -> None:
        """Store those of the whole log that are not stored yet, unless a write has failed."""
        if self._may_write and len(facts) > self.count:
            self.write(facts[self.count :])

    def _write(self, facts: Sequence[Fact]) -> None:
        now = time.time()
        rows = [Row(now, msgspec.json.encode(fact)) for fact in facts]
        if self._hold and not self.fault:
            try:
                self._hold.append(self.count, rows)
            except LockLost:
                self.fault = (
                    f"The lock on session {self.name!r} was lost, as when its database restarts, "
                    "so nothing more was started. Run the session again to go on."
                )
            else:
                self._advance(rows)
                return
        harmless = list(takewhile(lambda fact: not holds_any(fact, Started), facts))
        if harmless:
            self._rescue(rows[: len(harmless)])
        if len(harmless) < len(facts):
            raise LockLost(self.fault)

    def _rescue(self, rows: list[Row]) -> None:
        """Store rows under a new lock, waiting a while for the store to come back."""
        deadline = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                is_stored = self._append_if_untouched(rows)
                break
            except Exception as error:
                if time.monotonic() > deadline:
                    raise LockLost(f"{self.fault} {error}") from None
                time.sleep(0.1)
        if not is_stored:
            raise LockLost(f"{self.fault} Another run has changed or deleted it since.")
        self._advance(rows)

    def _append_if_untouched(self, rows: list[Row]) -> bool:
        self._drop_hold()
        self._hold = self.store.hold(self.name)
        if (since := self._rows_since()) == []:
            self._hold.append(self.count, rows)
            return True
        # They may have been stored just as the connection broke.
        return since is not None and since[: len(rows)] == rows

    def _drop_hold(self) -> None:
        hold, self._hold = self._hold, None
        if hold:
            hold.release()

    def _new_rows(self) -> list[Row]:
        if (rows := self._rows_since()) is None:
            raise SessionError(f"Session {self.name!r} was deleted. Open it again to begin anew.")
        return rows

    def _rows_since(self) -> list[Row] | None:
        """The rows after those that are known, or None if the session was deleted."""
        if not self.count:
            return self.store.read(self.name, 0)
        rows = self.store.read(self.name, self.count - 1)
        return rows[1:] if rows and rows[0][0] == self._last_time else None

    def _advance(self, rows: list[Row]) -> None:
        if rows:
            self.count, self._last_time = self.count + len(rows), rows[-1][0]
