"""The APIs that we serve, and a client's request as it is read from any of them."""

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

import msgspec
from aiohttp import web
from msgspec import Raw

from toolhand.errors import UsageError
from toolhand.server import bodies
from toolhand.server.credentials import client_of
from toolhand.wire.anthropic.front import MESSAGES
from toolhand.wire.chat.front import CHAT
from toolhand.wire.chat.messages import read_content
from toolhand.wire.encoding import Json, encode
from toolhand.wire.responses.front import RESPONSES
from toolhand.wire.serving import Choice, ClientTool, Front

PREFIXES = ("/v1", "")
# Claude Code begins its system prompt with this line, and changes it in every request.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")
_NOT_SETTINGS = ("model", "tools", "tool_choice", "stream", "stream_options")

# A fraction stays as it was written, so that no digit of a call's arguments is lost.
_object = msgspec.json.Decoder(Json, float_hook=Raw).decode


class ClientRequest:
    """A request in chat's terms. Its history and tools stay as bytes until they are asked for."""

    def __init__(self, front: Front, parts: Json, size: int) -> None:
        self.front, self.size = front, size
        self.items = _items(front, parts.pop(front.history, None))
        self.tools = encode(parts.pop("tools", None) or [])
        self.body: Json = {
            name: msgspec.json.decode(encode(value)) if isinstance(value, list) else value
            for name, value in parts.items()
            if value is not None
        }
        if self.tools != b"[]":  # for an answer that repeats them, in which no line may end
            self.body["tools"] = Raw(self.tools.replace(b"\n", b" ").replace(b"\r", b" "))
        with reading(front.system):
            self.system = instructions_in({"content": self.body.get(front.system)})
        with reading("tool_choice"):
            choice = self.body.get("tool_choice")
            self.choice = front.read_choice(choice) if choice else Choice()
        skipped = (*_NOT_SETTINGS, front.system)
        self.own_fields = {k: v for k, v in self.body.items() if k not in skipped}
        with reading("A field of the request"):
            self.chat_fields = front.read_fields(self.own_fields)

    def messages(self, start: int = 0) -> list[Json]:
        """The history from one item on, as chat messages."""
        return [message for at in range(start, len(self.items)) for message in self.read(at)]

    def read(self, position: int, item: Raw | None = None) -> list[Json]:
        """One item as chat messages: this request's, or another that stood in its place."""
        try:
            return self.front.read_item(_object(item or self.items[position]))
        except _MALFORMED as error:
            raise _unreadable(f"{self.front.history}[{position}]", error) from None

    def client_tools(self, added: list[Json]) -> list[ClientTool]:
        """Its tools, then those that its history has added."""
        with reading("tools"):
            listed = msgspec.json.decode(self.tools, type=list[Json])
            return self.front.read_tools([*listed, *added])


type Handle = Callable[[web.Request, ClientRequest], Awaitable[web.StreamResponse]]


def add_fronts(app: web.Application, answer: Handle, count_tokens: Handle) -> None:
    recent = bodies.Bodies()

    async def handle(handler: Handle, front: Front, request: web.Request) -> web.StreamResponse:
        data = await bodies.read(request)
        parts = recent.split(data, front.history, client_of(request))
        return await handler(request, ClientRequest(front, parts, len(data)))

    for prefix in PREFIXES:
        for front in CHAT, RESPONSES, MESSAGES:
            app.router.add_post(f"{prefix}/{front.path}", partial(handle, answer, front))
        counting = partial(handle, count_tokens, MESSAGES)
        app.router.add_post(f"{prefix}/{MESSAGES.path}/count_tokens", counting)


def front_of(request: web.Request) -> Front:
    """The API in whose shape the client expects an error."""
    is_anthropic = "/messages" in request.path or "anthropic-version" in request.headers
    return MESSAGES if is_anthropic else CHAT


def instructions_in(message: Json) -> str:
    return _BILLING_LINE.sub("", read_content(message)[0])


_MALFORMED = (KeyError, TypeError, AttributeError, ValueError, msgspec.DecodeError)


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Turn what a malformed part of a request raises into an error that names the part."""
    try:
        yield
    except UsageError:
        raise
    except _MALFORMED as error:
        raise _unreadable(what, error) from None


def _unreadable(what: str, error: Exception) -> UsageError:
    cause = f"it has no {error}" if isinstance(error, KeyError) else error
    return UsageError(f"{what} cannot be read: {cause}.")


def _items(front: Front, history: object) -> list[Raw]:
    if front is RESPONSES and isinstance(history, str):
        return [Raw(encode({"role": "user", "content": history}))]
    if history and isinstance(history, list):
        return history
    raise UsageError(f"{front.history} must be a list with at least one message.")
