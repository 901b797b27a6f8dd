"""Runs a batch's rows in this process, and puts how each ended into its line."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from msgspec import json

from toolhand import Agent, EndpointError, Session, SessionError, ToolhandError, Usage
from toolhand.agent.prompt import Prompt, untrusted
from toolhand.cli.batch.results import Line, Made
from toolhand.cli.batch.rows import Row
from toolhand.cli.settings import home
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.cli.settings.kept import Kept
from toolhand.messages import CallResult, results_in
from toolhand.session.deferred import DeferredSession
from toolhand.session.facts import Compacted, Fact
from toolhand.session.state import State
from toolhand.support.threads import in_thread, in_thread_to_the_end


class Runner(Protocol):
    """Where rows run: here, or on the workers."""

    place: str  # where its sessions are, in words

    async def begin(self, row: Row, name: str, record: Callable[[], None]) -> Line:
        """Run a row in a new session. `record` is called once that exists, before any write."""

    async def go_on(self, row: Row, name: str) -> Line | None:
        """Go on with a row's session. None means that it is not here."""

    async def sessions(self, prefix: str) -> set[str]:
        """The names of the sessions that begin with `prefix`."""


class LocalRunner:
    def __init__(self, flags: dict[str, Any]) -> None:
        self._flags, self._path = flags, home.store().path
        self._agent, self._kept = self._build(flags | {"no_tools": True}, None)
        # By what a row's session has kept. One from 0.2.0 has nothing, and had every tool.
        self._agents: dict[Kept | None, tuple[Agent, Kept]] = {
            self._kept: (self._agent, self._kept)
        }
        self.place = f"in {self._path}"

    async def begin(self, row: Row, name: str, record: Callable[[], None]) -> Line:
        session = DeferredSession(self._path, name, self._is_read, on_stored=record)
        session.append(self._kept.as_fact())
        return await _run(self._agent, row, session, untrusted(row.prompt))

    async def go_on(self, row: Row, name: str) -> Line | None:
        session = Session(self._path, name)
        if not await session.afacts():
            return None
        if (kept := await in_thread(partial(Kept.of, session))) not in self._agents:
            self._agents[kept] = self._build(self._flags, kept)
        agent, kept = self._agents[kept]
        await in_thread_to_the_end(partial(kept.record, session))
        return await _run(agent, row, session, None)

    async def sessions(self, prefix: str) -> set[str]:
        return await stored_sessions(prefix)

    def _build(self, flags: dict[str, Any], kept: Kept | None) -> tuple[Agent, Kept]:
        options = AgentBuilder(**flags, kept=kept)
        agent = options.agent(is_paced=True)
        return agent, options.kept(agent.model)

    def _is_read(self, tool: str) -> bool:
        return tool not in self._agent.tools or self._agent.tools[tool].effect == "read"


async def _run(agent: Agent, row: Row, session: Session, prompt: Prompt) -> Line:
    try:
        result = await agent.arun(prompt, session=session)
        line = Line(row.number, result.status, row.prompt, result.text, cut=result.cut)
        line.pending = result.pending
    except ToolhandError as error:
        line = failed(row, error)
    results = _all_results(await session.afacts(), session.state)
    return completed(line, row, Usage(session.state.usage), results)


def _all_results(facts: list[Fact], state: State) -> list[CallResult]:
    """The result of every call, also of those that the session's view has lost to a summary."""
    if any(isinstance(fact, Compacted) for fact in facts):
        state = State()
        for fact in facts:
            if not isinstance(fact, Compacted):
                state.apply(fact)
    return results_in(state.messages)


async def stored_sessions(prefix: str) -> set[str]:
    return {name for name in await Session.anames(home.store()) if name.startswith(prefix)}


def failed(row: Row, error: ToolhandError | str) -> Line:
    """The line of a row that failed. What would fail every row stops the batch instead."""
    is_general = isinstance(error, EndpointError) and error.affects_all
    if isinstance(error, ToolhandError) and (is_general or isinstance(error, SessionError)):
        raise error
    return Line(row.number, "failed", row.prompt, error=str(error), input=row.fields, cost=0.0)


def completed(line: Line, row: Row, usage: Usage, results: list[CallResult]) -> Line:
    line.calls = [
        Made(call.name, json.decode(call.arguments), outcome) for call, _, outcome in results
    ]
    line.input, line.cost = row.fields, usage.cost
    line.input_tokens, line.output_tokens = usage.input_tokens, usage.output_tokens
    return line
