"""The sheets of a workbook, read by a process that is held to limits."""

import marshal
import subprocess
import sys
from typing import NamedTuple

from toolhand.errors import UsageError
from toolhand.tools.tables import Cell
lazy from toolhand.tools.tables import workbook_worker

MAX_FILE = 100 * 2**20  # bytes
_TIMEOUT = 60  # seconds


class Sheet(NamedTuple):
    name: str
    rows: list[list[Cell]]  # from A1, all of one length; dates are ISO text
    notes: list[str]


def read_sheets(name: str, data: bytes) -> list[Sheet]:
    """Every sheet of the workbook in `data`. `name` is for errors."""
    too_large = UsageError(
        f"{name} is damaged, or expands past the limit of {workbook_worker.MAX_EXPANDED >> 20} MB "
        f"or {workbook_worker.MAX_CELLS:,} cells. Save the rows that you need as another file."
    )
    if len(data) > MAX_FILE:
        raise too_large
    command = [sys.executable, "-P", workbook_worker.__file__]
    try:
        worker = subprocess.run(command, input=data, capture_output=True, timeout=_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise too_large from None
    match marshal.loads(worker.stdout) if worker.returncode == 0 else None:
        case "sheets", list(sheets):
            return [Sheet(*sheet) for sheet in sheets]
        case "error", cause:
            raise UsageError(
                f"{name} cannot be read as a workbook: {cause}. "
                "Open it in Excel, and save it as .xlsx with no password."
            )
        case _:
            raise too_large
