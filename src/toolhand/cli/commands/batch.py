"""toolhand batch"""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
lazy from rich import progress
lazy from rich.console import Console

from toolhand import SessionError, ToolhandError, UsageError
from toolhand.cli import signals
from toolhand.cli.batch import results_csv, results_format_1
from toolhand.cli.batch.results import BEGINNING, Line, ResultsFile
from toolhand.cli.batch.rows import Row, Rows
from toolhand.cli.batch.runner import LocalRunner, Runner, failed
from toolhand.cli.conversation import PAUSED
from toolhand.cli.display import terminal
from toolhand.cli.settings import home
from toolhand.errors import SessionBusy
lazy from toolhand.cli import remote
lazy from toolhand.cli.batch.workflows import WorkflowRunner

_OTHER_FORMATS = {
    *(".csv", ".tsv", ".tab", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".numbers"),
    *(".parquet", ".feather", ".arrow", ".db", ".sqlite", ".gz", ".zip"),
    *(".xml", ".html", ".htm", ".yaml", ".yml", ".toml", ".md", ".pdf", ".doc", ".docx"),
}


def batch(
    file: str,
    output: str | None,
    template: str | None,
    encoding: str | None,
    concurrency: int,
    retry: bool,
    temporal: str | None,
    queue: str,
    **given: Any,
) -> None:
    rows = Rows(Path(file), template, encoding)
    path, csv_path = _outputs(Path(output or f"{file}.results.jsonl"), rows.path)
    results = ResultsFile(path, rows)
    if not results.total:
        raise UsageError(f"{file} has no rows.")
    for remark in rows.remarks:
        terminal.note(remark)
    runner: Runner
    if temporal:
        runner = WorkflowRunner(workers := remote.connect(temporal, queue, given))
        asyncio.run(remote.warn_if_idle(workers, after=0))
    else:
        runner = LocalRunner(given)
    try:
        with _alone(path):
            if not path.exists():  # a new results file is a new batch
                results_format_1.id_file(path).unlink(missing_ok=True)
            results.open(retry)
            with closing(results):
                try:
                    signals.run(_run(rows, results, runner, concurrency))
                finally:
                    if results.counts:
                        if csv_path:
                            _write_csv(csv_path, results)
                        terminal.note(
                            f"{_summary(results)}. The results are in {csv_path or path}."
                        )
    except OSError as error:
        raise ToolhandError(f"Cannot write {path}: {error.strerror}.") from None
    if rows.has_changed():
        terminal.note(
            f"{file} changed while the batch ran. Its rows were answered as they were at the "
            "start. The same command goes on with any that were added."
        )
    if results.counts["failed"] or results.counts["paused"]:
        terminal.note("--retry goes on with the rows that failed or paused.")
        raise click.exceptions.Exit(1 if results.counts["failed"] else PAUSED)


def _outputs(output: Path, source: Path) -> tuple[Path, Path | None]:
    """The file that records the results, and the CSV file to make from it, if one is asked for."""
    path = _checked(output, source)
    if output.suffix.lower() not in _OTHER_FORMATS or _holds_a_batch(path):
        return path, None
    if output.suffix.lower() != ".csv":
        raise UsageError(
            f"Results are written as JSON Lines or CSV, not as {output.suffix}. "
            f"Give --output {output.with_suffix('.jsonl')} or {output.with_suffix('.csv')}."
        )
    record = _checked(Path(f"{output}.results.jsonl"), source)
    if path.exists() and not record.exists():
        raise UsageError(
            f"{output} exists, and {record.name} is not beside it to say which rows are done. "
            f"Put that file back, give another --output, or delete {output} to start over."
        )
    return record, path


def _write_csv(path: Path, results: ResultsFile) -> None:
    try:
        results_csv.write(path, results)
    except OSError as error:
        raise ToolhandError(
            f"Cannot write {path}: {error.strerror}. Close it if it is open, and run the same "
            f"command again. The results are safe in {results.path}."
        ) from None


def _checked(output: Path, source: Path) -> Path:
    path = output.resolve()
    if os.path.exists(path):
        if not path.is_file():
            raise UsageError("--output must be a file, since it records which rows are done.")
        if path.samefile(source):
            raise UsageError(f"--output names the input, {source}. Give the results another file.")
    return path


def _holds_a_batch(path: Path) -> bool:
    """Whether a batch has begun in this file. It must be able to go on, whatever the name."""
    try:
        with open(path, "rb") as file:
            beginning = file.read(len(BEGINNING))
    except OSError:
        return False
    return beginning == BEGINNING if beginning else results_format_1.id_file(path).exists()


async def _run(rows: Rows, results: ResultsFile, runner: Runner, concurrency: int) -> None:
    await results_format_1.take_over(rows, results, runner)
    left = (row for row in rows if row.number not in results)
    prefix = f"batch-{os.urandom(6).hex()}"
    stops: list[Exception] = []

    async def lane(show: Callable[[], None]) -> None:
        try:
            while not stops and (row := next(left, None)):
                results.add(await _answer(row, results, runner, prefix))
                show()
        except (ToolhandError, OSError) as error:  # rows under way finish, so none is left in doubt
            stops.append(error)

    with _progress(results) as show:
        await asyncio.gather(*(lane(show) for _ in range(concurrency)))
    results.check_in_place()
    if stops:
        terminal.note("The batch stopped. The same command goes on with what is left.")
        raise stops[0]


async def _answer(row: Row, results: ResultsFile, runner: Runner, prefix: str) -> Line:
    """Run a row. One that already has a session goes on there, and never begins again."""
    if row.fault:
        return failed(row, row.fault)
    if not (session := results.started.get(row.number)):
        session = f"{prefix}-{row.number}"
        return await runner.begin(row, session, partial(results.start, row, session))
    if line := await runner.go_on(row, session):
        return line
    cause = (
        f"Row {row.number} may have written, and its session {session} is not {runner.place}, so "
        "it was not run again. Pass --retry with the TOOLHAND_HOME or --temporal that it began "
        "with. If the session is gone, check what the row did; deleting its line from the results "
        "runs it afresh."
    )
    terminal.note(cause)
    return failed(row, cause)


@contextmanager
def _alone(output: Path) -> Iterator[None]:
    try:
        lock = home.store().hold(f"batch {output}")
    except SessionBusy:
        raise SessionError(f"Another batch is writing {output}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _progress(results: ResultsFile) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    columns = progress.BarColumn(), progress.TimeRemainingColumn(), "{task.description}"
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(
            _summary(results), total=results.total, completed=results.counts.total()
        )
        yield lambda: bar.update(task, advance=1, description=_summary(results))


def _summary(results: ResultsFile) -> str:
    parts = [f"{results.counts['done']:,} of {results.total:,} done"]
    parts += [f"{n:,} {status}" for status, n in results.counts.items() if status != "done"]
    parts.append(f"{results.tokens:,} tokens")
    parts.append(f"${results.cost:.4f}" if results.is_priced else "price unknown")
    return " · ".join(parts)
