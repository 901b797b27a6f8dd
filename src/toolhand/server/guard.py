"""What the server and the proxy share: who may ask, how much, and how an error is told."""

import asyncio
import gc
import hmac
import math
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from toolhand.agent.limits import AGAIN
from toolhand.errors import ContextOverflow, EndpointError, SessionError, ToolhandError, UsageError
from toolhand.redact import log_failure
from toolhand.server.credentials import TOKEN_HEADER, keys_of
from toolhand.server.fronts import front_of
from toolhand.support.http import is_loopback
from toolhand.wire.serving import Problem

MAX_BODY = 2**25
MAX_AT_ONCE = 1000
GRACE_SECONDS = 30
_HEALTH = "/health"


class Refusal(ToolhandError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Aftermath(Exception):
    """Words to add to the error that is its cause."""


def application(token: str | None, may_retry: bool) -> web.Application:
    """A guarded application. Without `may_retry`, a client's own retry could repeat a tool."""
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
            cause = error.__cause__ if isinstance(error, Aftermath) else error
            problem, wait = as_problem(error), isinstance(cause, EndpointError) and cause.wait
            # What could be retried soon has been.
            should_retry = active > MAX_AT_ONCE or bool(wait and may_retry)
            headers = {"x-should-retry": str(should_retry).lower()}
            if wait:
                headers["Retry-After"] = str(math.ceil(min(wait, 2**31)))
            return json_response(front_of(request).answer.error(problem), problem.status, headers)
        finally:
            active -= 1

    app = web.Application(middlewares=[guard], client_max_size=MAX_BODY)
    app.router.add_get(_HEALTH, _health)
    return app


async def _health(_: web.Request) -> web.Response:
    return json_response({"status": "ok"})


def _admit(request: web.Request, token: str | None) -> None:
    if token:
        given = request.headers.get(TOKEN_HEADER, ""), *keys_of(request)
        matches = (
            hmac.compare_digest(key.encode(errors="replace"), token.encode()) for key in given
        )
        if not any(matches) and request.path != _HEALTH:
            raise Refusal(401, "Give this server's token as the API key.")
    elif not is_loopback(request.url.host or ""):  # a page can point its own name at loopback
        raise Refusal(403, "The Host is not loopback. Start the server with --token.")
    elif "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none":
        raise Refusal(403, "Web pages are refused. Start the server with --token.")
    if request.method == "POST" and request.content_type != "application/json":
        raise Refusal(415, "The Content-Type must be application/json.")
    if (request.content_length or 0) > MAX_BODY:
        raise Refusal(413, f"The body is over {MAX_BODY >> 20} MB.")


def as_problem(error: Exception) -> Problem:
    message = str(error).removesuffix(AGAIN).strip()  # a client has no session to run again
    if isinstance(error, Aftermath) and isinstance(error.__cause__, Exception):
        problem = as_problem(error.__cause__)
        return problem._replace(message=f"{problem.message} {message}")
    if isinstance(error, ContextOverflow):
        return Problem(400, message, is_overflow=True)
    if isinstance(error, web.HTTPNotFound | web.HTTPMethodNotAllowed):
        served = "/v1/chat/completions, /v1/responses and /v1/messages"
        return Problem(error.status, f"That is not served. You can POST to {served}.")
    if isinstance(error, Refusal | EndpointError | web.HTTPException):
        status = error.status if error.status and error.status >= 400 else 502
    elif isinstance(error, UsageError | msgspec.DecodeError | RecursionError | UnicodeError):
        status = 400
    elif isinstance(error, ToolhandError):
        status = 409 if isinstance(error, SessionError) else 502
    else:
        log_failure("A request failed", error)
        status, message = 500, f"toolhand failed ({type(error).__name__})."
    return Problem(status, message)


def json_response(body: object, status: int = 200, headers: Any = None) -> web.Response:
    data = msgspec.json.encode(body)
    return web.Response(body=data, status=status, headers=headers, content_type="application/json")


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
    _tune_memory()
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


def _tune_memory() -> None:
    """Suit this process to long histories, which are large and hold many objects."""
    gc.freeze()
    gc.set_threshold(50_000)
    # Once glibc has freed a block, it reuses memory for smaller ones and does not map it anew.
    bytes(MAX_BODY // 2)


async def _heed_signals(_: web.Application) -> None:
    """Stop gently on a signal. A second Ctrl-C then interrupts, as in any other program."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        loop.remove_signal_handler(signal.SIGINT)
        raise web.GracefulExit

    with suppress(NotImplementedError):  # Windows
        loop.add_signal_handler(signal.SIGINT, stop)
        loop.add_signal_handler(signal.SIGTERM, stop)
