"""One HTTP connection pool for each event loop, closed with that loop."""

import asyncio
import atexit
import functools
import ipaddress
import os
import ssl
import sys
import urllib.request
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from yarl import URL
lazy import truststore
lazy from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError

_Key = tuple[asyncio.AbstractEventLoop, str | None]
_pools: dict[_Key, tuple[aiohttp.ClientSession, AsyncGenerator[None]]] = {}
_inherited: list[object] = []

ERRORS = (aiohttp.ClientError, OSError)
_PIECE = 2**20  # bytes


async def request(
    method: str, url: str | URL, *, address: str | None = None, **options: Any
) -> aiohttp.ClientResponse:
    """Send a request; use the response in `async with`. The caller sets the deadline.

    With `address`, it goes to that IP address, and nothing looks the host up again.
    """
    url = url if isinstance(url, URL) else URL(url)
    proxy = proxy_for(url.scheme, url.host or "", url.port)
    socks = proxy if proxy and proxy.startswith("socks") else None
    key = asyncio.get_running_loop(), socks
    if key not in _pools:
        await _open(key)
    if url.scheme == "https":
        options["ssl"] = _trust()
    if address:
        options["headers"] = {**options.get("headers", {}), "Host": url.host_port_subcomponent}
        if url.scheme == "https":
            options["server_hostname"] = url.raw_host
        url = url.with_host(address)
    # A redirect could carry a key or a prompt to a host that the user never named.
    sending = _pools[key][0].request(
        method, url, proxy=None if socks else proxy, allow_redirects=False, **options
    )
    if not socks:
        return await sending
    try:
        return await sending
    except (ProxyConnectionError, ProxyError, ProxyTimeoutError) as error:
        raise ConnectionError(f"the SOCKS proxy failed: {error}") from None


def payload(body: bytes) -> bytes | aiohttp.Payload:
    """A body as aiohttp wants it: a large one must be written in pieces."""
    return body if len(body) < _PIECE else _InPieces(body)


class _InPieces(aiohttp.Payload):
    """A large body. aiohttp's own way, a BytesIO, would copy it twice."""

    _autoclose = True

    @property
    def size(self) -> int:
        return len(self._value)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self._value, encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        for start in range(0, self.size, _PIECE):
            await writer.write(memoryview(self._value)[start : start + _PIECE])


async def read(response: aiohttp.ClientResponse, limit: int = 2**22) -> bytes:
    """The body, or its first `limit` bytes."""
    try:
        return await response.content.readexactly(limit)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def explain(error: BaseException) -> str:
    """A network error in a few words, without the URL, which may hold a password."""
    if isinstance(error, aiohttp.ClientResponseError):
        by = "the proxy" if isinstance(error, aiohttp.ClientHttpProxyError) else "the server"
        return f"{by} answered {error.status} {error.message}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return f"the proxy at {error.host}:{error.port} cannot be reached"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    elif isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, ssl.SSLCertVerificationError):
        reason = str(getattr(error, "verify_message", None) or error).rstrip(".")
        return (
            f"its certificate is not trusted ({reason}). If it comes from your own authority, "
            "add that to the system's store, or name its file in SSL_CERT_FILE"
        )
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    return "it timed out" if isinstance(error, TimeoutError) else str(error) or type(error).__name__


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@functools.lru_cache(256)
def proxy_for(scheme: str, host: str, port: int | None) -> str | None:
    """The proxy for a host. It is cached, since aiohttp's `trust_env` costs a thread hop."""
    if is_loopback(host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    # Desktops write socks:// for SOCKS 5, and httpx2 does not know that name.
    return proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"


@functools.cache
def _trust() -> ssl.SSLContext | bool:
    """The system's authorities. True stands for OpenSSL's, which aiohttp has already loaded."""
    is_chosen = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    is_the_systems = sys.platform == "linux" and ssl.get_default_verify_paths().cafile
    return True if is_chosen or is_the_systems else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def network_cause(error: BaseException) -> BaseException | None:
    """The refused connection or certificate beneath another library's error, if there is one."""
    beneath: BaseException | None = error
    while beneath and not isinstance(beneath, ssl.SSLError | ConnectionRefusedError):
        if isinstance(beneath, BaseExceptionGroup):
            beneath = beneath.exceptions[0]
        else:
            beneath = beneath.__cause__ or beneath.__context__
    return beneath


async def _open(key: _Key) -> None:
    _drop_pools_of_closed_loops()
    connector: aiohttp.BaseConnector
    if socks := key[1]:
        scheme, _, address = socks.partition("://")
        version = "socks4" if scheme.startswith("socks4") else "socks5"
        connector = ProxyConnector.from_url(f"{version}://{address}", rdns=True, limit=0)
    else:
        connector = aiohttp.TCPConnector(limit=0)
    client = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"User-Agent": "toolhand"},
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),
    )
    closer = _close_with_loop(key, client)
    _pools[key] = client, closer
    await anext(closer)


async def _close_with_loop(key: _Key, client: aiohttp.ClientSession) -> AsyncGenerator[None]:
    # Finalising async generators is the only hook that a loop runs as it shuts down.
    try:
        yield
    finally:
        _pools.pop(key, None)
        await client.close()


def _drop_pools_of_closed_loops() -> None:
    for (loop, _), (_, closer) in list(_pools.items()):
        if loop.is_closed():
            with suppress(StopIteration, RuntimeError):
                closer.aclose().send(None)


@atexit.register
def _close_all() -> None:
    _drop_pools_of_closed_loops()
    for (loop, _), (_, closer) in list(_pools.items()):
        if not loop.is_running():
            loop.run_until_complete(closer.aclose())
            continue
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(closer.aclose(), loop).result(1)


def _forget_parents_pools() -> None:
    # Kept alive, because closing them would close the parent's connections too.
    _inherited.extend(_pools.values())
    _pools.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_pools)
