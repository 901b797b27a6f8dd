"""Takes over a batch in format 1, whose results say nothing of a row that was under way.

Such a row's session is found by its name, `batch-ID-ROW-CHECKSUM`. The id is in a hidden file.
"""

import re
import zlib
from pathlib import Path

from toolhand import UsageError
from toolhand.cli.batch.results import ResultsFile
from toolhand.cli.batch.rows import Rows
from toolhand.cli.batch.runner import Runner

_SESSION = re.compile(r"(?P<prefix>batch-[0-9a-f]{12}-)(?P<row>\d+)-[0-9a-f]+")


def id_file(results: Path) -> Path:
    return results.with_name(f".{results.name}.id")


async def take_over(rows: Rows, results: ResultsFile, runner: Runner) -> None:
    """Give each row that has a session, but no line, a `started` line."""
    hidden = id_file(results.path)
    if results.counts.total() + len(results.started) < results.total:
        named = next(filter(None, map(_SESSION.fullmatch, results.sessions())), None)
        if named:
            sessions = await runner.sessions(named["prefix"])
            if not sessions and hidden.exists():
                raise UsageError(
                    f"The sessions of this batch are not {runner.place}, so a row that was writing "
                    "cannot be told from one that never began. Use the TOOLHAND_HOME or "
                    "--temporal that it began with. To run each row that has no result afresh, "
                    f"delete {hidden}."
                )
            _record(rows, results, named["prefix"], sessions)
        elif hidden.exists():
            prefix = f"batch-{hidden.read_text().strip()}-"
            _record(rows, results, prefix, await runner.sessions(prefix))
    hidden.unlink(missing_ok=True)


def _record(rows: Rows, results: ResultsFile, prefix: str, sessions: set[str]) -> None:
    numbered = {int(found["row"]): found[0] for found in map(_SESSION.fullmatch, sessions) if found}
    unrecorded = {
        n: numbered[n] for n in numbered.keys() - results.started.keys() if n not in results
    }
    for row in rows:
        name = f"{prefix}{row.number}-{zlib.crc32(row.prompt.encode()):x}"
        if row.number in unrecorded and name in sessions:
            results.start(row, name)
            del unrecorded[row.number]
    if unrecorded:
        number, name = min(unrecorded.items())
        raise UsageError(
            f"Row {number} has changed or moved since it ran in session {name}, where it may have "
            "written. Put it back, and add new rows at the end. To run it afresh instead, delete "
            "that session."
        )
