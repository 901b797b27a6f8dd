"""The driver's work as a workflow sees it: each piece is an activity on some worker."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, CancelledError

from toolhand.agent.execution import Inside
from toolhand.agent.planner import Needs
from toolhand.agent.settings import Rules
from toolhand.errors import ToolError, ToolhandError
from toolhand.integrations.temporal.payloads import MAX_PAYLOAD, ActivityInput, Done, Fault, size
from toolhand.messages import Call
from toolhand.session import view
from toolhand.session.facts import Asked, Decided, Edited, Fact, Finished, Reason
from toolhand.session.log import Log
from toolhand.session.provenance import Provenance
from toolhand.session.state import Progress, State

_SILENCE = timedelta(seconds=15)  # after which a worker counts as dead
_LONGEST = timedelta(days=1)  # models and tools have their own time limits
_AGAIN = RetryPolicy(maximum_attempts=10, maximum_interval=timedelta(seconds=10))
_MAX_ANSWERS = 2**20  # bytes, compressed. They go to a worker for each of a script's turns.
_ONCE = RetryPolicy(maximum_attempts=1)


class HistoryIsLong(Exception):
    """The workflow should move to a new history. It is raised only between rounds."""


class RemoteWork:
    def __init__(
        self, log: Log, day: date, within: tuple[Call, ...] = (), is_alone: bool = True
    ) -> None:
        self._log, self._state, self._day, self._within = log, log.state, day, within
        self._is_alone = is_alone  # nothing runs beside it, so it may move to a new history
        self._needs: dict[str, Needs] = {}

    def today(self) -> date:
        return self._day

    def follows(self, rule: str) -> bool:
        return workflow.patched(rule)

    async def take_turn(self) -> None:
        if self._state.script and size(self._state.answers) > _MAX_ANSWERS:
            raise ToolError("On Temporal, a script's calls can give 1 MB in all. Ask for less.")
        if self._needs and self._is_alone and workflow.info().is_continue_as_new_suggested():
            raise HistoryIsLong
        sent = replace(self._state.snapshot(), provenance=Provenance())  # only the planner needs it
        done = await self._attempt("ask_model", ActivityInput(sent))
        self._log.append(*done.facts)
        self._needs = _checked(done).needs

    async def needs(self) -> Mapping[str, Needs]:
        if self._state.open.keys() - self._needs.keys():
            self._needs = _checked(
                await self._attempt("vet", ActivityInput(self._only_calls()))
            ).needs
        return self._needs

    def error(self, call: Call) -> None:
        """Give nothing, since exceptions stay on the workers."""

    async def execute(self, call: Call, inside: Inside | None = None) -> Finished:
        needs = self._needs[call.id]
        is_read = needs.effect == "read"
        step = ActivityInput(self._only_calls(call), call, needs)
        if inside:
            return await self._around(step, inside)
        if is_read and needs.sends and needs.sends.recipients:  # it may ask what the user typed
            step.snapshot.provenance.words = self._state.provenance.words
        done = await self._attempt("run_tool", step, _AGAIN if is_read else _ONCE)
        if done.fault:
            return Finished(call.id, f"Error: {done.fault.message}", True, unknown=not is_read)
        return self._result(done)

    async def _around(self, step: ActivityInput, inside: Inside) -> Finished:
        """Drive the run inside a call. Hooks are on the workers, so they run before and after."""
        if (done := _checked(await self._attempt("around", step))).facts:
            return self._result(done)
        try:
            step.text = await inside()
        except ToolError as error:
            step.text, step.has_failed = str(error), True
        return self._result(_checked(await self._attempt("around", step)))

    def _result(self, done: Done) -> Finished:
        *earlier, result = done.facts
        assert isinstance(result, Finished)
        self._log.append(*earlier)
        return result

    async def enter(self, call: Call, log: Log) -> tuple[Rules, RemoteWork]:
        step = ActivityInput(self._only_calls(call), call)
        rules = _checked(await self._attempt("enter", step)).rules
        assert rules
        is_alone = self._is_alone and self._needs[call.id].effect == "write"
        return rules, RemoteWork(log, self._day, (*self._within, call), is_alone)

    async def close(self) -> None:
        """Do nothing, since a worker keeps nothing between activities."""

    async def edit(self, call: Call, arguments: str) -> Edited:
        step = ActivityInput(self._only_calls(call), call, text=arguments)
        done = _checked(await self._attempt("edit", step))
        self._needs |= done.needs
        return _only(done, Edited)

    async def question(self, call: Call, reason: Reason) -> Asked | None:
        done = await self._attempt(
            "preview", ActivityInput(self._only_calls(call), call, reason=reason)
        )
        if done.fault and reason == "outcome unknown":
            return Asked(call.id, reason)
        if done.fault:
            done.needs = {call.id: Needs(refusal=f"Error: Not run. {done.fault.message}")}
        self._needs |= done.needs
        return _only(done, Asked) if done.facts else None

    async def consult(self, call: Call) -> Decided | None:
        done = _checked(await self._attempt("consult", ActivityInput(self._only_calls(call), call)))
        return _only(done, Decided) if done.facts else None

    async def parse(self, text: str) -> Any:
        snapshot = State(self._state.messages[-1:], is_answered=True)
        snapshot.is_untrusted = self._state.is_untrusted
        return _checked(await self._attempt("parse", ActivityInput(snapshot))).value

    async def _attempt(self, name: str, step: ActivityInput, retries: RetryPolicy = _AGAIN) -> Done:
        step.within = list(self._within)
        return await _attempt(name, step, retries)

    def _only_calls(self, call: Call | None = None) -> State:
        """A state with no conversation. Beside one call, the others are only counted."""
        state = self._state
        snapshot = State(has_cut_results=state.has_cut_results, is_untrusted=state.is_untrusted)
        snapshot.script = state.script
        for id, progress in state.open.items():
            is_wanted = call is None or id == call.id
            whole = Progress(progress.call, progress.asked, question_id=progress.question_id)
            snapshot.open[id] = whole if is_wanted else Progress(Call(id, ""))
        if call and call.name == view.READ_RESULT:
            id = str(msgspec.json.decode(call.arguments).get("id"))
            snapshot.results = {id: state.results[id]} if id in state.results else {}
        return snapshot


async def _attempt(name: str, step: ActivityInput, retries: RetryPolicy) -> Done:
    if size(step) > MAX_PAYLOAD:
        raise ToolhandError(
            "The conversation is over Temporal's limit of 2 MB, compressed. "
            "Leave compact=True, or begin a new session."
        )
    try:
        done: Done = await workflow.execute_activity(
            name,
            step,
            result_type=Done,
            start_to_close_timeout=_LONGEST,
            heartbeat_timeout=_SILENCE,
            retry_policy=retries,
            summary=step.call.name if step.call else None,
        )
    except ActivityError as error:
        if isinstance(error.cause, CancelledError):
            raise
        return Done(fault=Fault.of(ToolhandError(f"The worker stopped during {name}.")))
    return done


def _checked(done: Done) -> Done:
    if done.fault:
        raise done.fault.error()
    return done


def _only[F: Fact](done: Done, kind: type[F]) -> F:
    (fact,) = done.facts
    assert isinstance(fact, kind)
    return fact
