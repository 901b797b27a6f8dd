"""One reply from a small model, in short steps: draft calls, check them, or else answer.

A small model fills in arguments well, but calls something whatever it is told, makes up values,
and repeats its call when shown the result. So it never sees tools while it answers.
"""

from dataclasses import replace
from itertools import takewhile

from msgspec import structs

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
from toolhand.model.guide import answering, grammar, prompts
from toolhand.model.guide.asides import GREEDY, Asides
from toolhand.model.guide.checks import Checks
from toolhand.model.guide.evidence import Evidence, file_of, values_of
from toolhand.model.guide.leads import Leads
from toolhand.model.guide.rewriting import Rewriting
from toolhand.model.guide.shortlist import FEW, shortlist
from toolhand.model.guide.supply import Supply
from toolhand.model.protocol import Attempts, Replier
from toolhand.wire.encoding import Json

_DRAFTS = 3


class GuidedReply:
    def __init__(
        self, model: Replier, attempts: Attempts, request: Request, translations: dict[str, str]
    ) -> None:
        self._model, self._attempts, self._request = model, attempts, request
        self._evidence = evidence = Evidence(request)
        self._results = evidence.results
        self._earlier = prompts.without_calls(evidence.earlier)
        self._functions = {f["name"]: f for f in request.offer.functions}
        self._final = self._functions.pop(request.answer_tool, None)
        offered = prompts.FINISH if self._results else prompts.DECOYS
        self._decoys = {name: rest for name, rest in offered.items() if name not in self._functions}
        self._asides = Asides(self._step, request, evidence, translations)
        self._rewriting = Rewriting(request, evidence)
        self._waiting = evidence.waiting
        self._is_undone = False  # a change was set out on, and given up
        self._leads = Leads(request, evidence)
        self._checks = Checks(request, evidence, self._leads, self._rewriting, self._asides)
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
        evidence, waiting, decoys = self._evidence, self._waiting, self._decoys
        if waiting and (read := self._rewriting.present(waiting)):
            return self._seen_through(await self._change(waiting, read))
        if call := self._supply.next_step(waiting):
            return Reply(calls=[call])
        is_going_on = bool(self._results) and not evidence.has_failed
        if is_going_on and (reply := await self._further_change(self._results[-1].call)):
            return reply
        idle = set(filter(evidence.is_idle, self._functions) if is_going_on else ())
        choices = grammar.Choices(decoys, idle, self._leads.files())
        if waiting and is_going_on:
            choices.ruled_out = {*self._functions, *decoys} - {waiting.name}
            return self._seen_through(await self._choose(choices, is_optional=False))
        changes = self._functions.keys() - self._request.reads
        if is_going_on and self._request.reads and self._leads.is_only_question():
            choices.ruled_out |= changes
        if self._leads.has_work_left():
            choices.ruled_out |= decoys.keys()
            choices.decoys = decoys if self._results else {}  # a shorter prompt
            return await self._choose(choices, is_optional=False)
        # With many tools a draft is slow, and likely to find one that nobody asked for.
        if is_going_on and len(self._functions) > FEW and not self._leads.asks_for_more():
            if not self._leads.points_to_more():
                return None
            choices.ruled_out |= changes
        return await self._choose(choices, is_optional=is_going_on)

    def _seen_through(self, reply: Reply | None) -> Reply | None:
        """Note if a waiting change has come to nothing, so that the answer does not claim it."""
        if not reply and self._waiting and self._waiting.name not in self._request.reads:
            self._is_undone = True
        return reply

    async def _change(self, change: Call, read: CallResult) -> Reply | None:
        """Make the change to a file that has just been read for it."""
        rewriting = self._rewriting
        if rewriting.has_nothing_to_lose(read):
            whole = rewriting.as_new_file(change)
            return Reply(calls=[whole]) if whole else None
        if read.outcome != "done":
            return None
        if addition := rewriting.as_addition(change, read):
            return Reply(calls=[addition])
        choices = self._edit_choices(read, rewriting.lines_to_edit(read))
        return await self._choose(choices, is_optional=False)

    async def _further_change(self, made: Call) -> Reply | None:
        """Another edit to the file that has just been changed, if the request calls for one."""
        rewriting = self._rewriting
        read = made.name in self._functions and rewriting.present(made)
        if not read or not (lines := rewriting.lines_left(read)):
            return None
        asked = prompts.going_on(self._evidence.with_translation, self._evidence.to_go_on_from())
        choices = self._edit_choices(read, lines)
        choices.ruled_out |= self._functions.keys() - {made.name}
        draft = await self._draft([*self._earlier, User(asked)], await self._shortlist(), choices)
        match draft.calls:
            case [Call(name=made.name, problem=None) as edit, *_]:
                if rewriting.is_further_edit(edit, lines):
                    return Reply(calls=[edit])
        self._is_undone = rewriting.is_plainly_unfinished()
        return None

    def _edit_choices(self, read: CallResult, lines: list[str]) -> grammar.Choices:
        files = dict.fromkeys(self._functions, (str(file_of(read.call)),))
        return grammar.Choices(self._decoys, {*self._request.reads, *self._decoys}, files, lines)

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
            kept = self._rewriting.without_loss(draft.calls[0]) if draft.calls else None
            if kept and not evidence.is_repeat(kept):  # once mended, it may be one that was denied
                draft.calls = self._reading_first(kept, draft.calls[1:])
                return draft
            # A model repeats its last call rather than turn to the tool that is still needed.
            may_turn = not tried and not new and self._leads.tools_left() - choices.ruled_out
            if is_optional and not (draft.calls or may_turn):
                break
            choices.ruled_out.add(first)
        return None

    def _reading_first(self, first: Call, rest: list[Call]) -> list[Call]:
        """The calls, ending before any change to a file that the model has not seen."""
        rewriting = self._rewriting
        if (read := rewriting.read_before(first)) and not rewriting.present(first):
            return [structs.replace(read, precedes=first)]
        return [first, *takewhile(lambda call: not rewriting.read_before(call), rest)]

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
        """The read that has to come first, or else the calls that pass the checks."""
        if calls and self._evidence.invented(calls[0]):
            await self._asides.translate()
        if calls and (first_step := await self._first_step(calls, is_second_best)):
            return [structs.replace(first_step, precedes=calls[0])]
        return await self._checks.passing(calls, is_second_best)

    async def _first_step(self, calls: list[Call], is_second_best: bool) -> Call | None:
        """A read that gives what the first of these calls can only have guessed."""
        call, supply = calls[0], self._supply
        if call.name not in self._request.reads and self._leads.is_only_question():
            return None  # a read would commit the model to a change that nobody asked for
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
            and not self._is_undone
            and results[0].call.name in reads
            and results[0].outcome in ("failed", "refused")
        ):
            # If the call was beside the point, its error would be all that the model talks of.
            results = results if await self._asides.fits(results[0].call.name) else []
        if not results:
            await self._asides.translate()
        if self._final:
            asked = User(evidence.with_translation + prompts.UNDONE * self._is_undone)
            messages = answering.conversation(evidence.earlier, asked, results)
            corrections = [message for message in evidence.later if isinstance(message, User)]
            return await self._draft([*messages, *corrections[-1:]], [self._final])
        request = answering.in_words(self._request, evidence, results, self._is_undone)
        return await self._step(replace(request, offer=Offer([])), emit)

    async def _step(self, request: Request, emit: Emit | None = None) -> Reply:
        return await self._model.reply(request, self._attempts, emit)
