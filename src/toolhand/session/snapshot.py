"""A session's state without its log. It is as large as the view, however long the log is."""

from collections.abc import Collection

from msgspec import Struct

from toolhand.messages.messages import Message, Reply, Transcript
from toolhand.messages.usage import RequestUsage
from toolhand.session.session import Session
from toolhand.session.state import Progress, State

_MAX_IDS = 2000  # the latest, so that an old approval cannot meet a new call
_AS_THEY_ARE = (
    "instructions", "first_date", "date", "has_cut_results", "found", "in_doubt", "attempted",
    "has_had_a_valid_call", "corrections", "stale_rounds",
)  # fmt: skip


class Snapshot(Struct, omit_defaults=True):
    messages: list[Message] = []
    open: dict[str, Progress] = {}
    ids: list[str] = []
    results: dict[str, str] = {}
    usage: list[RequestUsage] = []
    is_answered: bool = False
    instructions: str = ""
    first_date: str = ""
    date: str = ""
    has_cut_results: bool = False
    found: list[str] = []
    in_doubt: set[str] = set()
    attempted: set[tuple[str, bytes]] = set()
    has_had_a_valid_call: bool = False
    corrections: int = 0
    stale_rounds: int = 0

    @classmethod
    def of(cls, state: State, results: Collection[str] = ()) -> Snapshot:
        """Of the whole results, it keeps only those named."""
        return cls(
            list(state.transcript.messages),
            dict(state.open),
            list(state.ids)[-_MAX_IDS:],
            {id: state.results[id] for id in results if id in state.results},
            is_answered=state.answer is not None,
            **{name: getattr(state, name) for name in _AS_THEY_ARE},
        )

    def session(self, name: str = "default") -> Session:
        """In memory. Its facts are only those appended from now on."""
        session = Session(name=name)
        state = session.state
        for field in (*_AS_THEY_ARE, "open", "results", "usage"):
            setattr(state, field, getattr(self, field))
        state.transcript, state.ids = Transcript(self.messages), dict.fromkeys(self.ids)
        if self.is_answered and isinstance(last := self.messages[-1], Reply):
            state.answer = last
        return session
