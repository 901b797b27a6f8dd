"""Where a run keeps its facts: in a session, or inside one of that session's calls."""

from typing import Protocol

from toolhand.messages import Call
from toolhand.session.facts import Fact, Inside
from toolhand.session.state import State


class Log(Protocol):
    @property
    def state(self) -> State: ...

    def append(self, *facts: Fact) -> None: ...

    async def saved(self) -> None:
        """Wait until all that was appended is in the store."""


class InnerLog:
    def __init__(self, outer: Log, call: Call) -> None:
        self.state = outer.state.inside(call.id)
        self.saved = outer.saved
        self._outer, self._call = outer, call

    def append(self, *facts: Fact) -> None:
        self._outer.append(*nested((self._call,), list(facts)))


def nested(within: tuple[Call, ...], facts: list[Fact]) -> list[Fact]:
    """The facts as they are stored by the run that made the first of these calls."""
    for call in reversed(within):
        facts = [Inside(call.id, facts)] if facts else []
    return facts


def holds_any(fact: Fact, *kinds: type) -> bool:
    """Whether the fact, or one inside it at any depth, is of one of these kinds."""
    if isinstance(fact, Inside):
        return any(holds_any(inner, *kinds) for inner in fact.facts)
    return isinstance(fact, kinds)
