"""Says what may happen next. It is pure: no socket, clock or file.

Invariants:
- The model is asked only when every call of its last reply has a result.
- Calls start in order. A write runs alone, and nothing overtakes a call that waits.
- A call that needs approval starts once for each approval.
- A call that started and has no result runs again by itself only if it is a read.
- A call that sends starts unasked only if the rule in sending.py allows it.
- A call with a run inside it goes on from that run's facts. These rules hold there too.
"""

from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from toolhand.function.options import Effect
from toolhand.function.outgoing import Outgoing, Verdict
from toolhand.messages import Call, Reply
from toolhand.session.facts import Reason
from toolhand.session.state import Progress, State
lazy from toolhand.agent.sending import judge


class Needs(NamedTuple):
    """What the driver found out about an open call. Temporal stores it by position."""

    effect: Effect = None
    approval: bool = False
    refusal: str | None = None
    sends: Outgoing | None = None
    scope: tuple[str, ...] = ()
    is_protected: bool = False
    is_elsewhere: bool = False  # it never runs here
    has_inside: bool = False  # it is a run of its own; `effect` is "write" if that may write

    @property
    def is_harmless(self) -> bool:
        return self.effect == "read" and not self.sends

    @property
    def must_finish(self) -> bool:
        """Whether the call, once started, goes on when its caller leaves."""
        if self.has_inside:  # the calls inside it answer for themselves
            return False
        return self.effect == "write" or (self.approval and self.effect != "read")


class AskModel(Struct, frozen=True):
    pass


class Run(Struct, frozen=True):
    calls: list[Call]


class Refuse(Struct, frozen=True):
    call: Call
    text: str


class CheckEdit(Struct, frozen=True):
    call: Call
    arguments: str


class End(Struct, frozen=True):
    text: str


class AskPerson(Struct, frozen=True):
    questions: list[tuple[Call, Reason]]


class Pause(Struct, frozen=True):
    pass


class Answer(Struct, frozen=True):
    reply: Reply


Step = AskModel | Run | Refuse | CheckEdit | End | AskPerson | Pause | Answer

UNKNOWN = "It started earlier and its outcome is unknown: it may or may not have taken effect."
SUPERSEDED = "The user sent a new message instead."


def plan(
    state: State, needs: Mapping[str, Needs], parallel: bool, paused: Collection[str] = ()
) -> Step:
    """The next step. `paused` names the calls inside which a question waits."""
    waiting = [progress for progress in state.open.values() if not progress.finished]
    if state.ending is not None:
        if not waiting:
            return End(state.ending)
        return Refuse(waiting[0].call, unrun(waiting[0], "The program ended the run."))
    if not waiting:
        return Answer(state.answer) if state.answer else AskModel()
    for progress in waiting:
        if progress.decided:
            if why := denial(progress):
                return Refuse(progress.call, unrun(progress, why))
            if progress.decided.arguments is not None:
                return CheckEdit(progress.call, progress.decided.arguments)
        if refusal := needs[progress.call.id].refusal:
            text = unrun(progress, refusal) if progress.inner else f"{UNKNOWN} {refusal}"
            return Refuse(progress.call, text if progress.started else refusal)
    batch: list[Call] = []
    for progress in waiting:
        need = needs[progress.call.id]
        alone = need.effect == "write" or not parallel
        if progress.call.id in paused or _question(state, progress, needs):
            break
        if batch and (alone or need.has_inside != needs[batch[0].id].has_inside):
            break
        batch.append(progress.call)
        if alone:
            break
    if batch:
        return Run(batch)
    questions = [(p.call, q) for p in waiting if not p.asked and (q := _question(state, p, needs))]
    return AskPerson(questions) if questions else Pause()


def denial(progress: Progress) -> str | None:
    if not progress.decided or progress.decided.approved:
        return None
    reason = progress.decided.reason
    return "The user denied this call." + (f" Reason: {reason}" if reason else "")


def unrun(progress: Progress, why: str) -> str:
    """What the model is told of a call that is closed with no result."""
    if progress.inner:
        return f"It was stopped before its end. {why}{writes_made(progress.inner)}"
    if progress.asked and progress.asked.reason == "elsewhere" and not progress.decided:
        return f"No result came, and it may or may not have run. {why}"
    return f"{UNKNOWN} It was not run again. {why}" if progress.started else f"Not run. {why}"


def writes_made(inner: State) -> str:
    """What an inner run that did not reach its end has changed, so that it is not done again."""
    if not (writes := inner.all_writes()):
        return ""
    listed = writes if len(writes) <= 40 else [*writes[:20], "…", *writes[-20:]]
    return "\n".join(["", f"It had made these {len(writes)} writes. Do not repeat them.", *listed])


def _question(state: State, progress: Progress, needs: Mapping[str, Needs]) -> Reason | None:
    call = progress.call
    if progress.asked:
        return None if progress.decided else progress.asked.reason
    need = needs[call.id]
    if need.is_elsewhere:
        return "elsewhere"
    if progress.started and need.has_inside:
        return None
    if progress.started and need.effect != "read":
        return "outcome unknown"
    if need.effect == "write" and not need.has_inside and _repeats(state, call):
        return "repeat"
    if not (need.approval and need.effect == "write") and sending(state, call, needs).why:
        return "sending"
    return "approval" if need.approval else None


def sending(state: State, call: Call, needs: Mapping[str, Needs]) -> Verdict:
    """What the rule for sending says of a call, after the calls before it in its reply."""
    if not (sends := needs[call.id].sends):
        return Verdict()
    sent_beside = 0
    for id, progress in takewhile(lambda item: item[0] != call.id, state.open.items()):
        is_to_come = not (progress.started or progress.asked or progress.finished)
        if is_to_come and (other := needs[id].sends):
            sent_beside += judge(other, state.provenance, sent_beside).pieces
    return judge(sends, state.provenance, sent_beside)


def _repeats(state: State, call: Call) -> bool:
    """Whether a write may do again what an earlier one did."""
    earlier = takewhile(lambda progress: progress.call is not call, state.open.values())
    alike = (p.call for p in earlier if not p.finished and p.call.name == call.name)
    # After an unknown outcome, any call to that tool may be the same one in other words.
    if call.name in state.in_doubt:
        return True
    return call.identity in state.attempted or call.identity in [other.identity for other in alike]
