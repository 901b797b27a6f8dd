"""One life of a connection to a server: its handshake, its list of tools and its calls.

The SDK's client must be entered and left by one task, so a task in the background holds it.
"""

import asyncio
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import anyio
from mcp import Client, ConnectionClosedError, MCPError, types
from mcp.client import MCPMessage, NotificationFilter
from pydantic import ValidationError

from toolhand.support import http
from toolhand.tools.mcp import answers, remote
from toolhand.tools.mcp.answers import Answer, Listed
from toolhand.tools.mcp.remote import Delivery
from toolhand.tools.mcp.stdio import Process
from toolhand.tools.mcp.target import Target

MAX_PAGES = 1000
MAX_LIST_AGE = 60  # seconds, since many servers have no way to announce a change
# The SDK gives these codes to an answer that it could not read, and a gateway to one it lost.
_NO_REAL_ANSWER = {types.PARSE_ERROR, types.REQUEST_TIMEOUT}

# With no handler, the SDK's tracebacks would reach stderr, with whatever a server sent in them.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


type Fate = Literal["not run", "answered", "unknown"]


class Failed(Exception):
    """A request failed. The message says why, and holds no secret."""

    def __init__(self, why: str, fate: Fate = "not run", *, may_pass: bool = False) -> None:
        super().__init__(why)
        self.fate = fate
        self.may_pass = may_pass  # the network or the load is at fault, and not the session


class Connection:
    """With `is_old`, it speaks as older servers do: SSE for a URL, and no probe for a version."""

    def __init__(self, target: Target, is_old: bool, timeout: float) -> None:
        self.tools: dict[str, Listed] = {}
        self.handshake = Delivery()
        self._target, self._is_old = target, is_old
        self._process = None if target.is_url else Process(target)
        self._client: Client | None = None
        self._cause: BaseException | None = None
        self._fresh_until, self._changes, self._calls, self._is_retired = 0.0, 0, 0, False
        self._timeout, self._settled = timeout, asyncio.Event()
        self._life = anyio.move_on_after(timeout)
        self.holder = asyncio.create_task(self._hold())

    @property
    def is_open(self) -> bool:
        return self._client is not None and not self._life.cancel_called

    @property
    def is_fresh(self) -> bool:
        return self.is_open and time.monotonic() < self._fresh_until

    @property
    def may_be_old(self) -> bool:
        """Whether its failure to open is one that an older server would cause."""
        if self._target.is_url:
            return 0 < self.handshake.status < 500 and self.handshake.status != 401
        return isinstance(_root(self._cause), ConnectionClosedError)

    @property
    def was_understood(self) -> bool:
        """Whether the server seems to speak this way, though it may want a key."""
        return self.handshake.status in (200, 202, 401, 403)

    async def opened(self) -> None:
        await self._settled.wait()
        if not self.is_open:
            raise await self._failure(ConnectionError("it was closed"), self.handshake)

    async def list_tools(self) -> None:
        changes, cursor = self._changes, None
        tools: dict[str, Listed] = {}
        with _delivering() as delivery:
            try:
                client = self._open_client()
                async with asyncio.timeout(self._timeout):
                    for _ in range(MAX_PAGES):
                        page = await client.list_tools(cursor=cursor)
                        tools |= {tool.name: answers.read_tool(tool) for tool in page.tools}
                        # "" is a cursor too, unless it leads back to itself.
                        if page.next_cursor in (None, cursor):
                            break
                        cursor = page.next_cursor
                    else:
                        raise OverflowError(f"its list of tools has over {MAX_PAGES} pages")
            except Exception as error:
                raise await self._failure(error, delivery) from None
        self.tools = tools
        if changes == self._changes:
            age = page.ttl_ms / 1000 if client.session.discover_result else MAX_LIST_AGE
            self._fresh_until = time.monotonic() + min(age, MAX_LIST_AGE)

    async def call(self, name: str, arguments: dict[str, Any]) -> Answer:
        self._calls += 1
        with _delivering() as delivery:
            try:
                client = self._open_client()
                result = await client.call_tool(name, arguments)
            except Exception as error:
                self._note_change()
                raise await self._failure(error, delivery) from None
            finally:
                self._calls -= 1
                if self._is_retired:
                    self.retire()
        # A notice of a change that this call made may come later, on another stream, or never.
        if (offered := client.server_capabilities.tools) and offered.list_changed:
            self._note_change()
        return answers.read_result(result)

    def retire(self) -> None:
        """End it once the calls that it carries have been answered."""
        self._is_retired = True
        if not self._calls:
            self.end()

    def end(self, cause: Exception | None = None) -> None:
        self._cause = self._cause or cause
        self._life.cancel()

    async def _hold(self) -> None:
        remote.delivery.set(self.handshake)
        try:
            with self._life:
                async with self._new_client() as self._client:
                    self._life.deadline = math.inf
                    self._settled.set()
                    await anyio.sleep_forever()
            if not self._settled.is_set():
                self.end(TimeoutError(f"it did not answer in {self._timeout:g} s"))
        except Exception as error:
            self.end(error)
        finally:
            self._client = None
            self._settled.set()

    def _new_client(self) -> Client:
        return Client(
            self._process.streams(self.end)
            if self._process
            else remote.streams(self._target, self._is_old, self.end),
            mode="legacy" if self._is_old else "auto",
            middleware=[answers.unchecked, NotificationFilter(self._hear)],
            validate_tool_results=False,  # the model can read what breaks its schema
        )

    def _open_client(self) -> Client:
        if not self._client:
            raise ConnectionError("it was closed")
        return self._client

    def _hear(self, message: MCPMessage[Any]) -> MCPMessage[Any]:
        if message.method == "notifications/tools/list_changed":
            self._note_change()
        return message

    def _note_change(self) -> None:
        self._changes, self._fresh_until = self._changes + 1, 0

    async def _failure(self, error: Exception, delivery: Delivery) -> Failed:
        is_closed = isinstance(error, ConnectionClosedError) or not self.is_open
        if is_closed and self._process:
            self.end()
            await asyncio.wait([self.holder])  # for its last words
        is_answered = (
            isinstance(error, MCPError)
            and not is_closed
            and error.code not in _NO_REAL_ANSWER
            and delivery.has_answer
        )
        last_words = self._process.last_words() if self._process and is_closed else ""
        said = _words(self._cause or error), delivery.words(), last_words
        why = " ".join(f"{part.rstrip('.')}." for part in said if part)
        is_out_of_reach = delivery.posts > 0 and delivery.status in (0, 429, 502, 503, 504)
        return Failed(
            self._target.masked(why)[:600],
            "not run" if delivery.was_turned_away else "answered" if is_answered else "unknown",
            may_pass=self.is_open and is_out_of_reach,
        )


@contextmanager
def _delivering() -> Iterator[Delivery]:
    with remote.delivery.set(delivery := Delivery()):
        yield delivery


def _root(error: BaseException | None) -> BaseException | None:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _words(error: BaseException) -> str:
    """The error in a few words: those of the network's own error, if one lies beneath it."""
    if beneath := http.network_cause(error):
        return http.explain(beneath)
    error = _root(error) or error
    if isinstance(error, ValidationError):
        return "its answer does not follow the protocol"
    if isinstance(error, FileNotFoundError):
        return f"{error}. Check its command and its folder"
    return str(error.__cause__ or "") or str(error) or http.explain(error)
