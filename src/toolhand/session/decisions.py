"""A person's decisions, as the facts that they add to a session."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from toolhand.errors import InputError
from toolhand.function.results import written
from toolhand.messages import Call
from toolhand.messages.names import RUN_SCRIPT
from toolhand.session import view
from toolhand.session.facts import Decided, Fact, Finished, Started
from toolhand.session.log import nested
from toolhand.session.state import Progress, State
from toolhand.support.text import clean


def approval(id: str, arguments: Mapping[str, Any] | None = None) -> Decided:
    if arguments is None:
        return Decided(id, True)
    try:
        return Decided(id, True, arguments=msgspec.json.encode({**arguments}).decode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"arguments must be a dict of JSON values: {error}.") from None


def resolution(id: str, result: object) -> Decided:
    if (isinstance(result, str) and not result) or isinstance(result, float):
        # `written` would put words in place of these, and a script needs the value itself.
        return Decided(id, True, result=json.dumps(result), is_json=True)
    text, is_json = written(result)
    return Decided(id, True, result=text, is_json=is_json)


def check(state: State, decisions: Iterable[Decided]) -> None:
    """Raise InputError for a decision whose id was never given out, or that cannot be followed."""
    asked = {question.id: question.progress for question in state.questions()}
    for decision in decisions:
        if decision.id not in state.known_ids:
            waiting = ", ".join(p.id for p in state.pending) or "none"
            raise InputError(f"No call has the id {decision.id!r}. Waiting: {waiting}.")
        progress = asked.get(decision.id)
        is_elsewhere = progress and progress.asked and progress.asked.reason == "elsewhere"
        if progress and is_elsewhere and decision.approved and decision.result is None:
            raise InputError(
                f"{progress.call.name} runs elsewhere, so it cannot be approved. "
                "Give its result with resolve, or deny it."
            )


def facts_for(state: State, decisions: Iterable[Decided]) -> list[Fact]:
    """What the decisions add. One that comes late, or comes again, adds nothing."""
    asked = {question.id: question for question in state.questions()}
    standing = {id: question.progress.decided for id, question in asked.items()}
    facts: list[Fact] = []
    for decision in decisions:
        if decision.id not in asked:
            continue
        (progress, within), earlier = asked[decision.id], standing[decision.id]
        # A denial is final, and an approval can be withdrawn until the call starts.
        if not earlier or (earlier.approved and not decision.approved):
            facts += nested(within, list(_recorded(progress, decision, within)))
            standing[decision.id] = decision
            if decision.result is not None:
                del asked[decision.id]
        elif earlier.approved and _would_change(progress, earlier, decision):
            raise InputError(
                f"{progress.call.name} [{decision.id}] is already approved in another form, which "
                "will run. To stop that, deny it."
            )
    return facts


def _would_change(progress: Progress, earlier: Decided, later: Decided) -> bool:
    """Whether ignoring the later approval would let something run that its sender does not want."""
    if later.result is not None:
        return True
    return not progress.is_edited and later.arguments not in (None, earlier.arguments)


def _recorded(progress: Progress, decision: Decided, within: tuple[Call, ...]) -> Iterator[Fact]:
    id, result, is_json = progress.call.id, decision.result, decision.is_json
    if result is None:
        yield Decided(id, decision.approved, clean(decision.reason), decision.arguments)
        return
    is_for_script = bool(within) and within[-1].name == RUN_SCRIPT
    if is_json and result == '""' and not is_for_script:
        result, is_json = written("")
    yield Started(id, is_write=bool(within))
    is_long = len(view.whole(result, is_json)) > view.MAX_RESULT
    shown = view.MAX_RESULT if is_long else None
    yield Finished(id, result, shown=shown, imported=True, is_json=is_json)
