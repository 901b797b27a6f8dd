"""A batch's results as CSV. It is only a view: the batch goes on from its JSON Lines."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolhand.cli.batch.results import Line, ResultsFile
from toolhand.support.disk import replace_file
from toolhand.support.lenient import dumps
from toolhand.tools.tables.csv_writing import as_text
from toolhand.tools.tables.layout import unique_names


def write(path: Path, results: ResultsFile) -> None:
    """Write each row's fields and then its result, in the order of the input."""
    replace_file(path, _encoded(results))


def _encoded(results: ResultsFile) -> Iterator[bytes]:
    fields = list(dict.fromkeys(name for line in results.in_order() for name in _fields(line)))
    yield "\ufeff".encode()  # or Excel would not read it as UTF-8
    yield _record(unique_names([*fields, "row", "answer", "status", "error"]))
    for line in results.in_order():
        given = _fields(line)
        error = line.error or ("The token limit cut the answer short." if line.cut else None)
        yield _record([*map(given.get, fields), line.row, line.text, line.status, error])


def _fields(line: Line) -> dict[str, Any]:
    if isinstance(line.input, dict):
        return line.input
    if line.input is None:
        return {"prompt": line.prompt} if line.prompt else {}
    return {"line": line.input}


def _record(values: list[Any]) -> bytes:
    cells = ("" if v is None else v if isinstance(v, str) else dumps(v) for v in values)
    # All in quotes, so that no region's separator can begin a cell inside a text.
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(map(as_text, cells))
    return text.getvalue().encode()
