"""The model's turn: make the request, fit it in the context, and settle the reply."""

import warnings
from dataclasses import replace

from toolhand.agent import compaction
from toolhand.agent.calls import Vetted, vet
from toolhand.agent.host import Host
from toolhand.agent.settings import Setup
from toolhand.errors import ContextOverflow
from toolhand.function import output
from toolhand.function.results import clean
from toolhand.messages.deltas import Discard
from toolhand.messages.messages import Call, Reply, Results, Transcript
from toolhand.messages.names import give_unique_ids, safe_name
from toolhand.messages.request import Offer, Request
from toolhand.session import view
from toolhand.session.session import Session
from toolhand.session.state import identity
from toolhand.wire import prompted
from toolhand.wire.quirks import Quirk
from toolhand.wire.reader import Emit

_MAX_COMPACTIONS = 4  # for one request


class Turns:
    def __init__(self, setup: Setup, session: Session, host: Host) -> None:
        self._rules_host = None if setup.parallel else host
        self.setup, self.session, self.state = setup, session, session.state
        self.tools, self.offer = setup.tools, setup.offer

    def update_offer(self) -> None:
        """Every tool costs tokens on every request, so some are offered only once needed."""
        setup, extra = self.setup, []
        if self.state.has_cut_results and view.READ_RESULT not in setup.tools:
            if self.tools is setup.tools:
                self.tools = {
                    view.READ_RESULT: compaction.pager(self.state, setup.model),
                    **self.tools,
                }
            extra.append(self.tools[view.READ_RESULT].spec)
        wanted = (
            dict.fromkeys([*self.state.found, safe_name(setup.choice)]) if setup.findable else ()
        )
        extra += [setup.findable[name] for name in wanted if name in setup.findable]
        if extra != self.offer.functions[len(setup.offer.functions) :]:
            self.offer = Offer([*setup.offer.functions, *extra])

    async def take(self, emit: Emit | None) -> dict[str, Vetted]:
        """Store the model's next reply, and return the verdicts on its calls."""
        model, compactions = self.setup.model, 0 if self.setup.compact else _MAX_COMPACTIONS
        while True:
            request, may_compact = self.request(), compactions < _MAX_COMPACTIONS
            compactions += 1
            if may_compact and compaction.is_full(model, request) and await self._compact(request):
                continue
            try:
                reply = await model.reply(request, emit)
                break
            except ContextOverflow:
                if not (may_compact and await self._compact(request)):
                    raise
        vetted = await self._settle(reply, request.choice)
        if self._is_stuck(reply):
            fresh = Transcript(prompted.answer_only(self.state.transcript.messages))
            request, spent = replace(request, transcript=fresh, choice="none"), reply.usage
            if emit:
                emit(Discard("that was no answer"))
            reply = await model.reply(request, emit)
            reply.usage[:0], vetted = spent, await self._settle(reply, "none")
        self.session.append(reply)
        if request.choice not in ("auto", "none") and not reply.calls:
            warnings.warn(f"{reply.model} ignored tool_choice={request.choice!r}.", stacklevel=2)
        return vetted

    def request(self) -> Request:
        state, setup = self.state, self.setup
        parts = [
            setup.instructions or state.instructions,
            output.INSTRUCTION if setup.output else "",
            f"Today is {state.first_date}." if state.first_date else "",
        ]
        # A forced choice that stayed on would never let the model answer.
        choice = "auto" if state.has_had_a_valid_call and setup.choice != "none" else setup.choice
        system = clean("\n\n".join(filter(None, parts)))
        final = output.NAME if setup.output else ""
        return Request(
            state.transcript,
            self.offer,
            system,
            choice,
            setup.settings,
            setup.reads,
            answer_tool=final,
        )

    async def _compact(self, request: Request) -> bool:
        if fact := await compaction.compact(self.state, self.setup.model, request):
            self.session.append(fact)
            self.update_offer()
        return fact is not None

    async def _settle(self, reply: Reply, choice: str) -> dict[str, Vetted]:
        """Calls are mended before they are stored, so an approval binds what will really run."""
        give_unique_ids(reply.calls, self.state.ids)
        only = reply.calls[0] if len(reply.calls) == 1 else None
        if self.setup.output and only and only.name == output.NAME and not only.problem:
            reply.text, reply.calls = self.setup.output.parse_call(only.arguments), []
        vetted = {}
        for call in reply.calls:
            call.problem = self._objection(call, choice)
            vetted[call.id] = await self.vet(call)
            if not (checked := vetted[call.id].checked):
                continue
            if checked.text != call.arguments:
                call.written, call.arguments = call.written or call.arguments, checked.text
            if checked.tool.effect == "write":
                call.normalised = checked.normalised()
            if call.dialect and checked.tool.effect != "read" and self._echoes(call):
                call.problem = "this call was just made, and its result is above. Answer from it"
                vetted[call.id] = await self.vet(call)
        return vetted

    async def vet(self, call: Call) -> Vetted:
        return await vet(call, self.tools, self.setup.model.secrets, self._rules_host)

    def _objection(self, call: Call, choice: str) -> str | None:
        if call.problem:
            return f"{call.problem}. Send the whole call again, as valid JSON"
        if self.setup.output and call.name == output.NAME:
            return "give the final answer alone, after the other results"
        if choice == "none":
            return "tools are switched off, so answer in text"
        return None if choice in ("auto", "required", call.name) else f"call {choice} first"

    def _is_stuck(self, reply: Reply) -> bool:
        """With tools in their prompt, small models repeat or invent a call, and never answer."""
        if Quirk.PROMPTED not in self.setup.model.quirks or self.setup.output:
            return False
        if not reply.calls:
            return prompted.imitates_a_call(reply.text)
        return all(map(self._echoes, reply.calls))

    def _echoes(self, call: Call) -> bool:
        """Models that write calls as text often copy the last one instead of answering."""
        last, mine = self.state.transcript.messages[-1], identity(call)
        made = last.pairs if isinstance(last, Results) else []
        return mine in self.state.attempted and any(identity(c) == mine for c, _ in made)
