"""What the APIs share when we are the server: a client's tools, and the answer that it is owed.

A client's request is read into chat's messages and field names, whichever API it came in.
"""

import os
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from toolhand.messages import Call
from toolhand.messages.usage import Usage
from toolhand.support.lenient import dumps, loads
from toolhand.wire.encoding import Json, encode
from toolhand.wire.relayed import Relayed

ADDED_TOOLS = "tools"  # the role of a message of ours, for tools that a history brings
_FREE_FORM = "input"  # the one parameter of a free-form tool, as a function


class ClientTool(NamedTuple):
    """A client's tool as a plain function, with what it takes to give a call back."""

    function: Json
    name: str  # as the client knows it
    kind: Literal["function", "custom", "search", "hosted"] = "function"
    namespace: str = ""


class Choice(NamedTuple):
    mode: str = "auto"  # or "none", "required", or a function's name
    allowed: frozenset[str] | None = None  # the functions that may be called, if not all
    is_parallel: bool = True


class Outcome(NamedTuple):
    """The end of a run, as the client is told of it."""

    text: str
    reasoning: str
    calls: list[tuple[Call, ClientTool]]
    is_cut: bool
    usage: Usage
    fields: Json  # of our own, to set beside the API's
    refusal: str | None = None  # the model's words if it refused, or "" if it was stopped
    output: Json | None = None  # the reply's signed thinking and its layout


class Problem(NamedTuple):
    status: int
    message: str
    is_overflow: bool = False


class Answer:
    """Writes one answer for a client, whole or as events. A subclass knows one API."""

    id_prefix = ""

    def __init__(self, model: str, request: Json) -> None:
        self.id, self.model = self.id_prefix + os.urandom(12).hex(), model
        self.request, self.created = request, int(time.time())
        self.upstream = Relayed()

    def take_upstream_id(self) -> None:
        """Go by the endpoint's own id and model. Call it before anything is written."""
        self.id, self.model = self.upstream.id or self.id, self.upstream.model or self.model

    def with_upstream_usage(self, counts: Json, usage: Usage) -> Json:
        """Our counts over the endpoint's own, unless those cover only one of several requests."""
        theirs = self.upstream.usage if len(usage.requests) == 1 else {}
        details = [key for key in counts if type(counts[key]) is type(theirs.get(key)) is dict]
        return theirs | counts | {key: theirs[key] | counts[key] for key in details}

    def whole(self, outcome: Outcome) -> Json:
        raise NotImplementedError

    def reasoning(self, text: str) -> bytes:
        raise NotImplementedError

    def text(self, text: str) -> bytes:
        raise NotImplementedError

    def block_end(self, block: Json) -> bytes:
        """The events for the end of a block, from an endpoint of the client's own API."""
        raise NotImplementedError

    def end(self, outcome: Outcome) -> bytes:
        """The events that follow the last text."""
        raise NotImplementedError

    def keep_alive(self) -> bytes:
        raise NotImplementedError

    def failed(self, problem: Problem) -> bytes:
        """The events that end a stream that has begun."""
        raise NotImplementedError

    @staticmethod
    def error(problem: Problem) -> Json:
        """An error's body, in the shape that both of OpenAI's APIs use."""
        kind = "invalid_request_error" if problem.status < 500 else "server_error"
        code = "rate_limit_exceeded" if problem.status == 429 else None
        code = "context_length_exceeded" if problem.is_overflow else code
        return {"error": {"message": problem.message, "type": kind, "param": None, "code": code}}


class Front(NamedTuple):
    """The serving half of one API's codec."""

    path: str
    history: str  # the field that holds the conversation
    system: str  # the field that holds the instructions, if there is one
    read_item: Callable[[Json], list[Json]]  # as chat messages
    read_tools: Callable[[list[Json]], list[ClientTool]]
    read_choice: Callable[[str | Json], Choice]
    read_fields: Callable[[Json], Json]  # under chat's names, less those that only this API has
    answer: type[Answer]
    joins_replies: bool = True  # an assistant's items in a row are one reply


def named_event(data: Json) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (data["type"].encode(), encode(data))


def free_form_function(name: str, description: str, grammar: str | None) -> Json:
    """A tool that takes any text, as a function of one string."""
    told = f'Give the whole input as the string "{_FREE_FORM}", whatever is said above about JSON.'
    rules = f"The input must match this grammar:\n{grammar}" if grammar else ""
    schema = {"properties": {_FREE_FORM: {"type": "string"}}, "required": [_FREE_FORM]}
    return {
        "name": name,
        "description": "\n\n".join(filter(None, [description, told, rules])),
        "parameters": {"type": "object", **schema},
    }


def free_form_arguments(text: str) -> str:
    return dumps({_FREE_FORM: text})


def free_form_text(call: Call) -> str:
    text: str = loads(call.arguments)[_FREE_FORM]
    return text


def hosted(spec: Json) -> ClientTool:
    """A tool that only the API's maker can run, such as its web search."""
    return ClientTool({}, spec["type"], "hosted")
