"""Closes the calls that still wait when a conversation goes on without them."""

from toolhand.agent import planner
from toolhand.session.facts import Finished
from toolhand.session.state import State


def closing_results(state: State, why: str = planner.SUPERSEDED) -> list[Finished]:
    """A result for each waiting call, since no message may come between a call and its result."""
    return [
        Finished(id, planner.unrun(one, planner.denial(one) or why), True, unknown=one.started)
        for id, one in state.open.items()
        if not one.finished
    ]
