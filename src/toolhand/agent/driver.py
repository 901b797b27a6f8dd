"""The one loop. It carries out the planner's steps: ask the model, run a tool, append a fact."""

import asyncio
import inspect
import time
import warnings
from datetime import date
from functools import partial
from typing import Any

import msgspec

from toolhand.agent import calls, context, planner
from toolhand.agent.events import Event, Result, ToolFinished, ToolStarted
from toolhand.agent.hosts import Host
from toolhand.agent.setup import Setup
from toolhand.errors import (
    ContextOverflow,
    InvalidArguments,
    LimitReached,
    OutcomeUnknown,
    ToolError,
    ToolhandError,
    UsageError,
)
from toolhand.function import output
from toolhand.function.results import clean
from toolhand.model.deltas import Discard
from toolhand.model.messages import MAX_CALLS, Call, Reply, Results, User
from toolhand.model.names import give_unique_ids
from toolhand.model.request import Offer, Request
from toolhand.model.usage import Usage
from toolhand.pool import in_thread
from toolhand.session.facts import Asked, Decided, Finished, Reason, Started
from toolhand.session.session import Session
from toolhand.session.state import identity

MAX_STALE_ROUNDS = 3
MAX_CORRECTIONS = 3


class Driver:
    """One run, on one session."""

    def __init__(self, setup: Setup, session: Session, host: Host) -> None:
        self.setup, self.session, self.state, self.host = setup, session, session.state, host
        self.tools, self.offer = setup.tools, setup.offer
        self.vetted: dict[str, calls.Vetted] = {}
        self.finished: list[ToolFinished] = []
        self.turns = self.first_request = self.counted = self.tokens = 0
        self.cost = 0.0

    async def drive(self, prompt: str | None) -> Result:
        try:
            with self.session.held():
                self.first_request = self.counted = len(self.state.usage)
                self._begin(prompt)
                while not (result := await self._step()):
                    pass
                return result
        except ToolhandError as error:
            error.session = self.session
            raise

    def _begin(self, prompt: str | None) -> None:
        if prompt is None:
            if not self.state.transcript.messages:
                raise UsageError("There is nothing to go on with. Pass a prompt.")
            return
        for progress in [p for p in self.state.open.values() if not p.finished]:
            denied = progress.decided and not progress.decided.approved
            why = planner.denial(progress) if denied else "The user sent a new message instead."
            self._finish(progress.call, planner.unrun(progress, why), ToolError(why))
        today = f"{date.today():%A, %Y-%m-%d}" if self.setup.today else ""
        self.session.append(User(clean(prompt), today if today not in self.state.date else None))

    async def _step(self) -> Result | None:
        self._offer_pager()
        for id, progress in self.state.open.items():
            if id not in self.vetted:
                self.vetted[id] = calls.vet(progress.call, self.tools)
        needs = {id: self.vetted[id].needs for id in self.state.open}
        match planner.plan(self.state, needs, self.setup.parallel):
            case planner.AskModel():
                await self._ask_model()
            case planner.Run(batch):
                await self._run(batch)
            case planner.Refuse(call, text):
                self._finish(call, text, self.vetted[call.id].error or ToolError(text))
            case planner.AskPerson(questions):
                for call, reason in questions:
                    await self._ask_person(call, reason)
            case planner.Pause():
                if not await self._consult_callback():
                    return self._result(None)
            case planner.Answer(reply):
                return self._answer(reply)
        return None

    def _offer_pager(self) -> None:
        if self.state.has_cut_results and self.tools is self.setup.tools:
            pager = context.pager(self.state, self.setup.model)
            self.tools = {pager.name: pager, **self.tools}
            if self.tools[pager.name] is pager:
                self.offer = Offer([*self.offer.functions, pager.spec])

    async def _ask_model(self) -> None:
        self._check_limits()
        self.turns += 1
        model, request = self.setup.model, self._request()
        if context.is_full(model, request) and await self._compact(request):
            request = self._request()
        for attempt in range(4):
            try:
                reply = await model.reply(request, self.host.emit)
                break
            except ContextOverflow:
                if attempt == 3 or not await self._compact(request):
                    raise
                request = self._request()
        self._admit(reply, request.choice)
        self.session.append(reply)

    def _request(self) -> Request:
        state, setup = self.state, self.setup
        parts = [
            setup.instructions or state.instructions,
            output.INSTRUCTION if setup.output else "",
            f"Today is {state.first_date}." if state.first_date else "",
        ]
        # A forced choice that stayed on would never let the model answer.
        choice = "auto" if state.has_run_a_tool and setup.choice != "none" else setup.choice
        system = "\n\n".join(filter(None, parts))
        return Request(state.transcript, self.offer, system, choice, setup.settings)

    async def _compact(self, request: Request) -> bool:
        if fact := await context.compact(self.state, self.setup.model, request):
            self.session.append(fact)
            self._offer_pager()
        return fact is not None

    def _check_limits(self) -> None:
        setup, again = self.setup, "Run the session again to go on."
        if self.turns >= setup.max_turns:
            raise LimitReached(f"There was no answer within max_turns={setup.max_turns}. {again}")
        if self.turns and self.state.stale_rounds >= MAX_STALE_ROUNDS:
            last = self.finished[-1] if self.finished else None
            which = f" The last was {last.name}, which gave: {last.text[:200]}" if last else ""
            raise LimitReached(f"The model keeps repeating the same calls, and was stopped.{which}")
        for usage in self.state.usage[self.counted :]:
            self.tokens += usage.input_tokens + usage.output_tokens
            if setup.cost_budget is not None:
                if (cost := usage.cost) is None:
                    raise UsageError("cost_budget needs this model's price. Pass Model(price=…).")
                self.cost += cost
        self.counted = len(self.state.usage)
        if setup.token_budget is not None and self.tokens >= setup.token_budget:
            raise LimitReached(f"The run has used {self.tokens} tokens, its whole budget. {again}")
        if setup.cost_budget is not None and self.cost >= setup.cost_budget:
            raise LimitReached(f"The run has cost ${self.cost:.4f}, its whole budget. {again}")

    def _admit(self, reply: Reply, choice: str) -> None:
        """Settle a reply before it is stored, so that an approval binds what will really run."""
        give_unique_ids(reply.calls, self.state.ids)
        self.vetted = {}
        if choice not in ("auto", "none") and not reply.calls:
            warnings.warn(f"{reply.model} ignored tool_choice={choice!r}.", stacklevel=2)
        only = reply.calls[0] if len(reply.calls) == 1 else None
        if self.setup.output and only and only.name == output.NAME and not only.problem:
            reply.text, reply.calls = self.setup.output.parse_call(only.arguments), []
        for call in reply.calls:
            if call.problem:
                call.problem += ". Send the whole call again, as valid JSON"
            elif self.setup.output and call.name == output.NAME:
                call.problem = "give the final answer alone, after the other results"
            elif choice == "none":
                call.problem = "tools are switched off, so answer in text"
            elif choice not in ("auto", "required", call.name):
                call.problem = f"call {choice} first"
            vetted = self.vetted[call.id] = calls.vet(call, self.tools)
            if vetted.checked and vetted.checked.text != call.arguments:
                call.written, call.arguments = call.written or call.arguments, vetted.checked.text
            if (
                call.dialect
                and vetted.checked
                and vetted.needs.effect != "read"
                and self._echoes(call)
            ):
                call.problem = "this call was just made, and its result is above. Answer from it"
                del self.vetted[call.id]

    def _echoes(self, call: Call) -> bool:
        """Models that write calls as text often copy the last one instead of answering."""
        last = self.state.transcript.messages[-1]
        made = [c for c, _ in last.pairs] if isinstance(last, Results) else []
        mine = identity(call)
        return mine in map(identity, made) and mine in map(
            identity, self.state.attempted[-MAX_CALLS:]
        )

    async def _run(self, batch: list[Call]) -> None:
        if self.host.emit:
            for call in batch:
                self.host.emit(ToolStarted(call.id, call.name, msgspec.json.decode(call.arguments)))
            await self.host.caught_up()
        self.session.append(*(Started(call.id) for call in batch))
        if len(batch) == 1:
            return await self._run_one(batch[0])
        tasks = [asyncio.create_task(self._run_one(call)) for call in batch]
        try:
            await asyncio.gather(*tasks)
        finally:
            if running := [task for task in tasks if task.cancel()]:
                await asyncio.wait(running)
        return None

    async def _run_one(self, call: Call) -> None:
        checked, began = self.vetted[call.id].checked, time.perf_counter()
        assert checked
        text, error = await calls.execute(checked, self.host, self.setup.parallel)
        if isinstance(error, OutcomeUnknown):
            await self._ask_person(call, "outcome unknown", text)
        else:
            self._finish(call, text, error, time.perf_counter() - began)

    def _finish(
        self, call: Call, text: str, error: BaseException | None, seconds: float = 0
    ) -> None:
        size = context.result_size(self.setup.model, text, len(self.state.open))
        shown = size if len(text) > size else None
        self.session.append(Finished(call.id, text, error is not None, seconds, shown))
        arguments = msgspec.json.decode(call.arguments)
        self.finished.append(ToolFinished(call.id, call.name, arguments, text, error, seconds))
        self._emit(self.finished[-1])

    async def _ask_person(self, call: Call, reason: Reason, cause: str = "") -> None:
        checked, preview = self.vetted[call.id].checked, None
        try:
            if checked and checked.tool.preview:
                on_caller = not self.setup.parallel
                preview = await (self.host.on_callers_thread if on_caller else in_thread)(
                    checked.preview
                )
        except Exception as error:
            if reason != "outcome unknown":  # a call that cannot be shown cannot be approved
                self.vetted[call.id] = calls.refused(call, error)
                return
        shown = "\n\n".join(filter(None, [cause, preview]))
        self.session.append(Asked(call.id, reason, clean(shown) or None))

    async def _consult_callback(self) -> bool:
        """A rule that always says yes must not repeat a side effect, so it gets only first asks."""
        approve, decided = self.setup.approve, False
        for pending in self.state.pending if approve else ():
            if approve and pending.reason == "approval":
                await self.host.caught_up()
                ask = partial(approve, pending)
                is_async = inspect.iscoroutinefunction(approve)
                answer: Any = ask() if is_async else await self.host.on_callers_thread(ask)
                answer = await answer if inspect.isawaitable(answer) else answer
                if answer is not None:
                    why = answer if isinstance(answer, str) else ""
                    self.session.append(Decided(pending.id, bool(answer) and not why, why))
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
            if self.turns and self.state.corrections >= MAX_CORRECTIONS:
                raise LimitReached(
                    f"The model gave no answer of the output type: {error}"
                ) from None
            correction = f"That answer is not valid: {error}. {output.INSTRUCTION}"
            self.session.append(User(correction, automatic=True))
            self._emit(Discard("the answer does not fit the output type"))
            return None

    def _result(self, reply: Reply | None, value: Any = None) -> Result:
        usage = Usage(self.state.usage[self.first_request :])
        if reply is None:
            return Result(
                "", "paused", self.session, usage, None, self.state.pending, self.finished
            )
        reasoning = reply.reasoning or ""
        return Result(
            reply.text, "done", self.session, usage, value, [], self.finished, reasoning, reply.cut
        )

    def _emit(self, event: Event) -> None:
        if self.host.emit:
            self.host.emit(event)
