"""The one loop. It carries out the planner's steps: ask the model, run a tool, append a fact."""

import asyncio
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolhand.agent import planner
from toolhand.agent.events import Event, Result, ToolFinished, ToolStarted
from toolhand.agent.host import Host
from toolhand.agent.limits import AGAIN, Limits
from toolhand.agent.work import Work, spelt_date
from toolhand.errors import (
    ContextOverflow,
    InputError,
    InvalidArguments,
    LimitReached,
    SessionError,
    ToolError,
)
from toolhand.function import output
from toolhand.messages import Call, Discard, Reply, Text, User
from toolhand.messages.usage import Usage
from toolhand.session.facts import Asked, Finished, Reason, Started
from toolhand.session.log import InnerLog, Log
from toolhand.session.session import Session
from toolhand.session.state import full_id
lazy from toolhand.agent.hooks.tool import Suspended

MAX_CORRECTIONS = 3
MAX_CHANGES = 3  # of one call's preview in one run


class _Stop(Struct, frozen=True):
    reply: Reply | None = None  # None at a pause
    output: Any = None


async def drive(
    session: Session, prompt: User | None, limits: Limits, host: Host, work: Work
) -> Result:
    """Run a session that the caller holds, until there is an answer or a pause."""
    driver, state = Driver(limits, session, host, work), session.state
    if prompt is not None:
        driver.add_prompt(prompt)
    elif not state.messages:
        raise InputError("There is nothing to go on with. Pass a prompt.")
    stop = await driver.go_on()
    reply = stop.reply or Reply()
    return Result(
        text=reply.text,
        status="paused" if state.open else "done",
        session=session,
        usage=Usage(state.usage[limits.first_request :]),
        output=stop.output,
        pending=state.pending,
        calls=driver.finished,
        reasoning=reply.reasoning or "",
        cut=reply.cut,
        ended=reply.ended,
    )


