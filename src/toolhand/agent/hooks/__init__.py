"""Hooks: functions of `(call, proceed)` that stand around a tool or a request to the model."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from toolhand.errors import UsageError
from toolhand.function.layers import is_async, layers_of
from toolhand.model.model import Model
from toolhand.session.session import Session
from toolhand.support.threads import in_thread

type Hook[C] = Callable[[C, Callable[[C], Any]], Any]
type _Onward[C] = Callable[[C], Coroutine[Any, Any, Any]]


@dataclass
class Watcher:
    """Hooks for every agent, as tracing needs. They see what the agent's own hooks let through."""

    around_tool: tuple[Hook[Any], ...] = ()
    around_reply: tuple[Hook[Any], ...] = ()  # outside the agent's hooks around the model
    around_request: tuple[Hook[Any], ...] = ()  # inside them
    around_run: Callable[[Model, Session], AbstractContextManager[Any]] = lambda *_: nullcontext()


watcher = Watcher()


def as_hooks(option: str, given: Any) -> tuple[Hook[Any], ...]:
    hooks = tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
    for hook in hooks:
        try:
            inspect.signature(hook).bind("call", "proceed")
        except TypeError:
            raise UsageError(
                f"{option} must be a function of (call, proceed), or a list of them."
            ) from None
    return hooks


async def through[C](hooks: Sequence[Hook[C]], innermost: _Onward[C], call: C) -> Any:
    """Make the call through the hooks. The first is the outermost."""
    if not hooks:
        return await innermost(call)
    hook, onward = hooks[0], _Proceed(partial(through, hooks[1:], innermost))
    try:
        if is_async(layers_of(hook)):
            return await awaited(await hook(call, onward))  # it may return `proceed(call)`
        return await awaited(await in_thread(partial(hook, call, onward)))
    finally:
        await onward.close()


async def awaited[T](value: T | Awaitable[T]) -> T:
    """The result of a user's function, which may be sync or async."""
    return await value if inspect.isawaitable(value) else value


class _Proceed[C]:
    """A hook's `proceed`. On the loop it must be awaited, and on any other thread it blocks.

    What it starts never outlasts the hook, since by then the call's result is being stored.
    """

    def __init__(self, onward: _Onward[C]) -> None:
        self._onward, self._loop = onward, asyncio.get_running_loop()
        self._running: set[asyncio.Task[Any]] = set()
        self._is_closed = False

    def __call__(self, call: C) -> Any:
        if asyncio._get_running_loop() is self._loop:
            return self._run(call)
        return asyncio.run_coroutine_threadsafe(self._run(call), self._loop).result()

    async def _run(self, call: C) -> Any:
        if self._is_closed:
            raise UsageError(
                "proceed was called after its hook had ended. Wait for it in the hook."
            )
        task = asyncio.current_task()
        assert task
        self._running.add(task)
        try:
            return await self._onward(call)
        finally:
            self._running.discard(task)

    async def close(self) -> None:
        self._is_closed = True
        if left := [task for task in self._running if task.cancel()]:
            await asyncio.wait(left)
