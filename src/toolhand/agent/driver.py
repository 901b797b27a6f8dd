"""The one loop. It carries out the planner's steps: ask the model, run a tool, append a fact."""

import asyncio
import inspect
import time
from datetime import date
from functools import lru_cache, partial
from typing import Any

import msgspec

from toolhand import tracing
from toolhand.agent import calls, context, planner
from toolhand.agent.events import Event, Result, ToolFinished, ToolStarted
from toolhand.agent.hosts import Host
from toolhand.agent.limits import Limits
from toolhand.agent.setup import Setup
from toolhand.agent.turns import Turns
from toolhand.errors import InvalidArguments, LimitReached, OutcomeUnknown, ToolError, UsageError
from toolhand.function import output
from toolhand.function.results import clean
from toolhand.model.deltas import Discard
from toolhand.model.messages import Call, Reply, User
from toolhand.model.usage import Usage
from toolhand.pool import in_thread
from toolhand.session.facts import Asked, Decided, Finished, Reason, Started
from toolhand.session.session import Session

MAX_CORRECTIONS = 3


@lru_cache(1)
def spelt_date(day: date) -> str:
    return f"{day:%A, %Y-%m-%d}"


class Driver:
    """One run, on a session that the caller holds."""

    def __init__(self, setup: Setup, session: Session, host: Host) -> None:
        self.setup, self.session, self.state, self.host = setup, session, session.state, host
        self.turns, self.limits = Turns(setup, session), Limits(setup, self.state)
        self.vetted: dict[str, calls.Vetted] = {}
        self.finished: list[ToolFinished] = []
        self.first_request = len(self.state.usage)
        self.asked_earlier = {id: p.asked for id, p in self.state.open.items() if p.asked}

    async def drive(self, prompt: str | None) -> Result:
        if prompt is not None:
            self._hear(prompt)
        elif not self.state.transcript.messages:
            raise UsageError("There is nothing to go on with. Pass a prompt.")
        while not (result := await self._step()):
            pass
        return result

    def _hear(self, prompt: str) -> None:
        for progress in [p for p in self.state.open.values() if not p.finished]:
            why = planner.denial(progress) or "The user sent a new message instead."
            self._refuse(progress.call, planner.unrun(progress, why), ToolError(why))
        today = spelt_date(date.today()) if self.setup.today else ""
        self.session.append(User(clean(prompt), today if today not in self.state.date else None))

    async def _step(self) -> Result | None:
        self.turns.update_offer()
        for id in self.state.open.keys() - self.vetted.keys():
            self.vetted[id] = calls.vet(self.state.open[id].call, self.turns.tools)
        needs = {id: self.vetted[id].needs for id in self.state.open}
        match planner.plan(self.state, needs, self.setup.parallel):
            case planner.AskModel():
                self.limits.take_turn()
                self.vetted = await self.turns.take(self.host.emit)
            case planner.Run(batch):
                if await self._is_as_approved(batch):
                    await self._run(batch)
            case planner.Refuse(call, text):
                self._refuse(call, text, self.vetted[call.id].error or ToolError(text))
            case planner.AskPerson(questions):
                for call, reason in questions:
                    if asked := await self._question(call, reason):
                        self.session.append(asked)
            case planner.Pause():
                if not await self._consult_callback():
                    return self._result(Reply())
            case planner.Answer(reply):
                return self._answer(reply)
        return None

    async def _run(self, batch: list[Call]) -> None:
        if self.host.emit:
            for call in batch:
                self._emit(ToolStarted(call.id, call.name, msgspec.json.decode(call.arguments)))
            await self.host.caught_up()
        self.session.append(*(Started(call.id) for call in batch))
        if len(batch) == 1:
            await self._run_one(batch[0])
            return
        tasks = [asyncio.create_task(self._run_one(call)) for call in batch]
        try:
            await asyncio.gather(*tasks)
        finally:
            if running := [task for task in tasks if task.cancel()]:
                await asyncio.wait(running)

    async def _run_one(self, call: Call) -> None:
        checked, began = self.vetted[call.id].checked, time.perf_counter()
        assert checked
        with tracing.span("execute_tool", call=call, tool=checked.tool) as traced:
            text, error = await calls.execute(checked, self.host, self.setup.parallel)
            traced.update(result=text, error=error)
        if not isinstance(error, OutcomeUnknown):
            self._finish(call, Finished(call.id, text, seconds=time.perf_counter() - began), error)
        elif asked := await self._question(call, "outcome unknown"):
            asked.preview = f"{text}\n\n{asked.preview or ''}".strip()
            self.session.append(asked)

    def _refuse(self, call: Call, text: str, error: BaseException) -> None:
        self._finish(call, Finished(call.id, text, unknown=self.state.open[call.id].started), error)

    def _finish(self, call: Call, fact: Finished, error: BaseException | None) -> None:
        size = context.result_size(self.setup.model, fact.text, len(self.state.open))
        fact.failed, fact.shown = error is not None, size if len(fact.text) > size else None
        self.session.append(fact)
        arguments = msgspec.json.decode(call.arguments)
        event = ToolFinished(call.id, call.name, arguments, fact.text, error, fact.seconds)
        self.finished.append(event)
        self._emit(event)

    async def _question(self, call: Call, reason: Reason) -> Asked | None:
        """A call that cannot be previewed is refused, and nobody is asked."""
        checked = self.vetted[call.id].checked
        try:
            if checked and checked.tool.preview:
                run = in_thread if self.setup.parallel else self.host.on_callers_thread
                return Asked(call.id, reason, clean(await run(checked.preview)))
        except Exception as error:
            if reason != "outcome unknown":
                self.vetted[call.id] = calls.refused(call, error)
                return None
        return Asked(call.id, reason)

    async def _is_as_approved(self, batch: list[Call]) -> bool:
        """A file may have changed since its diff was approved. Then the question is put again."""
        for call in batch:
            then = self.asked_earlier.pop(call.id, None)
            if then and then.preview and then.reason != "outcome unknown":
                now = await self._question(call, then.reason)
                if not now or now.preview not in (None, then.preview):
                    self.session.append(*filter(None, [now]))
                    return False
        return True

    async def _consult_callback(self) -> bool:
        """A rule that always says yes must not repeat a side effect, so it gets only first asks."""
        if not (approve := self.setup.approve):
            return False
        is_async, decided = inspect.iscoroutinefunction(approve), False
        for pending in self.state.pending:
            if pending.reason != "approval":
                continue
            await self.host.caught_up()
            ask = partial(approve, pending)
            answer: Any = ask() if is_async else await self.host.on_callers_thread(ask)
            answer = await answer if inspect.isawaitable(answer) else answer
            if answer is not None:
                why = answer if isinstance(answer, str) else ""
                self.session.append(Decided(pending.id, bool(answer) and not why, clean(why)))
                decided = True
        return decided

    def _answer(self, reply: Reply) -> Result | None:
        if not self.setup.output:
            return self._result(reply)
        try:
            if reply.cut:
                raise InvalidArguments("it was cut off by the token limit")
            return self._result(reply, self.setup.output.parse(reply.text))
        except InvalidArguments as error:
            fault = str(error)
        if self.limits.turns and self.state.corrections >= MAX_CORRECTIONS:
            raise LimitReached(f"The model gave no answer of the output type: {fault}.")
        correction = f"That answer is not valid: {fault}. {output.INSTRUCTION}"
        self.session.append(User(correction, automatic=True))
        self._emit(Discard("the answer does not fit the output type"))
        return None

    def _result(self, reply: Reply, value: Any = None) -> Result:
        return Result(
            reply.text,
            "paused" if self.state.open else "done",
            self.session,
            Usage(self.state.usage[self.first_request :]),
            value,
            self.state.pending,
            self.finished,
            reply.reasoning or "",
            reply.cut,
        )

    def _emit(self, event: Event) -> None:
        if self.host.emit:
            self.host.emit(event)
