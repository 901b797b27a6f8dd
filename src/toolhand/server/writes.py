"""Tells a served agent's user which writes a turn has made, when no answer does."""

from collections.abc import Collection

from toolhand.messages import User
from toolhand.session.facts import Compacted, Fact, Started
from toolhand.session.state import State
from toolhand.session.view import write_line


def turn_start(facts: list[Fact], before: int | None = None) -> int:
    """The position after the last message from the client's side."""
    for position in reversed(range(len(facts) if before is None else before)):
        fact = facts[position]
        if isinstance(fact, User) and (not fact.automatic or fact.role != "user"):
            return position + 1
    return 0


def last_turn(facts: list[Fact]) -> list[Fact]:
    """The last turn's facts, less compactions, which count positions in the whole history."""
    return [fact for fact in facts[turn_start(facts) :] if not isinstance(fact, Compacted)]


def writes_in(facts: list[Fact], writers: Collection[str]) -> list[str]:
    """A line for each call of the last turn that started, and is a write or needed approval."""
    state, started = State(), {}
    for fact in last_turn(facts):
        was_asked = isinstance(fact, Started) and state.open[fact.id].asked
        state.apply(fact)
        if isinstance(fact, Started):
            progress = started[fact.id] = state.open[fact.id]
            progress.is_write = bool(was_asked) or progress.call.name in writers
    lines = []
    for one in started.values():
        if one.is_write:
            lines.append(write_line(one.call, one.outcome if one.finished else "unknown"))
        lines += one.inner.all_writes() if one.inner else []
    return lines
