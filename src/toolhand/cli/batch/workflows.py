"""Runs a batch's rows on Temporal's workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from temporalio.service import RPCError

from toolhand import EndpointError, SessionError, UsageError
from toolhand.cli.batch.results import Line
from toolhand.cli.batch.rows import Row
from toolhand.cli.batch.runner import completed, failed, stored_sessions
from toolhand.cli.remote import warn_if_idle
from toolhand.function.results import clean
from toolhand.integrations.temporal import Workers
from toolhand.integrations.temporal.client import MAX_PROMPT
from toolhand.integrations.temporal.connection import connect
from toolhand.integrations.temporal.payloads import Go, Start
from toolhand.integrations.temporal.workflow import PREFIX, Conversation

_UNTIL_JOINED = timedelta(days=100 * 365)  # a client's first update ends the delay


class WorkflowRunner:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.place = f"on Temporal at {workers.address}"

    async def prepare(self) -> None:
        self._client = await connect(self._workers.address, {})
        with self._explained():
            await warn_if_idle(self._workers, after=0)

    async def begin(self, row: Row, name: str, record: Callable[[], None]) -> Line:
        """Create the workflow, record it, and only then let it run.

        In that order, a kill leaves neither a write with no record nor a record with no session.
        """
        prompt = clean(row.prompt)
        if len(prompt.encode()) > MAX_PROMPT:
            return failed(row, f"On Temporal, a prompt can have {MAX_PROMPT:,} bytes. Send less.")
        with self._explained():
            await self._client.start_workflow(
                Conversation.run,
                Start(Go(prompt)),
                id=PREFIX + name,
                task_queue=self._workers.queue,
                start_delay=_UNTIL_JOINED,
            )
        record()
        return await self._join(row, name)

    async def go_on(self, row: Row, name: str) -> Line | None:
        return await self._join(row, name) if await self._workers.has(name) else None

    async def sessions(self, prefix: str) -> set[str]:
        """Those stored here count too, since the batch may have begun without --temporal."""
        with self._explained():
            found = self._client.list_workflows(f"WorkflowId STARTS_WITH '{PREFIX}{prefix}'")
            names = {workflow.id.removeprefix(PREFIX) async for workflow in found}
        return names | stored_sessions(prefix)

    async def _join(self, row: Row, name: str) -> Line:
        try:
            outcome = await self._workers.attempt(session=name)
        except (UsageError, SessionError) as error:
            return failed(row, str(error))
        if outcome.fault:
            line = failed(row, outcome.fault.error())
        else:
            line = Line(row.number, outcome.status, row.prompt, outcome.text, cut=outcome.cut)
            line.pending = outcome.pending
        return completed(line, row, outcome.usage)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            raise EndpointError(f"Temporal at {self._workers.address}: {error.message}.") from None
