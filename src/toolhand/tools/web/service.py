"""One JSON request to a web service, with its failures put in words."""

import asyncio
from typing import Any

import msgspec

from toolhand.errors import ToolError
from toolhand.redact import redact, redact_url, secrets_in
from toolhand.support import http
from toolhand.wire.failure import Failure

SECONDS = 20


async def fetch(service: str, url: str, key: str = "", **options: Any) -> dict[str, Any]:
    """Get a service's JSON object, with POST when there is `json`."""
    method = "POST" if "json" in options else "GET"
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with (
            asyncio.timeout(SECONDS),
            await http.request(method, url, headers=headers, **options) as response,
        ):
            status, body = response.status, await http.read(response)
    except http.ERRORS as error:
        raise ToolError(f"{service} cannot be reached: {http.explain(error)}.") from None
    try:
        reply = msgspec.json.decode(body, type=dict[str, Any])
    except msgspec.DecodeError:
        reply = None
    if status == 200 and reply is not None and not reply.get("error"):
        return reply
    reason = str(reply.get("reason") or Failure.from_body(body)) if reply else "no JSON"
    reason = redact(reason, [key, *secrets_in(url)])[:200]
    if status == 429 or reason == "RateLimited":
        raise ServiceError(f"{service} is rate limited ({reason}); try again later.", status)
    raise ServiceError(f"{service} answered {status}: {reason}.", status)


def recipient(service: str, url: str) -> str:
    """Whom a call goes to, for the person who is asked about it."""
    return f"{service}, at {redact_url(url)}"


class ServiceError(ToolError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
