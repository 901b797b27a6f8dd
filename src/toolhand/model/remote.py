"""The transport for an endpoint on the network."""

import asyncio
import email.utils
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from toolhand.errors import UsageError
from toolhand.model.endpoint import Endpoint
from toolhand.model.protocol import Receive
from toolhand.model.providers import PROVIDERS, owner
from toolhand.support import http
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.quirks import Quirk

_HUNG_UP = (aiohttp.ServerDisconnectedError, ConnectionResetError)
_GATHER = 0.005  # seconds
_LINGER = 0.25  # seconds to wait for the end of a complete stream, to keep its connection
_ANTHROPIC_VERSION = {"anthropic-version": "2023-06-01"}
_API_PATH = re.compile(r"/(?:chat/completions|responses|messages)\Z")
_API_BY_ENDING = {"responses": "responses", "messages": "anthropic", "anthropic": "anthropic"}


def api_in(url: str) -> str | None:
    """The API that a base URL names by its ending, other than chat."""
    path = url.strip().partition("?")[0].partition("://")[2].rstrip("/").removesuffix("/v1")
    return _API_BY_ENDING.get(path.rpartition("/")[2]) if "/" in path else None


def _parse_base_url(text: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("The base URL must look like http://localhost:8000/v1.")
    # Azure's portal gives the whole address, with ?api-version after it.
    path = _API_PATH.sub("", url.raw_path.rstrip("/"))
    return url.with_path(path, encoded=True, keep_query=True)


class Remote:
    def __init__(self, endpoint: Endpoint, headers: Mapping[str, str]) -> None:
        self._base, key = _parse_base_url(endpoint.url), endpoint.key.strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key has characters that no key has. Copy it again.")
        bearer = {"Authorization": f"Bearer {key}"} if key and not self._base.user else {}
        self._headers = {"Content-Type": "application/json", **bearer, **headers}
        anthropic = _ANTHROPIC_VERSION | ({"x-api-key": key} if key else {})
        # Other servers of Anthropic's API may want the key either way.
        self._anthropic_headers = anthropic | self._headers
        if owner(endpoint.url) is PROVIDERS["anthropic"]:
            self._headers = self._anthropic_headers
            self._anthropic_headers = {"Content-Type": "application/json", **anthropic, **headers}
        self._is_whole_url = bool(_API_PATH.search(URL(endpoint.url.strip()).path.rstrip("/")))
        self._urls: dict[str, URL] = {}
        provider = endpoint.provider
        self._has_short_quota = bool(provider and Quirk.SHORT_QUOTA in provider.quirks)

    async def open(self, method: str, path: str, body: bytes) -> aiohttp.ClientResponse:
        """Send a request, and raise Failure unless it is accepted. Use it in `async with`."""
        headers = self._anthropic_headers if path == "messages" else self._headers
        if path not in self._urls:
            self._urls[path] = self._url(path)
        try:
            response = await http.request(
                method, self._urls[path], data=http.payload(body) or None, headers=headers
            )
        except http.ERRORS as error:
            kind = Kind.PASSING if isinstance(error, _HUNG_UP) else Kind.UNREACHABLE
            failure = Failure(http.explain(error), kind)
            failure.has_remedy = isinstance(error, ssl.SSLCertVerificationError)
            raise failure from None
        if response.status < 300:
            return response
        async with response:
            raise await _refusal(response, self._has_short_quota)

    def _url(self, path: str) -> URL:
        base = self._base
        if path == "messages" and not (self._is_whole_url or base.name == "v1"):
            base /= "v1"  # Anthropic's SDKs take a base URL without it
        return (base / path).with_query(self._base.query)

    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        try:
            async with await self.open("POST", path, body) as response:
                await _pass_on(response, receive)
        except http.ERRORS as error:
            raise Failure(f"The connection broke: {http.explain(error)}", Kind.DROPPED) from None

    async def probe(self, path: str, body: bytes = b"", /, **query: str) -> dict[str, Any]:
        """Read a JSON object from the API (models) or beside it (/props), or else nothing.

        With a `body`, it is asked for by POST.
        """
        base = self._base.path.rstrip("/")
        url = self._base.with_path(
            base.removesuffix("/v1") + path if path[0] == "/" else f"{base}/{path}"
        ).with_query({**self._base.query, **query})
        method, data = ("POST", body) if body else ("GET", None)
        with suppress(*http.ERRORS, msgspec.DecodeError):
            async with (
                asyncio.timeout(5),
                await http.request(method, url, data=data, headers=self._headers) as response,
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
    """Let a very fast stream pile up for a moment, since waking up costs more than reading."""
    transport = response.connection and response.connection.transport
    if transport and transport.is_reading():
        transport.pause_reading()
        try:
            await asyncio.sleep(_GATHER)
        finally:
            if not transport.is_closing():
                transport.resume_reading()


async def _refusal(response: aiohttp.ClientResponse, has_short_quota: bool) -> Failure:
    if response.status < 400:
        target = URL(response.headers.get("Location", "")).with_query(None)
        return Failure(f"It redirects to {target}", Kind.BAD_MODEL, response.status)
    body, wait = await http.read(response) or b"no details", _requested_wait(response.headers)
    failure = Failure.from_body(body, response.status, wait, has_short_quota)
    failure.may_retry &= response.headers.get("x-should-retry") != "false"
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
