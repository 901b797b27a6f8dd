"""toolhand batch"""

import asyncio
import os
import sys
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolhand import Agent, EndpointError, SessionError, ToolhandError, Usage, UsageError
from toolhand.cli import home, terminal
from toolhand.cli.conversation import PAUSED
from toolhand.cli.options import Options
from toolhand.cli.results import Line, Results
from toolhand.cli.rows import Row, Rows
from toolhand.model.pace import Paced
from toolhand.session.deferred import DeferredSession

if TYPE_CHECKING:
    from toolhand.integrations.temporal import Workers

Answer = Callable[[Row, str], Awaitable[Line]]  # given the name of the row's session


def batch(
    file: str,
    output: str | None,
    template: str | None,
    concurrency: int,
    retry: bool,
    temporal: str | None,
    queue: str,
    **given: Any,
) -> None:
    rows = Rows(Path(file), template)
    path = Path(output or f"{file}.results.jsonl").resolve()
    if path.exists() and not path.is_file():
        raise UsageError("--output must be a file, since it records which rows are done.")
    workers = None
    if temporal:
        from toolhand.cli import remote

        workers = remote.connect(temporal, queue, given)
        answer: Answer = partial(_on_workers, workers)
    else:
        options = Options(**given)
        agent = options.agent(set(options.allow))
        agent.model.transport = Paced(agent.model.transport)
        answer = partial(_here, agent)
    results = Results(path, rows)
    if not results.total:
        raise UsageError(f"{file} has no rows.")
    try:
        with _alone(path):
            name = _name(path)
            results.open(retry)
            with closing(results), _progress(results) as show:
                asyncio.run(_run(rows, results, answer, name, concurrency, show, workers))
    except OSError as error:
        raise ToolhandError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if results.counts:
            terminal.note(f"{_summary(results)}. The results are in {path}.")
    if results.counts["failed"] or results.counts["paused"]:
        terminal.note("--retry goes on with the rows that failed or paused.")
        raise click.exceptions.Exit(1 if results.counts["failed"] else PAUSED)


async def _run(
    rows: Rows,
    results: Results,
    answer: Answer,
    name: str,
    concurrency: int,
    show: Callable[[], None],
    workers: Workers | None,
) -> None:
    left = (row for row in rows if row.number not in results)
    stops: list[Exception] = []

    async def lane() -> None:
        try:
            while not stops and (row := next(left, None)):
                session = f"{name}-{row.number}-{zlib.crc32(row.prompt.encode()):x}"
                line = _failed(row, row.fault) if row.fault else await answer(row, session)
                results.add(line)
                show()
        except (ToolhandError, OSError) as error:  # rows under way finish, so none is left in doubt
            stops.append(error)

    if workers:
        from toolhand.cli.remote import warn_if_idle

        await warn_if_idle(workers, after=0)
    await asyncio.gather(*(lane() for _ in range(concurrency)))
    if stops:
        terminal.note("The batch stopped. The same command goes on with what is left.")
        raise stops[0]


async def _here(agent: Agent, row: Row, name: str) -> Line:
    tools = agent.setup.tools
    session = DeferredSession(
        home.store().path, name, lambda tool: tool not in tools or tools[tool].effect == "read"
    )
    try:
        result = await agent.arun(None if session.facts else row.prompt, session=session)
        line = Line(row.number, result.status, row.prompt, result.text, cut=result.cut)
        line.pending = result.pending
    except ToolhandError as error:
        line = _failed(row, error)
    return _completed(line, row, name if session.is_stored else None, session.usage)


async def _on_workers(workers: Workers, row: Row, name: str) -> Line:
    try:
        prompt = None if await workers.has(name) else row.prompt
        outcome = await workers.attempt(prompt, session=name)
    except (UsageError, SessionError) as error:
        return _failed(row, str(error))
    line = Line(row.number, outcome.status, row.prompt, outcome.text, cut=outcome.cut)
    line.pending = outcome.pending
    return _completed(
        _failed(row, outcome.fault.error()) if outcome.fault else line, row, name, outcome.usage
    )


def _failed(row: Row, error: ToolhandError | str) -> Line:
    """What would fail every row stops the batch instead."""
    is_general = isinstance(error, EndpointError) and error.affects_all
    if isinstance(error, ToolhandError) and (is_general or isinstance(error, SessionError)):
        raise error
    return Line(row.number, "failed", row.prompt, error=str(error), input=row.fields, cost=0.0)


def _completed(line: Line, row: Row, session: str | None, usage: Usage) -> Line:
    line.input, line.session, line.cost = row.fields, session, usage.cost
    line.input_tokens, line.output_tokens = usage.input_tokens, usage.output_tokens
    return line


def _name(output: Path) -> str:
    """The rows' sessions are found again under it. A new results file is a new batch."""
    file = output.with_name(f".{output.name}.id")
    if not (output.exists() and file.exists()):
        file.write_text(os.urandom(6).hex())
    return f"batch-{file.read_text().strip()}"


@contextmanager
def _alone(output: Path) -> Iterator[None]:
    lock = home.store(f"batch {output}")
    try:
        lock.acquire()
    except SessionError as error:
        is_busy = "in use" in str(error)
        raise SessionError(f"Another batch is writing {output}.") if is_busy else error from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _progress(results: Results) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TimeRemainingColumn(), "{task.description}"
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(
            _summary(results), total=results.total, completed=results.counts.total()
        )
        yield lambda: bar.update(task, advance=1, description=_summary(results))


def _summary(results: Results) -> str:
    parts = [f"{results.counts['done']:,} of {results.total:,} done"]
    parts += [f"{n:,} {status}" for status, n in results.counts.items() if status != "done"]
    parts.append(f"{results.tokens:,} tokens")
    parts.append(f"${results.cost:.4f}" if results.is_priced else "price unknown")
    return " · ".join(parts)
