"""Refuses to resume a run that lacks a waiting call's tool, since that would use the call up."""

from collections.abc import Iterator

from toolhand.agent.catalog import Catalog
from toolhand.agent.planner import denial
from toolhand.errors import UsageError
from toolhand.messages import last_prompt
from toolhand.session.state import State


async def check_tools(state: State, catalog: Catalog) -> None:
    """Raise UsageError unless the calls that wait can go on with these tools."""
    if catalog.changing and _lacking(state, catalog):
        await catalog.refresh()
    if lacking := _lacking(state, catalog):
        raise UsageError(
            f"A call that is waiting needs {min(lacking)}, and this run was not given that tool. "
            "Resume with the same tools= as the run that made the call, or deny the call. "
            "Nothing has run, and the call still waits."
        )


def _lacking(state: State, catalog: Catalog) -> set[str]:
    lent, lacking = last_prompt(state.messages)[1].lent, set[str]()
    for name, is_known_to_exist in _needed(state):
        is_absent = name not in catalog.latest.usable
        if catalog.chosen_by_name is None:
            is_lacking = name in lent
        elif name in lent:  # its approval must not reach the agent's own tool of that name
            is_lacking = is_absent or name in catalog.chosen_by_name
        else:
            is_lacking = is_absent and is_known_to_exist
        if is_lacking:
            lacking.add(name)
    return lacking


def _needed(state: State) -> Iterator[tuple[str, bool]]:
    """Each needed tool's name, and whether a run has had it, as a model may invent a name."""
    unfinished = [one for one in state.open.values() if not one.finished]
    waiting = [one for one in unfinished if not denial(one)]
    for progress in waiting:
        yield progress.call.name, bool(progress.asked or progress.inner)
        if progress.inner and progress.inner.script:  # an inner agent has tools of its own
            yield from _needed(progress.inner)
    if waiting or not unfinished:  # a script that goes on is run again from its start
        yield from ((name, True) for name in {answer.name for answer in state.answers})
