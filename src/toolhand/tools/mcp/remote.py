"""A server at a URL, over Streamable HTTP or the older SSE, and what its HTTP answers mean."""

import logging
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from toolhand.support import http
from toolhand.tools.mcp.target import MAX_MESSAGE, Target, too_long

_OLD_GREETING = re.compile(rb"^event: ?endpoint\r?$", re.M)
_GIVE_A_TOKEN = (
    'Give a valid token in its headers, as {"Authorization": "Bearer …"}. '
    "Signing in through a browser is not supported"
)
_TURNED_AWAY = {400, 401, 403, 404, 405, 406, 410, 413, 415, 429}  # before anything ran
_REMEDIES = {401: _GIVE_A_TOKEN, 403: _GIVE_A_TOKEN} | dict.fromkeys(
    [404, 405], "Check its URL, which usually ends in /mcp or /sse"
)


@dataclass
class Delivery:
    """What became of a message. The SDK's errors do not tell a refusal from a lost answer."""

    status: int = 0  # the latest
    has_answer: bool = True  # so an error is the server's own, and not the SDK's or a gateway's
    posts: int = 0  # a reply to the server's own request is one more
    refusals: int = 0

    @property
    def was_turned_away(self) -> bool:
        return 0 < self.posts == self.refusals

    def words(self) -> str:
        if self.status < 400:
            return ""
        return f"It answered HTTP {self.status}. {_REMEDIES.get(self.status, '')}".strip()


# The SDK sends each message in the context of the task that asked for it.
delivery: ContextVar[Delivery] = ContextVar("delivery")
# httpx2 logs each URL, and ours may hold a key.
logging.getLogger("httpx2").addFilter(lambda _: delivery.get(None) is None)


@asynccontextmanager
async def streams(
    target: Target, is_sse: bool, end: Callable[[Exception], None]
) -> AsyncIterator[Any]:
    """The SDK's transport. `end` is called when the connection is of no more use."""
    client = httpx2.AsyncClient(
        headers=target.headers,
        timeout=httpx2.Timeout(None, connect=10),
        transport=_Watched(httpx2.URL(target.address), is_sse, end),
    )
    if is_sse:
        async with sse_client(
            target.address, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None
        ) as opened:
            yield opened
        return
    async with (
        client,
        streamable_http_client(
            target.address,
            http_client=client,
            max_sse_event_size=None,  # _Bounded has the limit, for every kind of answer
            keep_open_on_network_error=True,
        ) as opened,
    ):
        yield opened


class _Watched(httpx2.AsyncHTTPTransport):
    def __init__(self, url: httpx2.URL, is_sse: bool, end: Callable[[Exception], None]) -> None:
        # A kept connection may be closed just as a write goes out, which would leave it in doubt.
        limits = httpx2.Limits(max_connections=None, keepalive_expiry=1)
        super().__init__(proxy=http.proxy_for(url.scheme, url.host, url.port), limits=limits)
        self._is_sse, self._end = is_sse, end

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        is_post = request.method == "POST"
        noted = delivery.get(Delivery()) if is_post or self._is_sse else Delivery()
        # After a failed POST, the SDK's SSE transport sends no more and leaves its callers waiting.
        is_vital = is_post and self._is_sse
        noted.status, noted.posts = 0, noted.posts + 1
        try:
            response = await super().handle_async_request(request)
        except httpx2.TransportError as error:
            noted.refusals += isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            if is_vital:
                self._end(error)
            raise
        noted.status, kind = response.status_code, response.headers.get("content-type", "")
        noted.refusals += noted.status in _TURNED_AWAY
        is_readable = noted.status == 200 and ("json" in kind or "event-stream" in kind)
        noted.has_answer = is_readable or (self._is_sse and response.is_success)
        if is_vital and response.is_error:
            self._end(ConnectionError("it refused a message"))
        response.stream = _Bounded(response, is_post, self._end)
        return response


class _Bounded(httpx2.AsyncByteStream):
    """An answer's body, which ends the connection if waiting for it is hopeless."""

    def __init__(self, response: httpx2.Response, is_post: bool, end: Callable[[Exception], None]):
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._body, self._is_post, self._end = response.stream, is_post, end
        self._has_events = "event-stream" in response.headers.get("content-type", "")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if self._has_events and self._is_post and _OLD_GREETING.search(chunk):
                self._end(ConnectionError("it speaks only SSE"))
            ends_event = self._has_events and (b"\n\n" in chunk or b"\r\n\r\n" in chunk)
            size = 0 if ends_event else size + len(chunk)
            if size > MAX_MESSAGE:
                self._end(too_long())
                return
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
