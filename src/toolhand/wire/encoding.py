"""What all APIs' requests share: tools, settings, and a history that is encoded only once."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from toolhand.messages import Call, Message, Reply, Request, User
from toolhand.messages.names import safe_name
from toolhand.wire.quirks import Quirk, Quirks

Json = dict[str, Any]
encode = msgspec.json.encode
BESIDE = "beside"  # in a function: the fields that a chat client set next to it
# In a message: {"content": its blocks}, as a Messages client sent them, if chat has no such form.
BLOCKS = "anthropic_blocks"
# Chat's fields that the other APIs refuse.
CHAT_ONLY = {"n", "stream_options", "stop", "seed", "frequency_penalty", "presence_penalty"}
CHAT_ONLY |= {"logit_bias", "logprobs", "prediction", "modalities", "audio", "web_search_options"}


def history(request: Request, key: object, write: Callable[[int], list[Json]]) -> list[bytes]:
    """Each message as JSON, from `write(position)`, without the brackets of a list."""
    transcript = request.transcript
    encoded: list[bytes] = transcript.derived.setdefault(key, [])
    for position in range(len(encoded), len(transcript.messages)):
        encoded.append(encode(write(position))[1:-1])
    return encoded


def turns(message: Message, quirks: Quirks) -> list[Message]:
    """The message, or its share of turns that have one call each, for an endpoint that needs so."""
    if Quirk.ONE_CALL_A_TURN not in quirks or isinstance(message, User):
        return [message]
    if isinstance(message, Reply):
        return [replace(message, calls=message.calls[:1])]
    split: list[Message] = []
    for call, text in message.pairs:
        split += [Reply(calls=[call]), replace(message, pairs=[(call, text)])]
    return split[1:]  # the first call stays in the reply that made it


def body(fields: Json, name: str, items: list[bytes], postscript: str) -> bytes:
    """A request's bytes. The history goes last, so that each extends the one before it."""
    if postscript:
        items = [*items, encode({"role": "user", "content": postscript})]
    parts = list(filter(None, items)) or [b""]
    parts[0] = b'%s,"%s":[%s' % (encode(fields)[:-1], name.encode(), parts[0])
    parts[-1] += b"]}"
    return b",".join(parts)  # the history's only copy


def functions(request: Request, quirks: Quirks) -> list[Json]:
    listed = []
    for function in request.offer.functions:
        name = function["name"]
        sent = {**function, "name": safe_name(name)}
        sent.pop(BESIDE, None)
        if sent["name"] != name:  # the real name may be all that says what the tool does
            sent["description"] = f"{name}: {function.get('description', '')}".strip()
        if Quirk.NO_STRICT in quirks:
            sent.pop("strict", None)
        listed.append(sent)
    return listed


def cached_tools(request: Request, key: object, make: Callable[[], Any]) -> Any:
    if key not in request.offer.encoded:
        request.offer.encoded[key] = make()
    return request.offer.encoded[key]


def as_object(call: Call) -> msgspec.Raw:
    """A call's arguments, to be written as they are. An event's data must be one line."""
    return msgspec.Raw(call.arguments.replace("\n", " ").replace("\r", " "))


def as_users(instruction: User) -> User:
    """A system message in mid-history, as a user's message that says what it is."""
    return User(f"<system>\n{instruction.text}\n</system>", automatic=True)


def user_text(message: User) -> str:
    return f"{message.text}\n\n(Today is {message.date}.)" if message.date else message.text
