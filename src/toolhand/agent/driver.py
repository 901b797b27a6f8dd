"""The one loop. It carries out the planner's steps: ask the model, run a tool, append a fact."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import msgspec
from msgspec.structs import replace

from toolhand.agent import planner
from toolhand.agent.events import Event, Result, ToolFinished, ToolStarted
from toolhand.agent.host import Host
from toolhand.agent.limits import Limits
from toolhand.agent.work import Work, spelt_date
from toolhand.errors import InvalidArguments, LimitReached, SessionError, ToolError, UsageError
from toolhand.function import output
from toolhand.messages import Call, Discard, Reply, User
from toolhand.messages.usage import Usage
from toolhand.session.facts import Asked, Finished, Reason, Started
from toolhand.session.session import Session

MAX_CORRECTIONS = 3
MAX_CHANGES = 3  # of one call's preview in one run


class Driver:
    """One run, on a session that the caller holds. It has no socket, clock or file of its own."""

    def __init__(self, limits: Limits, session: Session, host: Host, work: Work) -> None:
        self.limits, self.session, self.host, self.work = limits, session, host, work
        self.rules, self.state = limits.rules, session.state
        self.finished: list[ToolFinished] = []
        self.asked_earlier = {id for id, progress in self.state.open.items() if progress.asked}
        self.changed_previews: Counter[str] = Counter()  # by call

    async def drive(self, prompt: User | None) -> Result:
        if prompt is not None:
            self._add_prompt(prompt)
        elif not self.state.messages:
            raise UsageError("There is nothing to go on with. Pass a prompt.")
        while not (result := await self._step()):
            pass
        return result

    def _add_prompt(self, prompt: User) -> None:
        for progress in [p for p in self.state.open.values() if not p.finished]:
            why = planner.denial(progress) or "The user sent a new message instead."
            self._refuse(progress.call, planner.unrun(progress, why), ToolError(why))
        today = spelt_date(self.work.today()) if self.rules.today else ""
        self.session.append(replace(prompt, date=today if today not in self.state.date else None))

    async def _step(self) -> Result | None:
        needs = await self.work.needs() if self.state.open else {}
        match planner.plan(self.state, needs, self.rules.parallel):
            case planner.AskModel():
                self.limits.take_turn()
                await self.work.take_turn()
            case planner.Run(batch):
                if await self._is_as_approved(batch):
                    await self._run(batch, needs)
            case planner.Refuse(call, text):
                self._refuse(call, text, self.work.error(call) or ToolError(text))
            case planner.AskPerson(questions):
                for call, reason in questions:
                    if asked := await self._question(call, reason):
                        self.session.append(asked)
            case planner.Pause():
                if not await self._consult_callback():
                    return self._result(Reply())
            case planner.Answer(reply):
                return await self._answer(reply)
        return None

    async def _question(self, call: Call, reason: Reason) -> Asked | None:
        if asked := await self.work.question(call, reason):
            needs = await self.work.needs()
            asked.why = planner.sending(self.state, call, needs).why
            asked.scope = list(needs[call.id].scope)
            asked.is_protected = needs[call.id].is_protected
        return asked

    async def _run(self, batch: list[Call], needs: Mapping[str, planner.Needs]) -> None:
        if self.host.emit:
            for call in batch:
                self._emit(ToolStarted(call.id, call.name, msgspec.json.decode(call.arguments)))
            await self.host.caught_up()
        starts = [
            Started(call.id, planner.sending(self.state, call, needs).pieces) for call in batch
        ]
        must_finish = any(needs[call.id].must_finish for call in batch)
        with self.host.writing() if must_finish else nullcontext():
            self.session.append(*starts)
            await self._run_together(batch)

    async def _run_together(self, batch: list[Call]) -> None:
        if len(batch) == 1:
            await self._run_one(batch[0])
            return
        tasks = [asyncio.create_task(self._run_one(call)) for call in batch]
        try:
            await asyncio.gather(*tasks)
        finally:
            if running := [task for task in tasks if task.cancel()]:
                await asyncio.gather(*running, return_exceptions=True)

    async def _run_one(self, call: Call) -> None:
        fact = await self.work.execute(call)
        try:
            if not fact.unknown:
                self._finish(call, fact, self.work.error(call))
            elif asked := await self.work.question(call, "outcome unknown"):
                asked.preview = f"{fact.text}\n\n{asked.preview or ''}".strip()
                self.session.append(asked)
        except SessionError as error:
            raise SessionError(
                f"{error} {call.name} has already run, and this result was not stored: "
                f"{fact.text[:500]!r}. If you are asked whether to run it again, deny it."
            ) from error

    def _refuse(self, call: Call, text: str, error: BaseException) -> None:
        self._finish(call, Finished(call.id, text, True, self.state.open[call.id].started), error)

    def _finish(self, call: Call, fact: Finished, error: BaseException | None) -> None:
        self.session.append(fact)
        arguments = msgspec.json.decode(call.arguments)
        event = ToolFinished(call.id, call.name, arguments, fact.text, error, fact.seconds)
        self.finished.append(event)
        self._emit(event)

    async def _is_as_approved(self, batch: list[Call]) -> bool:
        """Whether each preview still holds. If a file has changed, the question is put again."""
        for call in batch:
            then = self.state.open[call.id].asked
            if not (then and then.preview):
                continue
            is_resumed = call.id in self.asked_earlier and then.reason != "outcome unknown"
            self.asked_earlier.discard(call.id)
            if not (is_resumed or self.work.follows("check every preview again")):
                continue
            now = await self._question(call, then.reason)
            if now and _shows_the_same(then, now):
                continue
            if now:
                self.session.append(now)
                self.changed_previews[call.id] += 1
            return False
        return True

    async def _consult_callback(self) -> bool:
        """Put waiting calls to `approve=`, and say whether it decided any.

        A rule that always says yes must not repeat a side effect, so it gets only first asks.
        Nor may it spin for ever on a preview that is never the same twice.
        """
        decided = False
        for pending in self.state.pending:
            keeps_changing = self.changed_previews[pending.call_id] >= MAX_CHANGES
            if pending.reason not in ("approval", "sending") or keeps_changing:
                continue
            if decision := await self.work.consult(pending):
                self.session.append(decision)
                decided = True
        return decided

    async def _answer(self, reply: Reply) -> Result | None:
        if not self.rules.output:
            return self._result(reply)
        try:
            if reply.cut:
                raise InvalidArguments("it was cut off by the token limit")
            return self._result(reply, await self.work.parse(reply.text))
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
            text=reply.text,
            status="paused" if self.state.open else "done",
            session=self.session,
            usage=Usage(self.state.usage[self.limits.first_request :]),
            output=value,
            pending=self.state.pending,
            calls=self.finished,
            reasoning=reply.reasoning or "",
            cut=reply.cut,
        )

    def _emit(self, event: Event) -> None:
        if self.host.emit:
            self.host.emit(event)


def _shows_the_same(then: Asked, now: Asked) -> bool:
    if now.preview in (None, then.preview):
        return True
    # A question about an unknown outcome may begin with what went wrong.
    return then.reason == "outcome unknown" and f"\n\n{then.preview}".endswith(
        f"\n\n{now.preview}".rstrip()
    )
