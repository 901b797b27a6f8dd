"""What the log amounts to, folded forward so that a step costs the same at any length."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from toolhand.messages import Call, CallOutcome, Message, Reply, ToolResults, Transcript, User
from toolhand.messages.usage import RequestUsage
from toolhand.session import facts, view
from toolhand.session.provenance import Provenance

_MAX_SEARCHES = 30
_MAX_IDS = 2000  # in a snapshot: the latest, so that an old approval cannot meet a new call


@dataclass(frozen=True)
class Pending:
    """A question about a call. It waits for `session.approve(id)` or `session.deny(id)`."""

    id: str  # of this question alone; the first about a call that never started has the call's id
    name: str
    arguments: dict[str, Any]
    reason: facts.Reason = "approval"
    preview: str | None = None
    call_id: str = ""
    why: str = ""  # in words, if the call would send something
    scope: list[str] = field(default_factory=list)  # what it acts on: a file, or the recipients
    is_protected: bool = False  # no standing approval should answer this


@dataclass(slots=True)
class Progress:
    """How far one call of the latest reply has come."""

    call: Call
    asked: facts.Asked | None = None
    decided: facts.Decided | None = None
    started: bool = False
    finished: facts.Finished | None = None
    question_id: str = ""  # of `asked`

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


class State(msgspec.Struct, omit_defaults=True, dict=True):
    """The folded log. Temporal stores it in place of the log, so only add fields."""

    messages: list[Message] = []  # the view, which is what the model is sent
    open: dict[str, Progress] = {}  # emptied when every call has its result
    ids: list[str] = []  # of calls and of questions
    results: dict[str, str] = {}  # whole, though the view may cut them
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
    def _rounds(self) -> set[int]:
        return set()

    @property
    def answer(self) -> Reply | None:
        last = self.messages[-1] if self.is_answered else None
        return last if isinstance(last, Reply) else None

    @property
    def pending(self) -> list[Pending]:
        return [
            Pending(
                id=progress.question_id,
                name=progress.call.name,
                arguments=msgspec.json.decode(progress.call.arguments),
                reason=progress.asked.reason,
                preview=progress.asked.preview,
                call_id=progress.call.id,
                why=progress.asked.why,
                scope=progress.asked.scope,
                is_protected=progress.asked.is_protected,
            )
            for progress in self.open.values()
            if progress.asked and not progress.decided and not progress.finished
        ]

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
            self.is_answered = not fact.calls
            if fact.origin != "none":
                self.provenance.add(fact.origin)
        elif isinstance(fact, facts.Started):
            self._start(self.open[fact.id])
            self.provenance.pieces_sent += fact.pieces
        elif isinstance(fact, facts.Finished):
            self._finish(fact)
        elif isinstance(fact, User):
            self._add_prompt(fact)
        elif isinstance(fact, facts.Asked):
            self._ask(fact)
        elif isinstance(fact, facts.Decided):
            self.open[fact.id].decided = fact
        elif isinstance(fact, facts.Instructed):
            self.instructions = f"{self.instructions}\n\n{fact.text}".strip()
        elif isinstance(fact, facts.Compacted):
            self._compact(fact)
        elif isinstance(fact, facts.Spent):
            self.usage += fact.usage

    def _add_ids(self, ids: Collection[str]) -> None:
        self.known_ids.update(ids)
        self.ids += ids

    def _add_prompt(self, user: User) -> None:
        self.date = user.date or self.date
        if not self.messages:
            self.provenance.exposure = "none"
        if not self.first_date and not self.messages:
            # The first date goes in the system message, and later ones beside their prompts.
            self.first_date, user = self.date, replace(user, date=None)
        self.messages.append(user)
        self.is_answered = False
        self.corrections = self.corrections + 1 if user.automatic else 0
        if not user.automatic:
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
        if progress.asked or progress.started:
            numbered = (f"{asked.id}.{number}" for number in itertools.count(2))
            question_id = next(id for id in numbered if id not in self.known_ids)
            self._add_ids([question_id])
        progress.asked, progress.decided, progress.question_id = asked, None, question_id
        self.has_had_a_valid_call = True

    def _start(self, progress: Progress) -> None:
        self.in_doubt.discard(progress.call.name)
        self.open[progress.call.id] = Progress(progress.call, started=True)
        self.has_had_a_valid_call = True

    def _finish(self, fact: facts.Finished) -> None:
        progress = self.open[fact.id]
        progress.finished, self.results[fact.id] = fact, fact.text
        self.has_cut_results = self.has_cut_results or fact.shown is not None
        if progress.started:
            self.attempted.add(progress.call.identity)
        if progress.call.name == view.FIND_TOOLS and not fact.failed:
            query = str(msgspec.json.decode(progress.call.arguments).get("query"))
            self.searches = [*self.searches, query][-_MAX_SEARCHES:]
        if fact.unknown:
            self.in_doubt.add(progress.call.name)
        if not all(progress.finished for progress in self.open.values()):
            return
        results, round_ = ToolResults([]), 0
        for id, progress in self.open.items():
            call, finished = progress.call, progress.finished
            assert finished
            results.pairs.append((call, view.shown(finished)))
            results.outcomes[id] = progress.outcome
            if finished.shown is not None:
                results.lengths[id] = len(finished.text)
            if finished.images:
                results.images[id] = finished.images
            if finished.extra:
                results.extras[id] = finished.extra
            # Only now, since the calls of this round were written before any of its results.
            if progress.started:
                self.provenance.add(finished.origin, finished.text)
            elif progress.decided:
                self.provenance.add_words(progress.decided.reason)
            round_ = hash((round_, call.name, call.arguments, finished.text, *finished.images))
        self.messages.append(results)
        self.open = {}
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
