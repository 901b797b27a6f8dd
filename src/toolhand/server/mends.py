"""Logs a line for each call that was mended. No line holds an argument's value."""

from toolhand.agent.host import notices
from toolhand.messages import Call, Reply
from toolhand.session.facts import Fact, Finished, Started


def log_mends(facts: list[Fact]) -> None:
    started = {fact.id for fact in facts if isinstance(fact, Started)}
    refused = {fact.id for fact in facts if isinstance(fact, Finished)} - started
    for reply in facts:
        for call in reply.calls if isinstance(reply, Reply) else ():
            if mend := _mend(call, is_refused=call.id in refused):
                notices.info("A call to %r %s.", call.name, mend)


def _mend(call: Call, is_refused: bool) -> str:
    if is_refused:
        return "was not run, and went back to the model"
    if call.dialect:
        return "was written as text, and was recovered"
    return "had its arguments mended" if call.written else ""
