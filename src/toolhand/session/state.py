"""What the log amounts to, folded forward so that a step costs the same at any length."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolhand.messages import Call, CallOutcome, Message, Reply, ToolResults, Transcript, User
from toolhand.messages.names import FIND_TOOLS
from toolhand.messages.usage import RequestUsage
from toolhand.session import facts, view
from toolhand.session.provenance import Provenance

Status = Literal["new", "paused", "stopped", "done"]

_MAX_SEARCHES = 30
_MAX_IDS = 2000  # in a snapshot: the latest, so that an old approval cannot meet a new call
SEPARATOR = ":"  # between a call's id and the ids inside it


@dataclass(frozen=True)
class Pending:
    """A question about a call. It waits for `session.approve(id)` or `session.deny(id)`."""

    id: str  # of this question alone; the first about a call that never started has the call's id
    name: str
    arguments: dict[str, Any]
    reason: facts.Reason = "approval"
    preview: str | None = None
    call_id: str = ""
    why: str = ""  # in words, if the call would send something or an edit was not valid
    scope: list[str] = field(default_factory=list)  # what it acts on: a file, or the recipients
    is_protected: bool = False  # no standing approval should answer this
    parent: str = ""  # the tool that this call is inside, if it is an agent's or a script's

    def to_dict(self) -> dict[str, Any]:
        return {"type": "pending", **asdict(self)}


class Progress(Struct):
    """How far one call of the latest reply has come."""

    call: Call
    asked: facts.Asked | None = None
    decided: facts.Decided | None = None
    started: bool = False
    finished: facts.Finished | None = None
    question_id: str = ""  # of `asked`
    is_edited: bool = False  # a person has changed the arguments, and `call` has the new ones
    is_write: bool = False
    inner: State | None = None  # of the run inside it

    @property
    def outcome(self) -> CallOutcome:
        """How the call ended."""
        assert self.finished
        if self.finished.unknown:
            return "unknown"
        if not self.started:
            return "denied" if self.decided and not self.decided.approved else "refused"
        return (
            "failed" if self.finished.failed else "unstated" if self.finished.imported else "done"
        )


class Answered(Struct, array_like=True):
    """A script's call and its result, from which the script can be run again."""

    name: str
    asked: str  # the arguments, as the script gave them
    text: str
    is_json: bool
    outcome: CallOutcome
    notice: str = ""  # for the model, about the value or changed arguments

    @classmethod
    def of(cls, progress: Progress) -> Answered:
        call, result = progress.call, progress.finished
        assert result
        asked = call.written or call.arguments
        edited = view.edit_notice(call) if progress.is_edited else ""
        notice = f"{edited}\n{result.notice}".strip()
        return cls(call.name, asked, result.text, result.is_json, progress.outcome, notice)


class Question(NamedTuple):
    """A call that has been asked about, at any depth."""

    progress: Progress
    within: tuple[Call, ...]  # the calls around it, from the outermost

    @property
    def id(self) -> str:
        return full_id(self.within, self.progress.question_id)

    @property
    def pending(self) -> Pending:
        call, asked = self.progress.call, self.progress.asked
        assert asked
        return Pending(
            id=self.id,
            name=call.name,
            arguments=msgspec.json.decode(call.arguments),
            reason=asked.reason,
            preview=asked.preview,
            call_id=full_id(self.within, call.id),
            why=f"{asked.edit_fault} {asked.why}".strip(),
            scope=asked.scope,
            is_protected=asked.is_protected,
            parent=self.within[-1].name if self.within else "",
        )


def full_id(within: tuple[Call, ...], id: str) -> str:
    """An id as it is known outside the calls that it is within."""
    return SEPARATOR.join([*(call.id for call in within), id]) if within else id


