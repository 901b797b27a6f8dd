"""Runs a batch's rows in this process, and puts how each ended into its line."""

from collections.abc import Callable
from typing import Protocol

from toolhand import Agent, EndpointError, Session, SessionError, ToolhandError, Usage
from toolhand.cli.batch.results import Line
from toolhand.cli.batch.rows import Row
from toolhand.cli.settings import home
from toolhand.cli.settings.kept import Kept
from toolhand.session.deferred import DeferredSession


class Runner(Protocol):
    """Where rows run: here, or on the workers."""

    place: str  # where its sessions are, in words

    async def prepare(self) -> None:
        """Get ready for the first row."""

    async def begin(self, row: Row, name: str, record: Callable[[], None]) -> Line:
        """Run a row in a new session. `record` is called once that exists, before any write."""

    async def go_on(self, row: Row, name: str) -> Line | None:
        """Go on with a row's session. None means that it is not here."""

    async def sessions(self, prefix: str) -> set[str]:
        """The names of the sessions that begin with `prefix`."""


class LocalRunner:
    def __init__(self, agent: Agent, kept: Kept) -> None:
        self._agent, self._path, self._options = agent, home.store().path, kept.as_fact()
        self.place = f"in {self._path}"

    async def prepare(self) -> None:
        pass

    async def begin(self, row: Row, name: str, record: Callable[[], None]) -> Line:
        session = DeferredSession(self._path, name, self._is_read, on_stored=record)
        session.append(self._options)
        return await self._run(row, session, row.prompt)

    async def go_on(self, row: Row, name: str) -> Line | None:
        session = Session(self._path, name)
        return await self._run(row, session, None) if session.facts else None

    async def sessions(self, prefix: str) -> set[str]:
        return stored_sessions(prefix)

    async def _run(self, row: Row, session: Session, prompt: str | None) -> Line:
        try:
            result = await self._agent.arun(prompt, session=session)
            line = Line(row.number, result.status, row.prompt, result.text, cut=result.cut)
            line.pending = result.pending
        except ToolhandError as error:
            line = failed(row, error)
        return completed(line, row, session.usage)

    def _is_read(self, tool: str) -> bool:
        tools = self._agent.setup.tools
        return tool not in tools or tools[tool].effect == "read"


def stored_sessions(prefix: str) -> set[str]:
    return {name for name in home.store().names() if name.startswith(prefix)}


def failed(row: Row, error: ToolhandError | str) -> Line:
    """The line of a row that failed. What would fail every row stops the batch instead."""
    is_general = isinstance(error, EndpointError) and error.affects_all
    if isinstance(error, ToolhandError) and (is_general or isinstance(error, SessionError)):
        raise error
    return Line(row.number, "failed", row.prompt, error=str(error), input=row.fields, cost=0.0)


def completed(line: Line, row: Row, usage: Usage) -> Line:
    line.input, line.cost = row.fields, usage.cost
    line.input_tokens, line.output_tokens = usage.input_tokens, usage.output_tokens
    return line
