"""One connection to an MCP server, usable from any thread or loop, and remade when it dies.

The SDK's client must be entered and left by one task, so a task in the background holds it.
"""

import asyncio
import atexit
import tempfile
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from toolhand.redact import redact, secrets_in
from toolhand.support.threads import named_loop

MAX_PAGES = 1000


class NotSent(Exception):
    """The server could not be reached, so the call had no effect."""


@dataclass(repr=False, eq=False)
class Link:
    target: str
    is_url: bool
    args: list[str]
    env: dict[str, str]
    cwd: str | None
    headers: dict[str, str]
    _holder: asyncio.Task[None] | None = None
    _ready: asyncio.Future[Client] | None = None
    _last_words: str = ""

    def list_tools(self, timeout: float) -> Future[list[types.Tool]]:
        async def every_page() -> list[types.Tool]:
            async with asyncio.timeout(timeout):
                client, cursor, tools = await self._client(), None, []
                for _ in range(MAX_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools += page.tools
                    if (cursor := page.next_cursor) is None:  # "" is a cursor too
                        return tools
            raise NotSent(f"its list of tools has over {MAX_PAGES} pages")

        return _in_background(every_page())

    def call_tool(self, name: str, arguments: dict[str, Any]) -> Future[types.CallToolResult]:
        async def call() -> types.CallToolResult:
            client = await self._client()
            try:
                return await client.call_tool(name, arguments)
            except Exception as error:
                if not isinstance(error, MCPError) or error.code == types.CONNECTION_CLOSED:
                    await self._disconnect()
                raise

        return _in_background(call())

    def explain(self, error: BaseException) -> str:
        while (
            inner := error.exceptions[0]
            if isinstance(error, BaseExceptionGroup)
            else isinstance(error, NotSent) and error.__cause__
        ):
            error = inner
        said = f"{str(error) or type(error).__name__}. {self._last_words}".strip()
        words = " ".join([*self.env.values(), *self.headers.values()]).split()
        secrets = [word for word in words if len(word) > len("Bearer")]
        if self.is_url:  # its path may be the key
            secrets += [self.target, *secrets_in(self.target)]
        return redact(said, secrets)[:400]

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._holder:
            _in_background(self._disconnect()).result()

    async def _client(self) -> Client:
        if not self._ready or not self._holder or self._holder.done():
            self._ready = asyncio.get_running_loop().create_future()
            self._holder = asyncio.create_task(self._hold(self._ready))
            atexit.register(self.close)
        try:
            return await asyncio.shield(self._ready)
        except Exception as error:
            raise NotSent from error

    async def _hold(self, ready: asyncio.Future[Client]) -> None:
        # The server's own output goes to a file, where it cannot control the terminal.
        with tempfile.TemporaryFile("w+", errors="replace") as stderr:
            try:
                async with AsyncExitStack() as stack:
                    transport = await self._transport(stack, stderr)
                    ready.set_result(await stack.enter_async_context(Client(transport)))
                    await asyncio.Future()
            except Exception as error:
                if not ready.done():
                    ready.set_exception(error)
            finally:
                if not ready.done():
                    ready.set_exception(ConnectionError("it was closed"))
                stderr.seek(max(0, stderr.seek(0, 2) - 2000))
                self._last_words = stderr.read().strip().rpartition("\n")[2]

    async def _transport(self, stack: AsyncExitStack, stderr: Any) -> Any:
        if not self.is_url:
            server = StdioServerParameters(
                command=self.target, args=self.args, env=self.env, cwd=self.cwd
            )
            return stdio_client(server, stderr)
        http = httpx2.AsyncClient(headers=self.headers, timeout=httpx2.Timeout(None, connect=10))
        return streamable_http_client(
            self.target, http_client=await stack.enter_async_context(http)
        )

    async def _disconnect(self) -> None:
        holder, self._holder = self._holder, None
        if holder and holder.cancel():
            await asyncio.wait([holder])


def _in_background[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, named_loop("mcp"))
