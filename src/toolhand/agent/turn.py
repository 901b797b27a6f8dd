"""The model's turn: make the request, fit it in the context, and check the reply's calls."""

import warnings
from collections.abc import Awaitable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import cast

from msgspec.structs import replace

from toolhand.agent import compaction
from toolhand.agent.calls import Vetted, vet
from toolhand.agent.hooks import watcher
from toolhand.agent.instructions import written
from toolhand.agent.own_tools import Toolbox
from toolhand.agent.place import Place
from toolhand.errors import ContextOverflow, EndpointError, EndRun, SessionError
from toolhand.function import output
from toolhand.function.context import occasion
from toolhand.messages import Call, Discard, Emit, Reply, Request, ToolResults
from toolhand.messages.names import with_unique_ids
from toolhand.messages.usage import RequestUsage
from toolhand.model.model import Model
from toolhand.session.facts import Ending, Spent
from toolhand.support.text import clean
from toolhand.support.threads import in_thread
lazy from toolhand.agent.hooks.model import ModelCall, NoSummary, ask_through
lazy from toolhand.agent.partial import Partials

_MAX_COMPACTIONS = 4  # for one request


class TurnTaker:
    def __init__(self, place: Place) -> None:
        self._place, self._log, self._state = place, place.log, place.log.state
        self._setup, self._host = place.setup, place.host
        self._toolbox, self._has_refreshed = Toolbox(self._setup, self._state), False
        self._instructions = self._setup.settings.instructions or ""

    async def take(self) -> dict[str, Vetted]:
        """Store the model's next reply, and return the verdicts on its calls."""
        spent: list[RequestUsage] = []
        await self._refresh_tools()
        try:
            await self.settle_instructions()
            reply, choice = await self._setup.models.first_answer(partial(self._ask, spent))
            vetted = await self._check_calls(reply, choice)
        except BaseException as error:
            if paid := [usage for usage in spent if usage.input_tokens or usage.output_tokens]:
                with suppress(SessionError):
                    self._log.append(Spent(paid))
            if not isinstance(error, EndRun):
                raise
            self._log.append(Ending.of(error))
            return {}
        reply.usage = spent
        self._log.append(reply)
        if choice not in ("auto", "none") and not reply.calls:
            warnings.warn(f"{reply.model} ignored tool_choice={choice!r}.", stacklevel=2)
        return vetted

    async def close(self) -> None:
        """Let go of what was kept between turns."""

    async def settle_instructions(self) -> None:
        """Call instructions that are a function. Once is enough, and keeps the request's prefix."""
        if callable(self._instructions):
            run = in_thread if self._setup.settings.parallel else self._host.on_callers_thread
            self._instructions = await written(self._instructions, self._place.occasion(), run)

    def request(self) -> Request:
        state, setup, choice = self._state, self._setup, self._setup.settings.tool_choice
        assert isinstance(self._instructions, str)
        parts = [
            self._instructions or state.instructions,
            output.INSTRUCTION if setup.output else "",
            f"Today is {state.first_date}." if state.first_date else "",
        ]
        return Request(
            state.transcript,
            self._toolbox.offer(),
            system=clean("\n\n".join(filter(None, parts))),
            # A forced choice that stayed on would never let the model answer.
            choice="auto" if state.has_had_a_valid_call and choice != "none" else choice,
            settings=setup.fields,
            reads=setup.toolset.reads,
            has_scripts=setup.catalog.has_scripts,
            answer_tool=output.NAME if setup.output else "",
        )

    async def vet(self, call: Call) -> Vetted:
        if not self._has_refreshed:  # the run goes on from a pause, which may have been long
            await self._refresh_tools()
        host = None if self._setup.settings.parallel else self._host
        with occasion.set(self._place.occasion(call)):
            return await vet(call, self._toolbox.usable(), self._setup.secrets, host)

    async def _refresh_tools(self) -> None:
        self._has_refreshed = True
        if self._setup.catalog.changing:
            await self._setup.catalog.refresh()
            if (setup := self._setup.updated()) is not self._setup:
                self._setup, self._toolbox = setup, Toolbox(setup, self._state)

    async def _ask(self, spent: list[RequestUsage], model: Model) -> tuple[Reply, str]:
        """Get a reply, compacting as needed. Also returns the tool choice that it was given."""
        left, emit = _MAX_COMPACTIONS if self._setup.settings.compact else 0, self._emit()
        while True:
            request, may_compact, left = self.request(), left > 0, left - 1
            is_full = may_compact and compaction.is_full(model, request)
            if is_full and await self._compact(model, request, spent):
                continue
            try:
                return await self._reply(model, spent, request, emit), request.choice
            except ContextOverflow:
                if not (may_compact and await self._compact(model, request, spent)):
                    raise
            except EndpointError as error:
                if emit and error.is_outage and len(self._setup.models.models) > 1:
                    emit(Discard("the model has an outage"))
                raise

    def _emit(self) -> Emit | None:
        """Where a reply's deltas go. Those of an inner run are not the answer, so go nowhere."""
        emit, typed = self._host.emit, self._setup.output
        if not emit or self._place.within:
            return None
        return Partials(typed, emit) if typed else cast("Emit", emit)  # only a type brings drafts

    def _reply(
        self,
        model: Model,
        spent: list[RequestUsage],
        request: Request,
        emit: Emit | None = None,
        is_summary: bool = False,
    ) -> Awaitable[Reply]:
        settings = self._setup.settings
        if not (hooks := watcher.around_reply + settings.around_model + watcher.around_request):
            return model.reply(request, spent, emit)
        call = ModelCall(
            model=model,
            prompt=self._state.transcript.prompt_before(),
            instructions=request.system,
            fields=deepcopy(request.settings),
            stream=bool(emit),
            request=request,
            deps=settings.deps,
            is_summary=is_summary,
        )
        return ask_through(hooks, call, spent, emit)

    async def _compact(self, model: Model, request: Request, spent: list[RequestUsage]) -> bool:
        ask, first = partial(self._reply, model, spent, is_summary=True), len(spent)
        with suppress(NoSummary):
            if fact := await compaction.compact(self._state, model, request, ask):
                fact.usage, spent[first:] = spent[first:], []
                self._log.append(fact)
                return True
        return False

    async def _check_calls(self, reply: Reply, choice: str) -> dict[str, Vetted]:
        """Mend the reply's calls before it is stored, so that an approval binds what will run."""
        calls, typed = with_unique_ids(reply.calls, self._state.known_ids), self._setup.output
        if typed and len(calls) == 1 and calls[0].name == output.NAME and not calls[0].problem:
            reply.text, calls = typed.parse_call(calls[0].arguments), []
        reply.calls, verdicts = [], {}
        for call in calls:
            if problem := self._objection(call, choice):
                call = replace(call, problem=problem)
            vetted = await self.vet(call)
            if checked := vetted.checked:
                if checked.text != call.arguments:
                    call = call.mended(checked.text)
                if vetted.needs.effect == "write":
                    call = replace(call, normalised=checked.normalised())
                if call.dialect and vetted.needs.effect != "read" and self._echoes(call, vetted):
                    problem = "this call was just made, and its result is above. Answer from it"
                    if vetted.needs.is_elsewhere:
                        problem += ", or call again if you are waiting for that to change"
                    vetted = await self.vet(call := replace(call, problem=problem))
            reply.calls.append(call)
            verdicts[call.id] = vetted
        return verdicts

    def _objection(self, call: Call, choice: str) -> str | None:
        if call.problem:
            return f"{call.problem}. Send the whole call again, as valid JSON"
        if self._setup.output and call.name == output.NAME:
            return "give the final answer alone, after the other results"
        if choice == "none":
            return "tools are switched off, so answer in text"
        return None if choice in ("auto", "required", call.name) else f"call {choice} first"

    def _echoes(self, call: Call, vetted: Vetted) -> bool:
        """Whether the call has just run. Models that write calls as text often copy the last."""
        last = self._state.messages[-1]
        results = last.entries if isinstance(last, ToolResults) else []
        if vetted.needs.is_elsewhere:  # it may be a poll, so a model that insists has its way
            results = [result for result in results if result.outcome != "refused"]
        made = [result.call.identity for result in results]
        return call.identity in self._state.attempted and call.identity in made
