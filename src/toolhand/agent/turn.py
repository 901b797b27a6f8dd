"""The model's turn: make the request, fit it in the context, and check the reply's calls."""

import warnings
from contextlib import suppress

from msgspec.structs import replace

from toolhand.agent import compaction
from toolhand.agent.calls import Vetted, vet
from toolhand.agent.host import Host
from toolhand.agent.own_tools import Toolbox
from toolhand.agent.settings import Setup
from toolhand.errors import ContextOverflow, SessionError
from toolhand.function import output
from toolhand.messages import Call, Reply, Request, ToolResults
from toolhand.messages.names import with_unique_ids
from toolhand.messages.usage import RequestUsage
from toolhand.session.facts import Spent
from toolhand.session.session import Session
from toolhand.support.text import clean

_MAX_COMPACTIONS = 4  # for one request


class TurnTaker:
    def __init__(self, setup: Setup, session: Session, host: Host) -> None:
        self._setup, self._session, self._state, self._host = setup, session, session.state, host
        self._toolbox, self._has_refreshed = Toolbox(setup, session.state), False

    async def take(self) -> dict[str, Vetted]:
        """Store the model's next reply, and return the verdicts on its calls."""
        spent: list[RequestUsage] = []
        await self._refresh_tools()
        try:
            reply, choice = await self._ask(spent)
            vetted = await self._check_calls(reply, choice)
        except BaseException:
            if paid := [usage for usage in spent if usage.input_tokens or usage.output_tokens]:
                with suppress(SessionError):
                    self._session.append(Spent(paid))
            raise
        reply.usage = spent
        self._session.append(reply)
        if choice not in ("auto", "none") and not reply.calls:
            warnings.warn(f"{reply.model} ignored tool_choice={choice!r}.", stacklevel=2)
        return vetted

    def request(self) -> Request:
        state, setup, choice = self._state, self._setup, self._setup.settings.tool_choice
        parts = [
            setup.settings.instructions or state.instructions,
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
            answer_tool=output.NAME if setup.output else "",
        )

    async def vet(self, call: Call) -> Vetted:
        if not self._has_refreshed:  # the run goes on from a pause, which may have been long
            await self._refresh_tools()
        host = None if self._setup.settings.parallel else self._host
        return await vet(call, self._toolbox.usable(), self._setup.model.secrets, host)

    async def _refresh_tools(self) -> None:
        self._has_refreshed = True
        if self._setup.catalog.changing:
            await self._setup.catalog.refresh()
            if (setup := self._setup.updated()) is not self._setup:
                self._setup, self._toolbox = setup, Toolbox(setup, self._state)

    async def _ask(self, spent: list[RequestUsage]) -> tuple[Reply, str]:
        """Get a reply, compacting as needed. Also returns the tool choice that it was given."""
        model, left = self._setup.model, _MAX_COMPACTIONS if self._setup.settings.compact else 0
        while True:
            request, may_compact, left = self.request(), left > 0, left - 1
            is_full = may_compact and compaction.is_full(model, request)
            if is_full and await self._compact(request, spent):
                continue
            try:
                return await model.reply(request, spent, self._host.emit), request.choice
            except ContextOverflow:
                if not (may_compact and await self._compact(request, spent)):
                    raise

    async def _compact(self, request: Request, spent: list[RequestUsage]) -> bool:
        if fact := await compaction.compact(self._state, self._setup.model, request, spent):
            self._session.append(fact)
        return fact is not None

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
                if call.dialect and vetted.needs.effect != "read" and self._echoes(call):
                    problem = "this call was just made, and its result is above. Answer from it"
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

    def _echoes(self, call: Call) -> bool:
        """Whether the call has just run. Models that write calls as text often copy the last."""
        last = self._state.messages[-1]
        made = [call.identity for call, _ in last.pairs] if isinstance(last, ToolResults) else []
        return call.identity in self._state.attempted and call.identity in made
