"""How a request's bytes reach a model, and how it says no."""

from collections.abc import Callable
from typing import Any, Protocol


class Failure(Exception):
    """One attempt failed. `Model` decides whether to adapt, try again or give up."""

    def __init__(
        self, message: str, status: int | None = None, *, body: str = "", wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status  # None when the reply never came, or broke off
        self.body = body or message
        self.wait = wait  # the pause in seconds that the server asked for


class Transport(Protocol):
    async def post(self, path: str, body: bytes, receive: Callable[[bytes], None]) -> None:
        """Send a JSON request. Pass on the reply, JSON or server-sent events, as it comes."""

    async def probe(self, path: str) -> dict[str, Any]:
        """Read a JSON object from beside the API, such as /props. Empty if there is none."""
