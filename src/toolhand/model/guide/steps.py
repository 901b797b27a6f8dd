"""One reply from a small model, in short steps: draft calls, check them, or else answer.

A small model fills in arguments well, but calls something whatever it is told, makes up values,
and repeats its call when shown the result. So it never sees tools while it answers.
"""

from dataclasses import dataclass, field, replace
from itertools import takewhile

from toolhand.messages import (
    Call,
    CallResult,
    Emit,
    Message,
    Offer,
    Reply,
    Request,
    Text,
    Transcript,
    User,
)
from toolhand.model.guide import answering, grammar, prompts, rewriting
from toolhand.model.guide.asides import GREEDY, Asides
from toolhand.model.guide.evidence import Evidence, file_of, values_of
from toolhand.model.guide.leads import Leads
from toolhand.model.guide.shortlist import FEW, shortlist
from toolhand.model.guide.supply import Supply
from toolhand.model.protocol import Attempts, Replier
from toolhand.support.lenient import dumps
from toolhand.wire.encoding import Json

_DRAFTS = 3


@dataclass
class Notes:
    """What one conversation's replies pass on to each other. Without it, they only take longer."""

    translations: dict[str, str] = field(default_factory=dict)  # of prompts, into English
    put_off: Call | None = None  # a write that waits for a read of its own file
    lacking: Call | None = None  # a call that waits for a read to give it a value