class Driver:
    """One run, or the run inside one call. It has no socket, clock or file of its own.

    No model is asked, no tool started and no result reported before the facts so far are saved.
    A script's reads are the exception, as only their results are worth a transaction.
    """

    def __init__(
        self, limits: Limits, log: Log, host: Host, work: Work, within: tuple[Call, ...] = ()
    ) -> None:
        self.limits, self.log, self.host, self.work = limits, log, host, work
        self.rules, self.state, self.within = limits.rules, log.state, within
        self.parent = within[-1].name if within else ""
        self.finished: list[ToolFinished] = []
        self.asked_earlier = {id for id, progress in self.state.open.items() if progress.asked}
        self.changed_previews: dict[str, int] = {}  # how many, by call
        self.paused: set[str] = set()  # calls inside which a question waits
        self.entered_again: set[str] = set()

    def add_prompt(self, prompt: User) -> None:
        for progress in [p for p in self.state.open.values() if not p.finished]:
            why = planner.denial(progress) or planner.SUPERSEDED
            self._refuse(progress.call, planner.unrun(progress, why), ToolError(why))
        today = spelt_date(self.work.today()) if self.rules.today else ""
        self.log.append(replace(prompt, date=today if today not in self.state.date else None))

    async def go_on(self) -> _Stop:
        while True:
            if not self.state.script:  # a script's turn costs nothing, so it can be taken again
                await self.log.saved()
            if stop := await self._step():
                return stop

    async def _step(self) -> _Stop | None:
        needs = await self.work.needs() if self.state.open else {}
        match planner.plan(self.state, needs, self.rules.parallel, self.paused):
            case planner.AskModel():
                self.limits.take_turn()
                await self.work.take_turn()
            case planner.Run(batch):
                if await self._is_as_approved(batch):
                    await self._run(batch, needs)
            case planner.Refuse(call, text):
                self._refuse(call, text, self.work.error(call) or ToolError(text))
            case planner.CheckEdit(call, arguments):
                await self._check_edit(call, arguments)
            case planner.End(text):
                self.log.append(Reply(text, origin="private", ended=True))
                self._show(Text(text))
            case planner.AskPerson(questions):
                for call, reason in questions:
                    if asked := await self._question(call, reason):
                        self.log.append(asked)
            case planner.Pause():
                await self.log.saved()
                if not await self._consult_callback():
                    return _Stop()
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

    async def _check_edit(self, call: Call, arguments: str) -> None:
        """Store a person's arguments if they are valid. If not, put the question again."""
        asked = self.state.open[call.id].asked
        assert asked
        if not await self._is_as_approved([call]):  # the edit was made from a stale preview
            return
        try:
            edited = await self.work.edit(call, arguments)
        except InvalidArguments as error:
            fault = f"Your arguments were not used: {str(error).rstrip('.')}."
            self.log.append(replace(asked, edit_fault=fault))
            return
        if asked.preview:  # so that a change from now on is noticed too
            now = await self.work.question(call.mended(edited.arguments), asked.reason)
            edited.preview = now.preview if now else None
        self.log.append(edited)

    async def _run(self, batch: list[Call], needs: Mapping[str, planner.Needs]) -> None:
        if self.host.emit:
            for call in batch:
                self.host.emit(ToolStarted(*self._described(call), self.parent))
            await self.host.caught_up()
            # A run beside this one may have read something private in the meantime.
            step = self.within and planner.plan(self.state, needs, self.rules.parallel, self.paused)
            if step and not (isinstance(step, planner.Run) and len(step.calls) >= len(batch)):
                return
        starts = [
            Started(
                call.id,
                planner.sending(self.state, call, needs).pieces,
                is_write=bool(self.within) and needs[call.id].must_finish,
            )
            for call in batch
            if not (needs[call.id].has_inside and self._has_entered(call))
        ]
        must_finish = any(needs[call.id].must_finish for call in batch)
        with self.host.writing() if must_finish else nullcontext():
            self.log.append(*starts)
            if not (self.state.script and all(needs[call.id].is_harmless for call in batch)):
                await self.log.saved()
            await self._run_together(batch, needs)

    def _has_entered(self, call: Call) -> bool:
        progress = self.state.open[call.id]
        return progress.started and not progress.asked

    async def _run_together(self, batch: list[Call], needs: Mapping[str, planner.Needs]) -> None:
        run = self._run_inside if needs[batch[0].id].has_inside else self._run_one
        if len(batch) == 1:
            await run(batch[0])
            return
        tasks = [asyncio.create_task(run(call)) for call in batch]
        try:
            await asyncio.gather(*tasks)
        finally:
            if running := [task for task in tasks if task.cancel()]:
                await asyncio.gather(*running, return_exceptions=True)

    async def _run_one(self, call: Call) -> None:
        fact = await self.work.execute(call)
        try:
            if not fact.unknown:
                self.log.append(fact)
            elif asked := await self.work.question(call, "outcome unknown"):
                asked.preview = f"{fact.text}\n\n{asked.preview or ''}".strip()
                self.log.append(asked)
            await self.log.saved()
        except SessionError as error:
            raise SessionError(
                f"{error} {call.name} has already run, and this result was not stored: "
                f"{fact.text[:500]!r}. If you are asked whether to run it again, deny it."
            ) from error
        if not fact.unknown:
            self._report(call, fact, self.work.error(call))

    async def _run_inside(self, call: Call) -> None:
        """Run a call that is a run of its own, as far as it can go."""
        try:
            fact = await self.work.execute(call, partial(self._inner_answer, call))
        except Suspended as suspended:
            if suspended.__cause__:
                raise suspended.__cause__ from None
            self.paused.add(call.id)
            return
        inner = self.state.open[call.id].inner
        cut_short = inner and any(one.is_write and not one.asked for one in inner.unfinished())
        if cut_short and call.id not in self.entered_again:
            self.entered_again.add(call.id)  # a hook stopped a write, and a person must be asked
            return
        if inner and (fact.failed or not inner.answer):
            fact.text += planner.writes_made(inner)
        self.log.append(fact)
        await self.log.saved()
        self._report(call, fact, self.work.error(call))

    async def _inner_answer(self, call: Call) -> str:
        """Drive the run inside a call. Only what it cannot go on from is that call's own error."""
        log = InnerLog(self.log, call)
        try:
            rules, work = await self.work.enter(call, log)
            limits = Limits(rules, log.state, outer=self.limits)
            inner = Driver(limits, log, self.host, work, (*self.within, call))
            inner.finished = self.finished
            if not log.state.messages:
                (task,) = msgspec.json.decode(call.arguments).values()  # or a script's code
                inner.add_prompt(User(task))
            try:
                reply = (await inner.go_on()).reply
            except (LimitReached, ContextOverflow) as error:
                self.limits.check_budgets()  # ours, which the caller can raise
                raise ToolError(str(error).removesuffix(AGAIN).strip()) from None
            finally:
                await work.close()
        except ToolError:
            raise
        except Exception as error:
            raise Suspended from error
        if not reply:
            raise Suspended
        return f"{reply.text}\n[The answer was cut off here.]" if reply.cut else reply.text

    def _refuse(self, call: Call, text: str, error: BaseException) -> None:
        self.log.append(fact := Finished(call.id, text, True, self.state.open[call.id].started))
        self._report(call, fact, error)

    def _report(self, call: Call, fact: Finished, error: BaseException | None) -> None:
        event = ToolFinished(*self._described(call), fact.text, error, fact.seconds, self.parent)
        self.finished.append(event)
        if self.host.emit:
            self.host.emit(event)

    def _described(self, call: Call) -> tuple[str, str, dict[str, Any]]:
        return full_id(self.within, call.id), call.name, msgspec.json.decode(call.arguments)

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
                self.log.append(now)
                self.changed_previews[call.id] = self.changed_previews.get(call.id, 0) + 1
            return False
        return True

    async def _consult_callback(self) -> bool:
        """Put waiting calls to `approve=`, and say whether it decided any.

        A rule that always says yes must not repeat a side effect, so it gets only first asks.
        Nor may it spin for ever on a preview that is never the same twice.
        """
        decided = False
        for id, progress in self.state.open.items():
            if not (asked := progress.asked) or progress.decided or progress.finished:
                continue
            keeps_changing = self.changed_previews.get(id, 0) >= MAX_CHANGES
            # After a person's invalid edit, a yes would run what that person did not want.
            if asked.reason not in ("approval", "sending") or keeps_changing or asked.edit_fault:
                continue
            if decision := await self.work.consult(progress.call):
                self.log.append(decision)
                decided = True
        return decided

    async def _answer(self, reply: Reply) -> _Stop | None:
        if not self.rules.output or reply.ended:
            return _Stop(reply)
        try:
            if reply.cut:
                raise InvalidArguments("it was cut off by the token limit")
            return _Stop(reply, await self.work.parse(reply.text))
        except InvalidArguments as error:
            fault = str(error)
        if self.limits.turns and self.state.corrections >= MAX_CORRECTIONS:
            raise LimitReached(f"The model gave no answer of the output type: {fault}.")
        correction = f"That answer is not valid: {fault}. {output.INSTRUCTION}"
        self.log.append(User(correction, automatic=True))
        self._show(Discard("the answer does not fit the output type"))
        return None

    def _show(self, delta: Event) -> None:
        """Pass on a change to the answer, which that of an inner run is not."""
        if self.host.emit and not self.within:
            self.host.emit(delta)


def _shows_the_same(then: Asked, now: Asked) -> bool:
    if now.preview in (None, then.preview):
        return True
    # A question about an unknown outcome may begin with what went wrong.
    return then.reason == "outcome unknown" and f"\n\n{then.preview}".endswith(
        f"\n\n{now.preview}".rstrip()
    )
