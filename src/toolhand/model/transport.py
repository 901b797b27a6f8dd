"""How a request's bytes reach a model, and how it says no."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

Receive = Callable[[bytes], bool]  # takes more of the reply, and says whether it is complete


class Failure(Exception):
    """One attempt failed. `Model` decides whether to adapt, try again or give up."""

    def __init__(self, message: str, status: int | None = None, *, final: bool = False) -> None:
        super().__init__(message)
        self.status = status  # None when the reply never came, or broke off
        self.final = final  # trying again cannot help
        self.body = message
        self.wait: float | None = None  # the pause in seconds that the server asked for
        self.generation = ""  # what the model wrote, where the server could not parse it
        self.most_retries: int | None = None
        self.is_refusal = False  # an HTTP status, with no part of a reply
        self.unreachable = False  # no connection was made
        self.dropped = False  # the connection broke during the reply

    @classmethod
    def from_body(cls, body: bytes, status: int | None = None) -> Failure:
        """Read any endpoint's error. Inside a 200, the status is the one that the error names."""
        text = body[:20_000].decode(errors="replace")
        error: Any = text
        generation = None
        with suppress(ValueError, RecursionError):
            error = json.loads(body[:1_000_000])
            text = json.dumps(error, ensure_ascii=False)[:20_000]  # patterns must see Chinese
        while isinstance(error, list | dict) and error:
            if isinstance(error, list):
                error = error[0]
                continue
            generation = generation or error.get("failed_generation")
            codes = [str(error.get(key)) for key in ("code", "status_code", "status")]
            status = status or next((int(c) for c in codes if c in _STATUSES), None)
            inner = next(filter(None, map(error.get, ("error", "message", "detail"))), None)
            if inner is None or inner is True:
                break
            error = inner
        failure = cls(str(error), status)
        failure.body, failure.generation = text, str(generation or "")
        return failure


_STATUSES = set(map(str, range(400, 600)))


class Transport(Protocol):
    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        """Send a JSON request. Pass on the reply, JSON or server-sent events, as it comes."""

    async def probe(self, path: str) -> dict[str, Any]:
        """Read a JSON object from the API (models) or beside it (/props), or else nothing."""
