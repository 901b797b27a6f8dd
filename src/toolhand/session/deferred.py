"""A session that goes to its file only once losing it would matter."""

from collections.abc import Callable
from pathlib import Path

from toolhand.session.facts import Asked, Fact, Started
from toolhand.session.session import Session
from toolhand.session.store import Store


class DeferredSession(Session):
    """It is stored before a question, or before any tool but a read starts."""

    def __init__(self, path: Path, name: str, is_read: Callable[[str], bool]) -> None:
        self._later, self._is_read = Store(path, name), is_read
        super().__init__(path if Store(path, name).read(0) else None, name)

    @property
    def is_stored(self) -> bool:
        return self._store is not None

    def append(self, *facts: Fact) -> None:
        if not self._store and any(map(self._matters, facts)):
            self._later.acquire()
            self._store = self._later
            self._store.append(0, self._facts)
        super().append(*facts)

    def _matters(self, fact: Fact) -> bool:
        if isinstance(fact, Started):
            return not self._is_read(self.state.open[fact.id].call.name)
        return isinstance(fact, Asked)
