"""Proxies and certificates, for each HTTP client that we use."""

import os
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import huggingface_hub
import pytest
import trustme
from endpoint import serve
from huggingface_hub.utils._http import default_client_factory
from mcp_http import site_of
from mcp_world import World, listed
from yarl import URL

from toolhand import Agent, EndpointError, Model, UsageError
from toolhand.model.engine import weights
from toolhand.support import http
from toolhand.tools import MCP


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    http.proxy_for.cache_clear()
    yield
    http.proxy_for.cache_clear()
    http._trust.cache_clear()


@contextmanager
def accepting(handle):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda peer, *_: handle(peer)) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def relay(source, sink):
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def socks_proxy(origin):
    """Its port and the hosts that it was asked for. It takes them all to `origin`."""
    hosts = []

    def handle(peer):
        peer.recv(256)
        peer.sendall(b"\5\0")
        hosts.append(peer.recv(512)[5:-2].decode(errors="replace"))
        peer.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(("127.0.0.1", URL(origin).port)) as server:
            threading.Thread(target=relay, args=[peer, server], daemon=True).start()
            relay(server, peer)

    with accepting(handle) as port:
        yield port, hosts


ROUTES = pytest.mark.parametrize(
    ("variable", "scheme", "host"),
    [("ALL_PROXY", "socks5", "far.invalid"), ("ALL_PROXY", "socks", "far.invalid"), ("ALL_PROXY", "socks5", None), ("HTTP_PROXY", "http", None)],
)  # fmt: skip


@ROUTES
def test_mcp_uses_a_proxy_except_on_loopback(monkeypatch, variable, scheme, host):
    with site_of(World(listed("a"))) as site, socks_proxy(site.origin) as (port, hosts):
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{port}")
        with MCP(f"http://{host}/mcp" if host else f"{site.origin}/mcp") as server:
            assert [one.name for one in server] == ["a"]
    assert set(hosts) == {host} - {None}


@ROUTES
def test_a_download_uses_a_proxy_except_on_loopback(monkeypatch, variable, scheme, host):
    def download(name, **_):
        url = f"http://{host}" if host else hub.origin
        return huggingface_hub.get_session().get(f"{url}/where").json()["folder"]

    monkeypatch.setattr(weights, "snapshot_download", download)
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    with (
        serve(pages={"/where": {"folder": "here"}}) as hub,
        socks_proxy(hub.origin) as (port, hosts),
    ):
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{port}")
        try:
            assert weights.fetch("nobody/nothing").name == "here"
        finally:
            huggingface_hub.set_client_factory(default_client_factory)
    assert set(hosts) == {host} - {None}


@pytest.fixture
def private_site():
    """An HTTPS server whose authority nobody knows. It answers 418 to all."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)

    def handle(peer):
        with suppress(OSError), context.wrap_socket(peer, server_side=True) as secure:
            secure.recv(2**16)
            secure.sendall(b"HTTP/1.1 418 Tea\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            secure.recv(2**16)

    with accepting(handle) as port:
        yield f"https://127.0.0.1:{port}", authority


def test_an_unknown_authority_is_named_as_the_cause(private_site):
    url, _ = private_site
    with pytest.raises(EndpointError, match=r"not trusted.*SSL_CERT_FILE\.$"):
        Agent(Model("m", base_url=url)).run("Hi")
    with pytest.raises(UsageError, match=r"not trusted.*SSL_CERT_FILE"):
        list(MCP(url))


def test_the_systems_store_is_used_where_it_is_not_openssls(private_site, monkeypatch):
    url, authority = private_site
    monkeypatch.setattr(http, "sys", SimpleNamespace(platform="darwin"))
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    http._trust.cache_clear()
    authority.configure_trust(http._trust())
    with pytest.raises(EndpointError, match="answered 418"):
        Agent(Model("m", base_url=url)).run("Hi")
