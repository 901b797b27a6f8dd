"""What a proxy needs of an endpoint's reply, beyond what an agent does."""

from collections.abc import Collection
from contextvars import ContextVar

from toolhand.messages import Reasoning, Request
from toolhand.wire.encoding import Json


class BlockEnd(Reasoning, frozen=True):
    """Marks where one of Anthropic's blocks ends among a stream's deltas. It has no text."""

    block: Json


class Relayed:
    """Gathers the fields that we do not read, for a client that speaks the endpoint's own API."""

    def __init__(self, path: str = "") -> None:
        self.path = path  # of the client's API
        self._empty_replies = self._cut_replies = 0
        self.begin()

    def begin(self) -> None:
        """Forget the last attempt."""
        self.id = self.model = ""
        self.refusal: str | None = None  # as `Outcome.refusal`
        self.fields: Json = {}
        self.choice: Json = {}
        self.message: Json = {}
        self.usage: Json = {}

    def takes_cut(self) -> bool:
        """Whether a reply that was cut off in its calls goes to the client. The first goes back."""
        self._cut_replies += 1
        return self._cut_replies > 1

    def takes_empty(self, request: Request, is_cut: bool) -> bool:
        """Whether an empty reply goes to the client. One that may be a lost call is retried."""
        self._empty_replies += 1
        is_final = is_cut or not request.offer.functions or self._empty_replies > 1
        return is_final and not request.schema


relaying: ContextVar[Relayed | None] = ContextVar("relaying", default=None)


def unknown(fields: object, known: Collection[str] = ()) -> Json:
    """The fields of an object that are set, and are not among the known ones."""
    if not isinstance(fields, dict):
        return {}
    return {key: value for key, value in fields.items() if key not in known and value is not None}


def extend(whole: Json, piece: Json) -> None:
    """Add a stream's piece to what came before it. Lists grow, and other values are replaced."""
    for key, value in piece.items():
        if isinstance(value, list) and isinstance(whole.get(key), list):
            whole[key] += value
        else:
            whole[key] = value
