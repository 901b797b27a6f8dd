"""The small interfaces of the model layer. `Model` stacks repliers on a transport."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from msgspec import Struct

from toolhand.messages import Emit, Reply, Request
from toolhand.messages.usage import RequestUsage
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk, Quirks
from toolhand.wire.reader import Doubt
from toolhand.wire.relayed import Relayed

type Receive = Callable[[bytes], bool]  # takes more of the reply, and says whether it is complete


class Attempts(Struct):
    """What all the tries for one reply share."""

    quirks: Quirks
    spent: list[RequestUsage] = []
    guesses: dict[Quirk, Failure] = {}  # each with what suggested it
    waiting_on: Failure | None = None  # between two tries
    has_called_natively: Callable[[], bool] = bool  # the endpoint, at any time
    relayed: Relayed | None = None  # set when the reply is for a proxy's client
    # What the latest try left open.
    doubt: Doubt | None = None
    lacks_call: bool = False  # the server reported a call, and sent none


class Replier(Protocol):
    def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Awaitable[Reply]:
        """Get a reply, or raise Failure. With `emit`, ask for a stream and pass it on."""


class Transport(Protocol):
    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        """Send a JSON request. Pass on the reply, JSON or server-sent events, as it comes."""


class Capabilities:
    """What a server can say of its model. This one, for hosted providers, is asked nothing."""

    async def drops_tools(self) -> bool:
        return False

    async def is_blind(self) -> bool:
        """Whether the model is known to take no images."""
        return False

    async def context(self) -> int | None:
        """The limit in tokens."""
        return None

    async def size(self) -> float | None:
        """Billions of parameters."""
        return None
