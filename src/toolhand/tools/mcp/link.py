"""A server that any thread or loop can use, connected again whenever its connection is lost."""

import asyncio
import atexit
import contextvars
import os
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from toolhand.support.threads import named_loop
from toolhand.tools.mcp.answers import Answer, Listed
from toolhand.tools.mcp.connection import Connection, Failed
from toolhand.tools.mcp.target import Target

MIN_START, MAX_REFRESH = 30, 5  # seconds
_inherited: list[object] = []


class Link:
    def __init__(self, target: Target, timeout: float) -> None:
        self.tools: dict[str, Listed] = {}  # as last listed
        self._target, self._timeout, self._is_old = target, timeout, False
        self._begin()

    def _begin(self) -> None:
        self._pid = os.getpid()
        self._current: Connection | None = None
        self._living: set[Connection] = set()
        self._checking: asyncio.Task[Connection] | None = None

    def start(self) -> None:
        self._in_background(self._checked()).result()

    async def refresh(self) -> None:
        """Bring `tools` up to date if that is quick. A server that is down keeps its last list."""
        if self._current and not self._current.is_fresh:
            with suppress(Failed, TimeoutError):
                async with asyncio.timeout(min(MAX_REFRESH, self._timeout)):
                    await asyncio.wrap_future(self._in_background(self._checked()))

    async def call(self, name: str, arguments: dict[str, Any], is_read: bool) -> Answer:
        return await asyncio.wrap_future(self._in_background(self._call(name, arguments, is_read)))

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._living:
            self._in_background(self._close()).result()

    async def _call(self, name: str, arguments: dict[str, Any], is_read: bool) -> Answer:
        # Listing first shows that the server is there, so a write is not sent into the void.
        first = self._current
        if not (is_read and first and first.is_fresh):
            first = await self._checked_in_time()
        try:
            return await _send(first, name, arguments, is_read)
        except Failed as failed:
            second = first
            if is_read or failed.fate == "not run":
                with suppress(Failed):
                    second = await self._checked_in_time()
            # Only a session that is really gone proves that the refusal was not the tool's own.
            if second is first:
                raise
        return await _send(second, name, arguments, is_read)

    async def _checked_in_time(self) -> Connection:
        """Give up before the call's own time limit, which would leave an unsent write in doubt."""
        try:
            async with asyncio.timeout(self._timeout * 0.8):
                return await self._checked()
        except (Failed, TimeoutError) as error:
            why = str(error) or "it is not answering."
            raise Failed(f"{why} The call was not sent.") from None

    async def _checked(self) -> Connection:
        """A connection that has just listed its tools. Callers at the same time share the work."""
        if not self._checking or self._checking.done():
            self._checking = asyncio.create_task(self._check(), context=contextvars.Context())
        # Unlike shield, wait does not log an error that comes after its caller has left.
        await asyncio.wait([checking := self._checking])
        if checking.cancelled():
            raise Failed("it was closed.")
        return checking.result()

    async def _check(self) -> Connection:
        if task := asyncio.current_task():  # all its callers may have left
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        if connection := self._current:
            try:
                await connection.list_tools()
            except Failed as failed:
                if failed.may_pass:
                    raise
                # Servers word an expired session in many ways. A living process keeps its state.
                if self._target.is_url or not connection.is_open:
                    connection.retire()
                    connection = self._current = None
        if not connection:
            connection = await self._connect()
        self._current, self.tools = connection, connection.tools
        return connection

    async def _connect(self) -> Connection:
        connection = self._new_connection(self._is_old)
        try:
            await connection.opened()
        except Failed as first:
            if not (self._is_old or connection.may_be_old):
                raise
            connection = self._new_connection(not self._is_old)
            try:
                await connection.opened()
            except Failed as second:
                raise (second if connection.was_understood else first) from None
            self._is_old = not self._is_old
        try:
            await connection.list_tools()
        except Failed:
            connection.end()
            raise
        return connection

    def _new_connection(self, is_old: bool) -> Connection:
        connection = Connection(self._target, is_old, max(self._timeout, MIN_START))
        self._living.add(connection)
        connection.holder.add_done_callback(lambda _: self._living.discard(connection))
        atexit.unregister(self.close)
        atexit.register(self.close)
        return connection

    async def _close(self) -> None:
        self._current = None
        if self._checking:
            self._checking.cancel()
        for connection in self._living:
            connection.end()
        await asyncio.gather(*(connection.holder for connection in self._living))

    def _in_background[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self._pid != os.getpid():
            # After a fork they are the parent's, and collecting them would close them for it too.
            _inherited.append((self._living, self._checking))
            self._begin()
        return asyncio.run_coroutine_threadsafe(work, named_loop("mcp"))


async def _send(to: Connection, name: str, arguments: dict[str, Any], is_read: bool) -> Answer:
    """Make the call, unless the tool is no longer the one that was let through."""
    if name not in to.tools:
        raise Failed(f"it no longer has the tool {name}, so the call was not sent.")
    if is_read and not to.tools[name].claims_to_read:
        raise Failed(f"{name} is no longer read-only, so the call was not sent.")
    return await to.call(name, arguments)
