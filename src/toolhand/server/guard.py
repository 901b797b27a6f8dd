"""What the server and the proxy share: who may ask, how much, and OpenAI's error shape."""

import asyncio
import hmac
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from toolhand.errors import ContextOverflow, EndpointError, SessionError, ToolhandError, UsageError
from toolhand.redact import log_failure
from toolhand.support.http import is_loopback

MAX_BODY = 2**25
MAX_AT_ONCE = 1000
GRACE_SECONDS = 30
TOKEN_HEADER = "X-Toolhand-Token"


class Refusal(ToolhandError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def application(token: str | None) -> web.Application:
    active = 0

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        nonlocal active
        active += 1
        try:
            _admit(request, token)
            if active > MAX_AT_ONCE:
                raise Refusal(429, f"There are over {MAX_AT_ONCE} requests at once. Try again.")
            return await handler(request)
        except Exception as error:
            status, body = as_error(error)
            # What could be retried has been, and a client's own retry could repeat a tool.
            headers = {"x-should-retry": str(active > MAX_AT_ONCE).lower()}
            return json_response(body, status, headers)
        finally:
            active -= 1

    return web.Application(middlewares=[guard], client_max_size=MAX_BODY)


def _admit(request: web.Request, token: str | None) -> None:
    if token:
        given = request.headers.get(TOKEN_HEADER) or bearer(request)
        if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
            raise Refusal(401, "Give this server's token as the API key.")
    elif not is_loopback(request.url.host or ""):  # a page can point its own name at loopback
        raise Refusal(403, "The Host is not loopback. Start the server with --token.")
    elif "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none":
        raise Refusal(403, "Web pages are refused. Start the server with --token.")
    if request.method == "POST" and request.content_type != "application/json":
        raise Refusal(415, "The Content-Type must be application/json.")
    if (request.content_length or 0) > MAX_BODY:
        raise Refusal(413, f"The body is over {MAX_BODY >> 20} MB.")


def bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").partition(" ")[2].strip()


def as_error(error: Exception) -> tuple[int, dict[str, Any]]:
    message, code = str(error), None
    if isinstance(error, ContextOverflow):
        status, code = 400, "context_length_exceeded"
    elif isinstance(error, Refusal | EndpointError | web.HTTPException):
        status = error.status if error.status and error.status >= 400 else 502
    elif isinstance(error, UsageError | msgspec.DecodeError | RecursionError | UnicodeError):
        status = 400
    elif isinstance(error, ToolhandError):
        status = 409 if isinstance(error, SessionError) else 502
    else:
        log_failure("A request failed", error)
        status, message = 500, f"toolhand failed ({type(error).__name__})."
    kind = "invalid_request_error" if status < 500 else "server_error"
    return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}


def json_response(body: object, status: int = 200, headers: Any = None) -> web.Response:
    data = msgspec.json.encode(body)
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")


async def read_chat(request: web.Request) -> dict[str, Any]:
    body = msgspec.json.decode(await request.read(), type=dict[str, Any])
    if not isinstance(body.get("messages"), list) or not body["messages"]:
        raise UsageError("messages must be a list with at least one message.")
    return body


def run(
    app: web.Application, host: str, port: int, token: str | None, announce: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C or SIGTERM, then let the requests in hand finish."""
    if not token and not is_loopback(host):
        raise UsageError(f"{host} is not loopback, so it needs --token or TOOLHAND_TOKEN.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Use --port.") from None
    url = URL.build(scheme="http", host=host, port=listener.getsockname()[1], path="/v1")
    app.on_startup.append(_heed_signals)
    web.run_app(
        app,
        handle_signals=False,
        sock=listener,
        backlog=MAX_AT_ONCE,
        handler_cancellation=True,
        shutdown_timeout=GRACE_SECONDS,
        access_log=None,
        print=lambda *_: announce(f"Listening on {url}"),
    )


async def _heed_signals(_: web.Application) -> None:
    """Stop gently on a signal. A second Ctrl-C then interrupts, as in any other program."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_signal_handler(signal.SIGINT)
        raise web.GracefulExit

    with suppress(NotImplementedError):  # Windows
        loop.add_signal_handler(signal.SIGINT, stop)
        loop.add_signal_handler(signal.SIGTERM, stop)
