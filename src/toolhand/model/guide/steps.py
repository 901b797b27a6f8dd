"""One reply from a small model, in short steps: draft calls, check them, or else answer.

A small model fills in arguments well, but calls something whatever it is told, makes up values,
and repeats its call when shown the result. So it never sees tools while it answers.
"""

import re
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
from toolhand.model.guide.evidence import Evidence, file_of, values_of
from toolhand.model.guide.leads import Leads
from toolhand.model.guide.shortlist import FEW, shortlist
from toolhand.model.guide.supply import Supply
from toolhand.model.protocol import Attempts, Replier
from toolhand.support.lenient import dumps
from toolhand.wire.encoding import Json
from toolhand.wire.failure import Failure, Kind

_GREEDY = {"temperature": 0}
_DRAFTS = 3
_LONGEST_CHECKED = 600  # characters of the request, from its end
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u03ff]")  # Greek is mostly mathematics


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
        self._prompt, self._results = evidence.prompt, evidence.results
        self._earlier = prompts.without_calls(evidence.earlier)
        self._functions = {f["name"]: f for f in request.offer.functions}
        self._final = self._functions.pop(request.answer_tool, None)
        self._notes, self._translations = notes, notes.translations
        self._put_off, notes.put_off = notes.put_off if self._results else None, None
        self._lacking, notes.lacking = notes.lacking if self._results else None, None
        self._leads = Leads(request, evidence)
        self._supply = Supply(request, evidence, self._leads)
        evidence.add(self._translations.get(self._prompt.text, ""))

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
        evidence, put_off, reads = self._evidence, self._put_off, self._request.reads
        if not put_off and (call := self._supply.next_step(self._lacking)):
            return Reply(calls=[call])
        offered = prompts.FINISH if self._results else prompts.DECOYS
        decoys = {name: rest for name, rest in offered.items() if name not in self._functions}
        if put_off and (present := self._present(put_off)):
            # If there is no such file, there is nothing to lose.
            if present.outcome == "failed" and evidence.grounded(put_off) is not None:
                return Reply(calls=[put_off])
            if present.outcome == "done":
                return await self._change(str(file_of(put_off)), present.text, decoys)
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
            choices.ruled_out |= self._functions.keys() - reads  # only the user asks for a change
        return await self._choose(choices, is_optional=is_going_on)

    async def _change(self, file: str, present: str, decoys: dict[str, str]) -> Reply | None:
        """Draft the change to a file that has just been read for it."""
        request, words = self._request, self._evidence.words
        files = dict.fromkeys(self._functions, (file,))
        choices = grammar.Choices(decoys, {*request.reads, *decoys}, files)
        last = rewriting.line_to_add_after(present, words)
        choices.lines = [last] if last else rewriting.lines_meant(present, words)
        reply = await self._choose(choices, is_optional=False)
        if reply and last:
            reply.calls = [rewriting.keeping(last, call, request) for call in reply.calls]
        return reply

    async def _choose(self, choices: grammar.Choices, is_optional: bool) -> Reply | None:
        """Draft calls until some pass the checks. An optional step ends at its first bad draft."""
        evidence, listed, decoys = self._evidence, await self._shortlist(), choices.decoys
        lacking: Call | None = None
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
            first = draft.calls[0]
            new = [call for call in draft.calls if not evidence.is_repeat(call)]
            is_doubtful = tried > 0 and not lacking
            # A model that has thought for itself would also think through each check.
            draft.calls = new if draft.reasoning else await self._passing(new, is_doubtful)
            if draft.calls and not self._loses_text(draft.calls[0]):
                self._notes.lacking = self._notes.lacking or lacking
                return self._reading_first(draft)
            # A model repeats its last call rather than turn to the tool that is still needed.
            may_turn = not tried and not new and self._leads.tools_left() - choices.ruled_out
            if is_optional and not (draft.calls or may_turn):
                break
            choices.ruled_out.add(first.name)
            if not tried and not self._results and self._supply.may_be_looked_up(first):
                lacking = first
                choices.ruled_out |= {*self._functions, *decoys}.difference(self._request.reads)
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
            await self._translate()  # tools are mostly described in English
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
        request = Request(Transcript(messages), offer, system, "none", _GREEDY | given.settings)
        request.schema = grammar.calls(listed, choices)
        return await self._step(request)

    async def _passing(self, calls: list[Call], is_second_best: bool) -> list[Call]:
        """The calls up to the first that is unfit, or that may need an earlier one's result."""
        evidence, reads, kept = self._evidence, self._request.reads, list[Call]()
        for call in calls:
            if evidence.invented(call):
                await self._translate()
            if call is calls[0] and (first_step := await self._first_step(calls)):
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
            if not (await self._is_about(call.name) if verdict is None else verdict):
                break
            kept.append(call)
        return kept

    def _grounded(self, call: Call, is_first: bool) -> Json | None:
        """The arguments to use. A change to an unread file may guess, as it is drafted again."""
        read = is_first and rewriting.read_before(call, self._request)
        if read and not self._present(call) and not self._evidence.invented(read):
            return values_of(call)
        return self._evidence.grounded(call)

    async def _first_step(self, calls: list[Call]) -> Call | None:
        """A read that gives what the first of these calls can only have guessed."""
        if read := self._supply.read_of_named_file(calls):
            return read
        look_up = self._supply.look_up_of_user(calls[0])
        return look_up if look_up and await self._is_wanted(calls[0].name) else None

    async def _is_wanted(self, tool: str) -> bool:
        return self._evidence.speaks_of(tool) or await self._is_about(tool)

    async def _is_about(self, tool: str) -> bool:
        """Ask whether the tool fits the request. With no verdict at all, only a read passes."""
        request = (await self._translate() or self._prompt.text)[-_LONGEST_CHECKED:]
        asked = prompts.fitting(self._functions.get(tool, {"name": tool}), request)
        verdict = await self._aside(asked, prompts.FITTING, 1)
        return not verdict.lower().startswith("no") if verdict else tool in self._request.reads

    async def _translate(self) -> str:
        """The request in English, in which small models judge best. Empty if it needs none."""
        text, known = self._prompt.text, self._translations
        if text not in known and len(text) <= _LONGEST_CHECKED and _NOT_LATIN.search(text):
            asked, tokens = prompts.translating(text), 20 + 2 * len(text)
            known[text] = (await self._aside(asked, "", tokens, {"type": "string"})).strip('"')
            self._evidence.add(known[text])
        return known.get(text, "")

    async def _answer(self, emit: Emit | None) -> Reply:
        evidence, reads = self._evidence, self._request.reads
        results = evidence.useful_results()
        if (
            len(results) == 1
            and results[0].call.name in reads
            and results[0].outcome in ("failed", "refused")
        ):
            # If the call was beside the point, its error would be all that the model talks of.
            results = results if await self._is_about(results[0].call.name) else []
        if not results:
            await self._translate()
        if self._final:
            asked = User(evidence.with_translation)
            messages = answering.conversation(evidence.earlier, asked, results)
            corrections = [message for message in evidence.later if isinstance(message, User)]
            return await self._draft([*messages, *corrections[-1:]], [self._final])
        request = answering.in_words(self._request, evidence, results)
        return await self._step(replace(request, offer=Offer([])), emit)

    async def _aside(
        self, messages: list[Message], system: str, tokens: int, schema: Json | None = None
    ) -> str:
        """Ask a short question outside the conversation. The answer may be empty."""
        settings = _GREEDY | {"max_tokens": tokens}
        request = Request(Transcript(messages), Offer([]), system, "none", settings, schema=schema)
        try:
            return (await self._step(request)).text.strip()
        except Failure as failure:
            if failure.kind not in (Kind.EMPTY, Kind.OUT_OF_TOKENS):
                raise
            return ""

    async def _step(self, request: Request, emit: Emit | None = None) -> Reply:
        return await self._model.reply(request, self._attempts, emit)