class State(Struct, omit_defaults=True, dict=True):
    """The folded log. Temporal stores it in place of the log, so only add fields."""

    messages: list[Message] = []  # the view, which is what the model is sent
    open: dict[str, Progress] = {}  # emptied when every call has its result
    ids: list[str] = []  # of calls and of questions
    results: dict[str, str] = {}  # whole, in the form that the model reads; the view may cut them
    usage: list[RequestUsage] = []
    is_answered: bool = False
    instructions: str = ""
    first_date: str = ""
    date: str = ""
    has_cut_results: bool = False
    searches: list[str] = msgspec.field(default_factory=list, name="found")  # for tools
    in_doubt: set[str] = set()  # tools whose last call has an unknown outcome
    provenance: Provenance = msgspec.field(default_factory=Provenance)
    is_untrusted: bool = False  # a prompt was not the user's, as in a batch
    ending: str | None = None  # the answer that a hook has ended the run with
    is_inner: bool = False  # of the run inside a call
    writes: list[str] = []  # that such a run has made, in words
    script: facts.Scripted | None = None  # if that run is a script's. It has no view.
    answers: list[Answered] = []  # of that script's calls so far
    fork_mark: str = ""  # begins the number of each question in a fork
    # Since the user's last prompt:
    attempted: set[tuple[str, bytes]] = set()  # even a failed call may have had an effect
    has_had_a_valid_call: bool = False
    corrections: int = 0
    stale_rounds: int = 0  # in a row, with no new call or result

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.messages)

    @cached_property
    def known_ids(self) -> set[str]:
        return set(self.ids)

    @cached_property
    def question_ids(self) -> list[str]:
        """Of those asked since this state was made or loaded."""
        return []

    @cached_property
    def _rounds(self) -> set[int]:
        return set()

    @property
    def answer(self) -> Reply | None:
        last = self.messages[-1] if self.is_answered else None
        return last if isinstance(last, Reply) else None

    @property
    def status(self) -> Status:
        """How it stands. "stopped" means that a run with no prompt has something to do."""
        if not self.messages:
            return "new"
        if self.answer:
            return "done"
        decided = [question.progress.decided for question in self.questions()]
        return "paused" if decided and not any(decided) else "stopped"

    @property
    def pending(self) -> list[Pending]:
        return [one.pending for one in self.questions() if not one.progress.decided]

    def questions(self, within: tuple[Call, ...] = ()) -> Iterator[Question]:
        """The calls that were asked about and have no result, decided or not."""
        for progress in self.open.values():
            if progress.finished:
                continue
            if progress.asked:
                yield Question(progress, within)
            elif progress.inner:
                yield from progress.inner.questions((*within, progress.call))

    def inside(self, id: str) -> State:
        """The state of the run inside a call.

        It shares what keeps a conversation safe: what is private, and which writes were tried.
        """
        progress = self.open[id]
        inner = progress.inner = progress.inner or State(is_inner=True)
        inner.provenance, inner.is_untrusted = self.provenance, self.is_untrusted
        inner.attempted, inner.in_doubt = self.attempted, self.in_doubt
        inner.fork_mark = self.fork_mark
        return inner

    def snapshot(self, results: Collection[str] = ()) -> State:
        """A copy to send, which is as large as the view. It has only the whole results named."""
        kept = {id: self.results[id] for id in results}
        return replace(self, ids=self.ids[-_MAX_IDS:], results=kept, usage=[])

    def branch(self) -> State:
        """A state for one more reply to these messages. This one does not change with it."""
        transcript = self.transcript.beginning(len(self.messages))
        branch = State(transcript.messages, attempted=set(self.attempted))
        branch.transcript, branch.known_ids = transcript, set(self.known_ids)
        return branch

    def apply(self, fact: facts.Fact) -> None:
        if isinstance(fact, Reply):
            self.messages.append(fact)
            self.usage += fact.usage
            self.open = {call.id: Progress(call) for call in fact.calls}
            self._add_ids(self.open)
            self.is_answered, self.ending = not fact.calls, None
            if fact.origin != "none":
                self.provenance.add(fact.origin)
        elif isinstance(fact, facts.Started):
            self._start(fact)
        elif isinstance(fact, facts.Finished):
            self._finish(fact)
        elif isinstance(fact, User):
            self._add_prompt(fact)
        elif isinstance(fact, facts.Asked):
            self._ask(fact)
        elif isinstance(fact, facts.Decided):
            self.open[fact.id].decided = fact
        elif isinstance(fact, facts.Inside):
            self._apply_inside(fact)
        elif isinstance(fact, facts.Edited):
            self._edit(fact)
        elif isinstance(fact, facts.Scripted):
            self.script = fact
        elif isinstance(fact, facts.Ending):
            self.ending = fact.text
        elif isinstance(fact, facts.Instructed):
            self.instructions = f"{self.instructions}\n\n{fact.text}".strip()
        elif isinstance(fact, facts.Compacted):
            self._compact(fact)
        elif isinstance(fact, facts.Spent):
            self.usage += fact.usage
        elif isinstance(fact, facts.Forked):
            self.fork_mark = f"{fact.mark}."

    def _apply_inside(self, fact: facts.Inside) -> None:
        inner = self.inside(fact.id)
        requests, questions = len(inner.usage), len(inner.question_ids)
        for one in fact.facts:
            inner.apply(one)
            self.ending = self.ending if inner.ending is None else inner.ending
        self.usage += inner.usage[requests:]
        for id in inner.question_ids[questions:]:
            self._add_question(f"{fact.id}{SEPARATOR}{id}")

    def _add_question(self, id: str) -> None:
        self.question_ids.append(id)
        if id not in self.known_ids:
            self._add_ids([id])

    def _edit(self, fact: facts.Edited) -> None:
        progress = self.open[fact.id]
        assert progress.asked
        self.attempted.add(progress.call.identity)  # to ask for that again is to ask for a repeat
        progress.call = replace(progress.call.mended(fact.arguments), normalised=fact.normalised)
        progress.decided, progress.is_edited = facts.Decided(fact.id, True), True
        progress.asked = replace(progress.asked, preview=fact.preview)

    def _add_ids(self, ids: Collection[str]) -> None:
        self.known_ids.update(ids)
        self.ids += ids

    def _add_prompt(self, user: User) -> None:
        self.date = user.date or self.date
        if not self.messages and not self.is_inner:
            self.provenance.exposure = "none"
        if not self.first_date and not self.messages:
            # The first date goes in the system message, and later ones beside their prompts.
            self.first_date, user = self.date, replace(user, date=None)
        self.messages.append(user)
        self.is_answered, self.ending = False, None
        self.corrections = self.corrections + 1 if user.automatic else 0
        if not (user.automatic or self.is_inner):  # a model wrote the prompt of an inner run
            self.attempted, self.has_had_a_valid_call = set(), False
            self.stale_rounds = 0
            self._rounds.clear()
            self.provenance.add_words(user.text[user.attached :])
            self.provenance.add(user.origin)
            self.provenance.pieces_sent = 0
            self.is_untrusted |= user.origin == "outside"

    def _ask(self, asked: facts.Asked) -> None:
        """Open a question under an id that no earlier decision can have named."""
        progress, question_id = self.open[asked.id], asked.id
        if progress.asked or progress.started or self.fork_mark:
            numbered = (f"{asked.id}.{self.fork_mark}{number}" for number in itertools.count(2))
            question_id = next(id for id in numbered if id not in self.known_ids)
        self._add_question(question_id)
        progress.asked, progress.decided, progress.question_id = asked, None, question_id
        self.has_had_a_valid_call = True

    def _start(self, fact: facts.Started) -> None:
        call, is_edited = self.open[fact.id].call, self.open[fact.id].is_edited
        self.open[fact.id] = Progress(
            call, started=True, is_edited=is_edited, is_write=fact.is_write
        )
        self.in_doubt.discard(call.name)
        self.provenance.pieces_sent += fact.pieces
        self.has_had_a_valid_call = True

    def unfinished(self) -> Iterator[Progress]:
        """The calls that have started and have no result, at any depth."""
        for progress in self.open.values():
            if progress.started and not progress.finished:
                yield from progress.inner.unfinished() if progress.inner else [progress]

    def all_writes(self) -> list[str]:
        """The writes of an inner run so far, in words, with those that never finished."""
        going_on = [p.inner for p in self.open.values() if p.inner and not p.finished]
        own = [p for p in self.open.values() if p.is_write and not p.finished]
        below = [write for inner in going_on for write in inner.all_writes()]
        return [*self.writes, *below, *(view.write_line(p.call, "unknown") for p in own)]

    def _finish(self, fact: facts.Finished) -> None:
        progress = self.open[fact.id]
        progress.finished = fact
        if not self.script:
            self.results[fact.id] = view.whole(fact.text, fact.is_json)
        self.has_cut_results = self.has_cut_results or fact.shown is not None
        if progress.started:
            self.attempted.add(progress.call.identity)
        if progress.call.name == FIND_TOOLS and not fact.failed:
            query = str(msgspec.json.decode(progress.call.arguments).get("query"))
            self.searches = [*self.searches, query][-_MAX_SEARCHES:]
        if progress.inner:
            self.in_doubt.update(one.call.name for one in progress.inner.unfinished())
            if self.is_inner:
                self.writes += progress.inner.all_writes()
        elif fact.unknown:
            self.in_doubt.add(progress.call.name)
        if progress.is_write:
            self.writes.append(view.write_line(progress.call, progress.outcome))
        if all(progress.finished for progress in reversed(self.open.values())):
            self._close_round()

    def _close_round(self) -> None:
        # Only now, since the calls of this round were written before any of its results.
        for progress in self.open.values():
            if progress.started and progress.finished:
                self.provenance.add(progress.finished.origin, progress.finished.text)
            elif progress.decided:
                self.provenance.add_words(progress.decided.reason)
        if self.script:
            self.answers += map(Answered.of, self.open.values())
            self.messages.pop()
        else:
            self._show_results()
        self.open = {}

    def _show_results(self) -> None:
        results, round_ = ToolResults([]), 0
        for id, progress in self.open.items():
            call, finished = progress.call, progress.finished
            assert finished
            # A snapshot may have left out the result, since `open` has it too.
            whole = self.results.get(id) or view.whole(finished.text, finished.is_json)
            edited = call if progress.is_edited else None
            results.pairs.append((call, view.shown(finished, whole, edited)))
            results.outcomes[id] = progress.outcome
            if finished.shown is not None:
                results.lengths[id] = len(whole)
            if finished.images:
                results.images[id] = finished.images
            if finished.extra:
                results.extras[id] = finished.extra
            round_ = hash((round_, call.name, call.arguments, finished.text, *finished.images))
        self.messages.append(results)
        self.stale_rounds = self.stale_rounds + 1 if round_ in self._rounds else 0
        self._rounds.add(round_)

    def _compact(self, fact: facts.Compacted) -> None:
        self.usage += fact.usage
        if fact.shown is not None:
            self.messages = view.cut(self.messages, fact.upto, fact.shown)
        elif fact.summary is None:
            self.messages = view.trim(self.messages, fact.upto)
        else:
            self.messages = view.summarise(self.messages, fact.upto, fact.summary, self.date)
        self.transcript = Transcript(self.messages)
        self.has_cut_results = self.has_cut_results or fact.summary is None
