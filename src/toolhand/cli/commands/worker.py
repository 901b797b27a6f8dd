"""toolhand worker"""

import asyncio
import logging
import signal
from contextlib import suppress
from typing import Any

from toolhand import Agent
from toolhand.cli.display.terminal import note
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.integrations.temporal import serve


def worker(temporal: str, queue: str, concurrency: int, **given: Any) -> None:
    options = AgentBuilder(**given)
    logging.basicConfig(format="%(levelname)s %(message)s")
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(_work(options.agent(set(options.allow)), temporal, queue, concurrency))


async def _work(agent: Agent, address: str, queue: str, concurrency: int) -> None:
    task = asyncio.current_task()
    assert task
    with suppress(NotImplementedError):  # Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    ready = f"Working for {address}, queue {queue}, with {agent.model.name}. Ctrl-C stops."
    await serve(agent, address, queue=queue, concurrency=concurrency, on_ready=lambda: note(ready))
