"""Runs a batch's rows on Temporal's workers."""

from collections.abc import Callable

from toolhand import SessionError, UsageError
from toolhand.agent.prompt import untrusted
from toolhand.cli.batch.results import Line
from toolhand.cli.batch.rows import Row
from toolhand.cli.batch.runner import completed, failed, stored_sessions
from toolhand.integrations.temporal import Workers


class WorkflowRunner:
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self.place = f"on Temporal at {workers.address}"

    async def begin(self, row: Row, name: str, record: Callable[[], None]) -> Line:
        """Create the workflow, record it, and only then let it run.

        In that order, a kill leaves neither a write with no record nor a record with no session.
        """
        try:
            await self._workers.create(untrusted(row.prompt), name)
        except UsageError as error:
            return failed(row, error)
        record()
        return await self._join(row, name)

    async def go_on(self, row: Row, name: str) -> Line | None:
        return await self._join(row, name) if await self._workers.has(name) else None

    async def sessions(self, prefix: str) -> set[str]:
        """The sessions there and here, since the batch may have begun without --temporal."""
        return await self._workers.sessions(prefix) | await stored_sessions(prefix)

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
        return completed(line, row, outcome.usage, outcome.calls)
