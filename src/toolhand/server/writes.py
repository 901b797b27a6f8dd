"""Tells a served agent's user which writes a turn has made, when no answer does."""

from collections.abc import Collection, Iterator

from toolhand.messages import Call, CallOutcome, Reply, User
from toolhand.session.facts import Asked, Edited, Fact, Finished, Inside, Started
from toolhand.session.view import write_line


def turn_start(facts: list[Fact], before: int | None = None) -> int:
    """The position after the last message from the client's side."""
    for position in reversed(range(len(facts) if before is None else before)):
        fact = facts[position]
        if isinstance(fact, User) and (not fact.automatic or fact.role != "user"):
            return position + 1
    return 0


def writes_in(facts: list[Fact], writers: Collection[str]) -> list[str]:
    """A line for each call of the last turn that started, and is a write or needed approval."""
    calls: dict[object, Call] = {}
    asked: set[object] = set()
    outcomes: dict[object, CallOutcome] = {}
    for within, fact in _flattened(facts[turn_start(facts) :]):
        if isinstance(fact, Reply):
            calls |= {(*within, call.id): call for call in fact.calls}
        elif isinstance(fact, Asked | Edited | Started | Finished):
            key = (*within, fact.id)
            if isinstance(fact, Asked):
                asked.add(key)
            elif isinstance(fact, Edited):
                calls[key] = calls[key].mended(fact.arguments)
            elif isinstance(fact, Started):
                if fact.is_write or key in asked or (not within and calls[key].name in writers):
                    outcomes[key] = "unknown"
            elif key in outcomes and not fact.unknown:
                outcomes[key] = "failed" if fact.failed else "done"
    return [write_line(calls[key], outcome) for key, outcome in outcomes.items()]


def _flattened(
    facts: list[Fact], within: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Fact]]:
    for fact in facts:
        if isinstance(fact, Inside):
            yield from _flattened(fact.facts, (*within, fact.id))
        else:
            yield within, fact
