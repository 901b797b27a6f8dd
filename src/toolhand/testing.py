"""A scripted model for your own tests. Its replies go through the real parser, with no socket."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from toolhand.model.endpoint import Endpoint
from toolhand.model.model import Model
from toolhand.model.protocol import Capabilities, Receive, Transport
from toolhand.wire.encoding import Json

# Text, a call, several calls, or a whole assistant message.
Scripted = str | Json | Sequence[Json]


def call(name: str, /, **arguments: Any) -> Json:
    """A tool call for a script."""
    return {"type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def as_message(reply: Scripted) -> Json:
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    if isinstance(reply, dict) and "function" not in reply:
        return {"role": "assistant", **reply}
    return {"role": "assistant", "tool_calls": [reply] if isinstance(reply, dict) else list(reply)}


class ScriptedModel(Model):
    """Gives its replies in order. A function among them makes its reply from the request."""

    def __init__(self, *replies: Scripted | Callable[[Json], Scripted], **options: Any) -> None:
        self.requests: list[Json] = []
        self._replies: Iterator[Scripted | Callable[[Json], Scripted]] = iter(replies)
        super().__init__(Endpoint("scripted", "scripted:"), **{"retries": 0, **options})

    def _connect(self, headers: Mapping[str, str]) -> tuple[Transport, Capabilities]:
        return self, Capabilities()

    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        self.requests.append(request := json.loads(body))
        reply = next(self._replies, None)
        if reply is None:
            raise AssertionError(f"The script has no reply for request {len(self.requests)}.")
        message = as_message(reply(request) if callable(reply) else reply)
        # A token is taken for four bytes, so that budgets and prices can be tested.
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(str(message)) // 4}
        choices = [{"message": message, "finish_reason": "stop"}]
        receive(json.dumps({"choices": choices, "usage": usage}).encode())
