"""The facts that a copy of a session begins with."""

import os

from toolhand.session.facts import Fact, Forked
from toolhand.session.log import nested
from toolhand.session.state import State


def facts_of_fork(facts: list[Fact]) -> list[Fact]:
    """The same facts, with each question that was not denied put again under an id of its own.

    That withdraws every unused approval. A start with no result is copied, so it stays in doubt.
    """
    state, copied = State(), [*facts, Forked(os.urandom(4).hex())]
    for fact in facts:
        state.apply(fact)
    for progress, within in state.questions():
        if progress.asked and (not progress.decided or progress.decided.approved):
            copied += nested(within, [progress.asked])
    return copied
