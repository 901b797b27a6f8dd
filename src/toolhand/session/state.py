"""What the log amounts to, folded forward so that a step costs the same at any length."""

import hashlib
import itertools
import re
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from toolhand.messages.messages import Call, Reply, Results, Transcript, User
from toolhand.messages.usage import RequestUsage
from toolhand.session import view
from toolhand.session.facts import (
    Asked,
    Compacted,
    Decided,
    Fact,
    Finished,
    Instructed,
    Reason,
    Started,
)

_MAX_FOUND = 30


@dataclass(frozen=True)
class Pending:
    """A question about a call. It waits for `session.approve(id)` or `session.deny(id)`."""

    id: str  # of this question alone; the first about a call that never started has the call's id
    name: str
    arguments: dict[str, Any]
    reason: Reason = "approval"
    preview: str | None = None
    call_id: str = ""


@dataclass(slots=True)
class Progress:
    """How far one call of the latest reply has come."""

    call: Call
    asked: Asked | None = None
    decided: Decided | None = None
    started: bool = False
    finished: Finished | None = None
    question_id: str = ""  # of `asked`


def identity(call: Call) -> tuple[str, bytes]:
    """The same for two calls that differ only in spelling."""
    values = msgspec.json.decode(call.normalised or call.arguments)
    arguments = msgspec.json.encode(values, order="sorted")
    return call.name, hashlib.blake2b(arguments, digest_size=16).digest()


class State:
    def __init__(self) -> None:
        self.transcript = Transcript()  # what the model is sent
        self.open: dict[str, Progress] = {}  # emptied when every call has its result
        self.ids: dict[str, None] = {}  # of calls and of questions, in order
        self.results: dict[str, str] = {}  # whole, though the view may cut them
        self.usage: list[RequestUsage] = []
        self.instructions = self.first_date = self.date = ""
        self.answer: Reply | None = None
        self.has_cut_results = False
        self.found: list[str] = []  # tools that the model has looked up
        self.in_doubt: set[str] = set()  # tools whose last call has an unknown outcome
        # Since the user's last prompt:
        self.attempted: set[tuple[str, bytes]] = set()  # even a failed call may have had an effect
        self.has_had_a_valid_call = False
        self.corrections = 0
        self.stale_rounds = 0  # in a row, with no new call or result
        self._rounds: set[int] = set()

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
            )
            for progress in self.open.values()
            if progress.asked and not progress.decided and not progress.finished
        ]

    def apply(self, fact: Fact) -> None:
        if isinstance(fact, Reply):
            self.transcript.messages.append(fact)
            self.usage += fact.usage
            self.open = {call.id: Progress(call) for call in fact.calls}
            self.ids.update(dict.fromkeys(self.open))
            self.answer = None if fact.calls else fact
        elif isinstance(fact, Started):
            self._start(self.open[fact.id])
        elif isinstance(fact, Finished):
            self._finish(fact)
        elif isinstance(fact, User):
            self._hear(fact)
        elif isinstance(fact, Asked):
            self._ask(fact)
        elif isinstance(fact, Decided):
            self.open[fact.id].decided = fact
        elif isinstance(fact, Instructed):
            self.instructions = f"{self.instructions}\n\n{fact.text}".strip()
        elif isinstance(fact, Compacted):
            self._compact(fact)

    def _hear(self, user: User) -> None:
        self.date = user.date or self.date
        if not self.first_date and not self.transcript.messages:
            # The first date goes in the system message, and later ones beside their prompts.
            self.first_date, user = self.date, replace(user, date=None)
        self.transcript.messages.append(user)
        self.answer = None
        self.corrections = self.corrections + 1 if user.automatic else 0
        if not user.automatic:
            self.attempted, self.has_had_a_valid_call = set(), False
            self.stale_rounds, self._rounds = 0, set()

    def _ask(self, asked: Asked) -> None:
        """Open a question under an id that no earlier decision can have named."""
        progress, question_id = self.open[asked.id], asked.id
        if progress.asked or progress.started:
            numbered = (f"{asked.id}.{number}" for number in itertools.count(2))
            question_id = next(id for id in numbered if id not in self.ids)
        self.ids[question_id] = None
        progress.asked, progress.decided, progress.question_id = asked, None, question_id
        self.has_had_a_valid_call = True

    def _start(self, progress: Progress) -> None:
        self.in_doubt.discard(progress.call.name)
        self.open[progress.call.id] = Progress(progress.call, started=True)
        self.has_had_a_valid_call = True

    def _finish(self, fact: Finished) -> None:
        progress = self.open[fact.id]
        progress.finished, self.results[fact.id] = fact, fact.text
        self.has_cut_results = self.has_cut_results or fact.shown is not None
        if progress.started:
            self.attempted.add(identity(progress.call))
        if progress.call.name == view.FIND_TOOLS:
            self.found = [*self.found, *re.findall(r"(?m)^([\w-]+): ", fact.text)][-_MAX_FOUND:]
        if fact.unknown:
            self.in_doubt.add(progress.call.name)
        done = [(p.call, p.finished) for p in self.open.values() if p.finished]
        if len(done) < len(self.open):
            return
        self.transcript.messages.append(Results([(call, view.shown(f)) for call, f in done]))
        self.open = {}
        round_ = hash(tuple((call.name, call.arguments, f.text) for call, f in done))
        self.stale_rounds = self.stale_rounds + 1 if round_ in self._rounds else 0
        self._rounds.add(round_)

    def _compact(self, fact: Compacted) -> None:
        self.usage += fact.usage
        messages = self.transcript.messages
        if fact.shown is not None:
            messages = view.cut(messages, fact.upto, fact.shown, self.results)
        elif fact.summary is None:
            messages = view.trim(messages, fact.upto)
        else:
            messages = view.summarise(messages, fact.upto, fact.summary, self.date)
        self.transcript = Transcript(messages)
        self.has_cut_results = self.has_cut_results or fact.summary is None