class GuidedReply:
    def __init__(self, model: Replier, attempts: Attempts, request: Request, notes: Notes) -> None:
        self._model, self._attempts, self._request = model, attempts, request
        self._evidence = evidence = Evidence(request)
        self._results = evidence.results
        self._earlier = prompts.without_calls(evidence.earlier)
        self._functions = {f["name"]: f for f in request.offer.functions}
        self._final = self._functions.pop(request.answer_tool, None)
        offered = prompts.FINISH if self._results else prompts.DECOYS
        self._decoys = {name: rest for name, rest in offered.items() if name not in self._functions}
        self._notes = notes
        self._asides = Asides(self._step, request, evidence, notes.translations)
        self._put_off, notes.put_off = notes.put_off if self._results else None, None
        self._lacking, notes.lacking = notes.lacking if self._results else None, None
        self._leads = Leads(request, evidence)
        self._supply = Supply(request, evidence, self._leads)

    async def make(self, emit: Emit | None) -> Reply:
        is_free = self._request.choice == "auto"
        reply = await (self._next_calls() if is_free else self._draft_forced())
        if reply and emit and reply.text:
            emit(Text(reply.text))
        return reply or await self._answer(emit)

    async def _draft_forced(self) -> Reply:
        listed = self._request.offer.functions
        listed = [f for f in listed if f["name"] == self._request.choice] or listed
        return await self._draft([*self._earlier, User(self._evidence.with_translation)], listed)

    async def _next_calls(self) -> Reply | None:
        """The calls to make now. None means that it is time to answer."""
        evidence, put_off, decoys = self._evidence, self._put_off, self._decoys
        if not put_off and (call := self._supply.next_step(self._lacking)):
            return Reply(calls=[call])
        if put_off and (present := self._present(put_off)):
            # If there is no such file, there is nothing to lose.
            if present.outcome == "failed" and evidence.grounded(put_off) is not None:
                return Reply(calls=[put_off])
            if present.outcome == "done":
                return await self._change(str(file_of(put_off)), present.text)
        is_going_on = bool(self._results) and not evidence.has_failed
        idle = set(filter(evidence.is_idle, self._functions) if is_going_on else ())
        choices = grammar.Choices(decoys, idle, self._leads.files())
        if self._lacking and is_going_on:
            choices.ruled_out = {*self._functions, *decoys} - {self._lacking.name}
            return await self._choose(choices, is_optional=False)
        if self._leads.has_work_left():
            choices.ruled_out |= decoys.keys()
            choices.decoys = decoys if self._results else {}  # a shorter prompt
            return await self._choose(choices, is_optional=False)
        # With many tools a draft is slow, and likely to find one that nobody asked for.
        if is_going_on and len(self._functions) > FEW and not self._leads.asks_for_more():
            if not self._leads.points_to_more():
                return None
            # Only the user asks for a change.
            choices.ruled_out |= self._functions.keys() - self._request.reads
        return await self._choose(choices, is_optional=is_going_on)

    async def _change(self, file: str, present: str) -> Reply | None:
        """Draft the change to a file that has just been read for it."""
        request, words = self._request, self._evidence.words
        files = dict.fromkeys(self._functions, (file,))
        choices = grammar.Choices(self._decoys, {*request.reads, *self._decoys}, files)
        last = rewriting.line_to_add_after(present, words)
        choices.lines = [last] if last else rewriting.lines_meant(present, words)
        reply = await self._choose(choices, is_optional=False)
        if reply and last:
            reply.calls = [rewriting.keeping(last, call, request) for call in reply.calls]
        return reply

    async def _choose(self, choices: grammar.Choices, is_optional: bool) -> Reply | None:
        """Draft calls until some pass the checks. An optional step ends at its first bad draft."""
        evidence, listed, decoys = self._evidence, await self._shortlist(), choices.decoys
        for tried in range(_DRAFTS):
            asked = prompts.going_on(evidence.with_translation, evidence.to_go_on_from())
            if all(function["name"] in choices.ruled_out for function in listed):
                break
            # mistral.rs reads a prompt anew if it has no token that is not in its cache.
            draft = await self._draft([*self._earlier, User(asked + "\n" * tried)], listed, choices)
            if not draft.calls:  # a list that broke off, or an answer in spite of the schema
                return None if draft.text.lstrip().startswith(("[{", "[]")) else draft
            if draft.calls[0].name in decoys:
                if tried or self._results or not evidence.calls_for_a_tool():
                    break
                choices.ruled_out |= decoys.keys()
                continue
            draft.calls = [call for call in draft.calls if call.name not in decoys]
            if any(call.problem or call.name not in self._functions for call in draft.calls):
                return draft  # the driver will say what is wrong
            first = draft.calls[0].name
            new = [call for call in draft.calls if not evidence.is_repeat(call)]
            # A model that has thought for itself would also think through each check.
            draft.calls = new if draft.reasoning else await self._passing(new, tried > 0)
            if draft.calls and not self._loses_text(draft.calls[0]):
                return self._reading_first(draft)
            # A model repeats its last call rather than turn to the tool that is still needed.
            may_turn = not tried and not new and self._leads.tools_left() - choices.ruled_out
            if is_optional and not (draft.calls or may_turn):
                break
            choices.ruled_out.add(first)
        return None

    def _present(self, write: Call) -> CallResult | None:
        """The result of reading the file that a call would write, if it has been read."""
        read = rewriting.read_before(write, self._request)
        return self._evidence.result_of(read) if read else None

    def _is_due(self, call: Call) -> bool:
        """Whether this is the call that the latest read was made for. It was chosen before."""
        if self._lacking and self._lacking.name == call.name and self._evidence.uses_a_result(call):
            return True
        present = self._put_off and self._present(self._put_off)
        return bool(present) and present == self._present(call)

    def _loses_text(self, write: Call) -> bool:
        present = self._present(write)
        if not present or present.outcome != "done":
            return False
        return rewriting.loses_text(write, present.text, self._request)

    def _reading_first(self, draft: Reply) -> Reply:
        """The draft, ending before any write to a file that the model has not seen."""
        first, *rest = draft.calls
        if (read := rewriting.read_before(first, self._request)) and not self._present(first):
            self._notes.put_off, draft.calls = first, [read]
        else:
            draft.calls[1:] = takewhile(lambda c: not rewriting.read_before(c, self._request), rest)
        return draft

    async def _shortlist(self) -> list[Json]:
        if len(self._functions) > FEW:
            await self._asides.translate()  # tools are mostly described in English
        evidence = self._evidence
        return shortlist(
            self._functions, self._request.reads, evidence.words, evidence.recent, self._results
        )

    async def _draft(
        self, messages: list[Message], listed: list[Json], choices: grammar.Choices | None = None
    ) -> Reply:
        """Ask for calls. Tools that are ruled out stay in the prompt, to reuse its prefix."""
        given, choices = self._request, choices or grammar.Choices()
        offer = Offer([*given.offer.functions, *({"name": name} for name in choices.decoys)])
        system = prompts.calling(listed, choices.decoys, given.system)
        request = Request(Transcript(messages), offer, system, "none", GREEDY | given.settings)
        request.schema = grammar.calls(listed, choices)
        return await self._step(request)

    async def _passing(self, calls: list[Call], is_second_best: bool) -> list[Call]:
        """The calls up to the first that is unfit, or that may need an earlier one's result."""
        evidence, reads, kept = self._evidence, self._request.reads, list[Call]()
        for call in calls:
            if evidence.invented(call):
                await self._asides.translate()
            if call is calls[0] and (first_step := await self._first_step(calls, is_second_best)):
                self._notes.lacking = call
                return [first_step]
            is_guess = call.name != calls[0].name and bool(evidence.invented(call))
            is_early = calls[0].name in reads and call.name not in reads
            if is_guess or is_early or (values := self._grounded(call, not kept)) is None:
                break
            if values != values_of(call):
                call = call.mended(dumps(values))
            if evidence.is_repeat(call) or any(
                (call.name, call.arguments) == (c.name, c.arguments) for c in kept
            ):
                continue
            is_checked = any(other.name == call.name for other in kept)
            verdict = is_checked or self._is_due(call) or evidence.verdict(call, is_second_best)
            if not (await self._asides.fits(call.name) if verdict is None else verdict):
                break
            kept.append(call)
        return kept

    def _grounded(self, call: Call, is_first: bool) -> Json | None:
        """The arguments to use. A change to an unread file may guess, as it is drafted again."""
        read = is_first and rewriting.read_before(call, self._request)
        if read and not self._present(call) and not self._evidence.invented(read):
            return values_of(call)
        return self._evidence.grounded(call)

    async def _first_step(self, calls: list[Call], is_second_best: bool) -> Call | None:
        """A read that gives what the first of these calls can only have guessed."""
        call, supply = calls[0], self._supply
        if read := supply.read_of_named_file(calls):
            return read
        if look_up := supply.look_up_of_user(call):
            is_wanted = self._evidence.speaks_of(call.name) or await self._asides.fits(call.name)
            return look_up if is_wanted else None
        if self._results or is_second_best or not (finders := supply.finders_for(call)):
            return None
        return await self._look_up(finders)

    async def _look_up(self, finders: list[str]) -> Call | None:
        """Draft a call to one of these reads. It must take the user's words, or nothing."""
        evidence, listed = self._evidence, await self._shortlist()
        if not any(function["name"] in finders for function in listed):
            listed.append(self._functions[finders[0]])
        others = {*self._functions, *self._decoys}.difference(finders)
        asked = [*self._earlier, User(f"{evidence.with_translation}\n")]
        match (await self._draft(asked, listed, grammar.Choices(self._decoys, others))).calls:
            case [Call(problem=None) as call, *_] if call.name in finders:
                is_apt = not values_of(call) or evidence.uses_the_request(call)
                return call if is_apt and not evidence.invented(call) else None
        return None

    async def _answer(self, emit: Emit | None) -> Reply:
        evidence, reads = self._evidence, self._request.reads
        results = evidence.useful_results()
        if (
            len(results) == 1
            and results[0].call.name in reads
            and results[0].outcome in ("failed", "refused")
        ):
            # If the call was beside the point, its error would be all that the model talks of.
            results = results if await self._asides.fits(results[0].call.name) else []
        if not results:
            await self._asides.translate()
        if self._final:
            asked = User(evidence.with_translation)
            messages = answering.conversation(evidence.earlier, asked, results)
            corrections = [message for message in evidence.later if isinstance(message, User)]
            return await self._draft([*messages, *corrections[-1:]], [self._final])
        request = answering.in_words(self._request, evidence, results)
        return await self._step(replace(request, offer=Offer([])), emit)

    async def _step(self, request: Request, emit: Emit | None = None) -> Reply:
        return await self._model.reply(request, self._attempts, emit)
