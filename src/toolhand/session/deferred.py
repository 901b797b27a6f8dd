"""A session that goes to its file only once losing it would matter."""

from collections.abc import Callable
from pathlib import Path

from toolhand.session.facts import Asked, Fact, Started
from toolhand.session.session import Session
from toolhand.session.stores.sqlite import SQLiteStore


class DeferredSession(Session):
    """A new session that is stored before a question, or before any tool but a read starts.

    `on_stored` is called in between. If it raises, nothing is asked or started.
    """

    def __init__(
        self, path: Path, name: str, is_read: Callable[[str], bool], on_stored: Callable[[], None]
    ) -> None:
        super().__init__(None, name)
        self._path, self._is_read, self._on_stored = path, is_read, on_stored

    def append(self, *facts: Fact) -> None:
        if not self._store and any(map(self._matters, facts)):
            store = SQLiteStore(self._path, self.name)
            store.acquire()
            self._store = store
            store.append(0, self._facts)
            self._on_stored()
        super().append(*facts)

    def _matters(self, fact: Fact) -> bool:
        if isinstance(fact, Started):
            return not self._is_read(self.state.open[fact.id].call.name)
        return isinstance(fact, Asked)
