"""One session as a workflow. It stays open while a call waits, and ends with the answer.

Histories are replayed through this code, the driver and the planner. A change to the order of
their activities needs `workflow.patched`.
"""

from datetime import timedelta

from msgspec.structs import replace
from temporalio import workflow
from temporalio.exceptions import ApplicationError

from toolhand.agent.driver import drive
from toolhand.agent.host import Host
from toolhand.agent.limits import Limits
from toolhand.errors import SessionBusy, ToolhandError
from toolhand.integrations.temporal import payloads
from toolhand.integrations.temporal.payloads import Ended, Fault, Go, Outcome, Start
from toolhand.integrations.temporal.work import HistoryIsLong, RemoteWork
from toolhand.messages import results_in
from toolhand.messages.usage import Usage
from toolhand.session import decisions
from toolhand.session.facts import Decided
from toolhand.session.session import Session
from toolhand.session.state import State

PREFIX = "toolhand/"
_A_MINUTE = timedelta(minutes=1)
_CARRIED = 300_000  # bytes of whole results that a new history gets, latest first


@workflow.defn(name="toolhand")
class SessionWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        name = workflow.info().workflow_id.removeprefix(PREFIX)
        self._session = Session.from_state(start.snapshot or State(), name)
        self._outcome: Outcome | None = None  # None while a run is under way
        self._go, self._is_moving = start.go, False

    @workflow.run
    async def run(self, start: Start) -> Ended:
        turns, first_request = start.turns, 0
        while True:
            self._outcome = outcome = await self._drive(turns, first_request)
            if not self._session.state.pending:
                break
            turns, first_request = 0, len(self._session.state.usage)
            await workflow.wait_condition(lambda: self._outcome is None)
        await workflow.wait_condition(workflow.all_handlers_finished)
        ended = Ended(outcome, self._snapshot())
        if payloads.size(ended) > payloads.MAX_PAYLOAD:
            said = outcome.fault.message if outcome.fault else "The answer is over 2 MB."
            raise ApplicationError(said, non_retryable=True)
        return ended

    async def _drive(self, turns: int, first_request: int) -> Outcome:
        session, go = self._session, self._go
        settings = await workflow.execute_local_activity(
            "settings", result_type=payloads.WorkerRules, start_to_close_timeout=_A_MINUTE
        )
        outcome = Outcome(session.name)
        limits = Limits(settings, session.state, turns, first_request)
        try:
            session.decide(*map(self._as_meant, go.decisions))
            work = RemoteWork(session, settings.day)
            result = await drive(session, go.user(), limits, Host(), work)
            outcome.status, outcome.text, outcome.cut = result.status, result.text, result.cut
            outcome.output, outcome.pending = result.output, result.pending
            outcome.ended = result.ended
        except HistoryIsLong:
            await self._move_on(max(limits.turns - 1, 0), first_request)
        except ToolhandError as error:
            outcome.fault = Fault.of(error)
        outcome.spent = Usage(session.state.usage[first_request:]).merged()
        if session.state.is_untrusted:
            outcome.calls = [one._replace(text="") for one in results_in(session.state.messages)]
        return outcome

    def _as_meant(self, decision: Decided) -> Decided:
        """The decision, as a history of format 1 means it: a call's id names its open question."""
        progress = self._session.state.open.get(decision.id)
        if not progress or not progress.asked or progress.question_id == decision.id:
            return decision
        # Each question has its own mark, since a workflow keeps the first answer for any mark.
        if workflow.patched(f"question {progress.question_id}"):
            return decision
        return replace(decision, id=progress.question_id)

    async def _move_on(self, turns: int, first_request: int) -> None:
        snapshot = self._snapshot()
        snapshot.usage = Usage(self._session.state.usage[first_request:]).merged()
        if payloads.size(snapshot) > payloads.MAX_PAYLOAD:
            raise ApplicationError("The conversation is over 2 MB.", non_retryable=True)
        self._is_moving = True
        await workflow.wait_condition(workflow.all_handlers_finished)
        workflow.continue_as_new(Start(Go(), snapshot, turns))

    def _snapshot(self) -> State:
        state, kept, room = self._session.state, [], _CARRIED
        for id in reversed(state.results):
            if (room := room - len(state.results[id].encode())) < 0:
                break
            kept.append(id)
        return state.snapshot(kept[::-1])

    @workflow.update
    async def go(self, go: Go) -> Outcome | None:
        """Go on, and wait for the outcome. None means: ask again, in the new history."""
        if self._outcome and self._session.state.pending:
            self._go, self._outcome = go, None
        return await self._settled()

    @go.validator
    def _check(self, go: Go) -> None:
        try:
            if (go.prompt or go.decisions) and not (self._outcome and self._session.state.pending):
                raise SessionBusy(self._session.name)
            decisions.check(self._session.state, go.decisions)
        except ToolhandError as error:
            raise ApplicationError(str(error), type=Fault.of(error).kind) from None

    @workflow.update
    async def wait(self) -> Outcome | None:
        return await self._settled()

    async def _settled(self) -> Outcome | None:
        await workflow.wait_condition(lambda: self._is_moving or self._outcome is not None)
        return self._outcome
