"""Asks a model through `around_model`. A reply is checked and stored only after the hooks."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from toolhand.agent.hooks import Hook, through
from toolhand.errors import UsageError
from toolhand.messages import (
    Call,
    Delta,
    Discard,
    Emit,
    Message,
    Reply,
    Request,
    Text,
    ToolResults,
    Transcript,
    User,
)
from toolhand.messages.usage import RequestUsage
from toolhand.model.keywords import request_fields
from toolhand.model.model import Model
from toolhand.support.lenient import dumps, loads
from toolhand.support.text import clean
lazy from toolhand.session import exchange

type Change = Callable[[str], str]

# Fields of a message that hold no prose. A change to one would only make the request invalid.
_STRUCTURE = {"type", "cache_control", "media_type", "image_url", "input_audio", "file_data"}


@dataclass(frozen=True, slots=True)
class ModelCall:
    """A request that is about to be sent. `copy.replace(call, …)` makes a changed one."""

    model: Model
    prompt: str  # the user's latest message
    instructions: str
    fields: dict[str, Any]  # of the request, such as temperature
    stream: bool  # False holds the reply back until the hooks have seen it
    request: Request = field(repr=False)
    deps: Any = field(default=None, repr=False)
    is_summary: bool = False  # it asks for a summary of a long conversation, not for a reply

    @property
    def messages(self) -> tuple[dict[str, Any], ...]:
        """A copy of the conversation as OpenAI chat messages. `redacted` changes what is sent."""
        return tuple(exchange.view_to_messages(self.request.transcript.messages))

    def redacted(self, change: Change) -> ModelCall:
        """The call with `change` applied to each text in it. The session keeps the originals."""
        messages = [_changed(message, change) for message in self.request.transcript.messages]
        request = dataclasses.replace(self.request, transcript=Transcript(messages))
        prompt, instructions = change(self.prompt), change(self.instructions)
        return dataclasses.replace(self, prompt=prompt, instructions=instructions, request=request)


class NoSummary(Exception):
    """A hook answered a request for a summary by itself, and that is no summary."""


async def ask_through(
    hooks: Sequence[Hook[ModelCall]], call: ModelCall, spent: list[RequestUsage], emit: Emit | None
) -> Reply:
    """The reply as the hooks leave it. A summary is always the model's own."""
    asking = _Asking(spent, emit)
    try:
        reply = await through(hooks, asking.proceed, call)
    except Exception:
        asking.take_back("the reply was not used")
        raise
    if call.is_summary:
        if asking.original is None:
            raise NoSummary
        return Reply(asking.original)
    if isinstance(reply, str):
        reply = Reply(reply)
    if not isinstance(reply, Reply) or not (reply.text or reply.calls):
        raise UsageError("An around_model hook must return what proceed gave it, or some text.")
    if reply.text != asking.original:
        # The endpoint's own record of the reply, and its reasoning, may hold the old text.
        dropped: dict[str, Any] = {} if reply.calls else {"reasoning": None, "echo": {}}
        reply = replace(reply, text=clean(reply.text), origin="private", **dropped)
        asking.take_back("a hook replaced the reply")
    if emit and reply.text and not asking.has_shown:
        emit(Text(reply.text))
    return replace(reply)  # a hook may keep its own, as a cache does


class _Asking:
    """The model's side of the hooks. It knows what the model said, and what was shown of that."""

    def __init__(self, spent: list[RequestUsage], emit: Emit | None) -> None:
        self._spent, self._emit, self.has_shown = spent, emit, False
        self.original: str | None = None

    async def proceed(self, call: ModelCall) -> Reply:
        if not isinstance(call, ModelCall):
            raise UsageError("An around_model hook must give proceed its call, or a copy of it.")
        self.take_back("the reply is being asked for again")
        fields = request_fields({"extra_body": call.fields})
        request = dataclasses.replace(call.request, system=call.instructions, settings=fields)
        show = self._show if self._emit and call.stream else None
        reply = await call.model.reply(request, self._spent, show)
        self.original = reply.text
        return reply

    def take_back(self, reason: str) -> None:
        if self.has_shown:
            self._show(Discard(reason))
            self.has_shown = False

    def _show(self, delta: Delta) -> None:
        assert self._emit
        self.has_shown = True
        self._emit(delta)


def _changed(message: Message, change: Change) -> Message:
    if isinstance(message, ToolResults):
        pairs = [(_changed_call(call, change), change(text)) for call, text in message.pairs]
        extras = {id: _changed_fields(extra, change) for id, extra in message.extras.items()}
        return replace(message, pairs=pairs, extras=extras)
    if isinstance(message, User):
        parts, extra = _changed_fields([message.parts, message.extra], change)
        return replace(message, text=change(message.text), parts=parts, extra=extra)
    calls = [_changed_call(call, change) for call in message.calls]
    reasoning = message.reasoning and change(message.reasoning)
    changed = replace(message, text=change(message.text), calls=calls, reasoning=reasoning)
    name = message.echo.get("name")  # a client's own field, as in `User.extra`
    if changed == message and name == _changed_fields(name, change):
        return message
    # Fields that go back untouched may quote the old text. One that is None holds no text itself.
    return replace(changed, echo={k: v for k, v in message.echo.items() if v is None})


def _changed_fields(value: Any, change: Change) -> Any:
    """A message's parts or extra fields, with each text changed and any encoded file left whole."""
    if isinstance(value, list):
        return [_changed_fields(item, change) for item in value]
    if isinstance(value, dict) and value.get("type") != "base64":
        return {k: v if k in _STRUCTURE else _changed_fields(v, change) for k, v in value.items()}
    return change(value) if isinstance(value, str) else value


def _changed_call(call: Call, change: Change) -> Call:
    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(changed, value))
        if isinstance(value, str):
            return change(value)
        is_same = type(value) is not int or change(str(value)) == str(value)
        return value if is_same else change(str(value))

    if call.precedes:
        call = replace(call, precedes=_changed_call(call.precedes, change))
    arguments = changed(before := loads(call.arguments))
    return call if arguments == before else replace(call, arguments=dumps(arguments), written=None)
