"""The transport for an endpoint on the network."""

import asyncio
import email.utils
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from toolhand.errors import UsageError
from toolhand.model.transport import Failure, Receive
from toolhand.support import http

_HUNG_UP = (aiohttp.ServerDisconnectedError, ConnectionResetError)
_GATHER = 0.005  # seconds
_LINGER = 0.25  # seconds to wait for the end of a complete stream, to keep its connection


def parse_base_url(text: str) -> URL:
    try:
        url = URL(text.strip().rstrip("/").removesuffix("/chat/completions"))
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("The base URL must look like http://localhost:8000/v1.")
    return url


class Remote:
    def __init__(self, base: URL, headers: dict[str, str]) -> None:
        self._base = base
        self._headers = {"Content-Type": "application/json", **headers}
        self._urls: dict[str, URL] = {}

    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        if path not in self._urls:
            self._urls[path] = (self._base / path).with_query(self._base.query)
        try:
            response = await http.request(
                "POST", self._urls[path], data=http.payload(body), headers=self._headers
            )
        except http.ERRORS as error:
            failure = Failure(http.explain(error))
            failure.unreachable = not isinstance(error, _HUNG_UP)
            failure.most_retries = 2 if failure.unreachable else None
            raise failure from None
        async with response:
            try:
                if response.status >= 300:
                    raise await _refusal(response)
                await _pass_on(response, receive)
            except http.ERRORS as error:
                failure = Failure(f"The connection broke: {http.explain(error)}")
                failure.dropped = True
                raise failure from None

    async def probe(self, path: str) -> dict[str, Any]:
        base = self._base.path.rstrip("/")
        url = self._base.with_path(
            base.removesuffix("/v1") + path if path[0] == "/" else f"{base}/{path}"
        )
        with suppress(*http.ERRORS, msgspec.DecodeError):
            async with (
                asyncio.timeout(5),
                await http.request("GET", url, headers=self._headers) as response,
            ):
                if response.status == 200:
                    return msgspec.json.decode(await http.read(response), type=dict[str, Any])
        return {}


async def _pass_on(response: aiohttp.ClientResponse, receive: Receive) -> None:
    content, quick_reads, last_read = response.content, 0, 0.0
    while chunk := await content.readany():
        if receive(chunk):
            if not content.at_eof():
                with suppress(*http.ERRORS):
                    async with asyncio.timeout(_LINGER):
                        await content.readany()
            return
        now = time.monotonic()
        quick_reads = quick_reads + 1 if now - last_read < _GATHER and len(chunk) < 4096 else 0
        if quick_reads >= 8:
            await _gather(response)
        last_read = time.monotonic()


async def _gather(response: aiohttp.ClientResponse) -> None:
    """Waking up costs more than reading, so a very fast stream is read a few chunks at a time."""
    transport = response.connection and response.connection.transport
    if transport and transport.is_reading():
        transport.pause_reading()
        try:
            await asyncio.sleep(_GATHER)
        finally:
            if not transport.is_closing():
                transport.resume_reading()


async def _refusal(response: aiohttp.ClientResponse) -> Failure:
    if response.status < 400:
        target = URL(response.headers.get("Location", "")).with_query(None)
        return Failure(f"It redirects to {target}; set the base URL to match", response.status)
    failure = Failure.from_body(await http.read(response) or b"no details", response.status)
    failure.wait, failure.is_refusal = _requested_wait(response.headers), True
    failure.final = response.headers.get("x-should-retry") == "false"
    return failure


def _requested_wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        date = email.utils.parsedate_to_datetime(headers["retry-after"])
        return max(0, date.timestamp() - time.time())
    return None
