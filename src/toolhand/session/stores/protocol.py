"""What a store of sessions must do. docs/sessions.md has an example."""

from typing import NamedTuple, Protocol, runtime_checkable

FORMAT = 2  # of the facts that this release writes


class Row(NamedTuple):
    """A stored fact. A store gives both fields back exactly as it took them."""

    time: float  # Unix time
    fact: bytes  # JSON, in UTF-8


@runtime_checkable
class Store(Protocol):
    """Keeps a list of rows under each name. Methods may block, and are called from many threads."""

    def read(self, name: str, start: int) -> list[Row]:
        """The session's rows from number `start` on. The first is 0. An unknown name has none."""

    def names(self) -> list[str]:
        """The sessions that have rows, with the one that changed last first."""

    def hold(self, name: str) -> Hold:
        """Lock a session against every other caller in any process, or raise SessionBusy at once.

        The lock must end if its process does.
        """


class Hold(Protocol):
    """The lock on one session, through which alone it is changed."""

    def append(self, start: int, rows: list[Row]) -> None:
        """Store all of the rows durably, or none. `start` is the number of the first.

        Raise LockLost if the lock has ended, or may have. Checking the lock and storing the rows
        must be one atomic step.
        """

    def delete(self) -> None:
        """Remove all of the session's rows."""

    def release(self) -> None:
        """End the lock, unless it is now another's. This is called once, and does not raise."""
