"""An agent's instructions: text, or a function that writes them for each run."""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from toolhand.agent.hooks import awaited
from toolhand.errors import UsageError
from toolhand.function.context import Context
from toolhand.support.threads import in_thread

type _Text = str | Awaitable[str]
type Instructions = str | Callable[[Context[Any]], _Text] | Callable[[], _Text]


async def written(
    instructions: Instructions,
    context: Context,
    run: Callable[[Callable[[], Any]], Awaitable[Any]] = in_thread,
) -> str:
    """The instructions as text. `run` calls a function, which may block."""
    if isinstance(instructions, str):
        return instructions
    arguments = [context] if inspect.signature(instructions).parameters else []
    write = partial(instructions, *arguments)
    text = await awaited(write() if inspect.iscoroutinefunction(write) else await run(write))
    if not isinstance(text, str):
        raise UsageError(f"instructions returned {type(text).__name__}. It must return text.")
    return text
