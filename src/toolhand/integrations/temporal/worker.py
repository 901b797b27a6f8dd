"""A worker: any number of them share one queue."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from toolhand.agent.agent import Agent
from toolhand.integrations.temporal.activities import HEARTBEAT, Activities
from toolhand.integrations.temporal.connection import QUEUE, connect
from toolhand.integrations.temporal.workflow import SessionWorkflow

GRACE = 30  # seconds that running tools get to finish when the worker is stopped


async def serve(
    agent: Agent,
    address: str,
    *,
    queue: str = QUEUE,
    concurrency: int = 100,
    on_ready: Callable[[], object] = lambda: None,
    **options: Any,
) -> None:
    """Work until cancelled. Other keywords go to Temporal's `Client.connect`."""
    worker = Worker(
        await connect(address, options),
        task_queue=queue,
        workflows=[SessionWorkflow],
        activities=Activities(agent).all,
        # The sandbox would import toolhand anew for each conversation.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        graceful_shutdown_timeout=timedelta(seconds=GRACE),
    )
    async with worker:
        on_ready()
        await asyncio.Future()
