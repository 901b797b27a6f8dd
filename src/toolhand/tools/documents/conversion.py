"""Turns a document's bytes into pages, in a process with limits on time and memory.

A small file can keep a parser busy for hours, and PDFium may not be used from two threads.
"""

import marshal
import subprocess
import sys
from functools import lru_cache
from typing import Literal

from toolhand.errors import ToolError, UsageError, require_extra

type Kind = Literal["pdf", "docx", "html"]

SECONDS = 30
MAX_MEMORY = 2**30  # bytes
TOO_LARGE = f"It needs over {MAX_MEMORY >> 30} GB of memory, or is damaged. Use a smaller part."
_NEEDS = {"pdf": "pypdfium2", "docx": "mammoth", "html": "html_to_markdown"}


@lru_cache(2)  # a reader comes back for the next page
def to_pages(kind: Kind, data: bytes, url: str = "") -> tuple[str, ...]:
    """The text of each page. HTML must be in UTF-8, and its links are relative to `url`."""
    try:
        require_extra("documents", _NEEDS[kind], f"Reading {kind.upper()}")
        worker = subprocess.run(
            # -P keeps the user's folder, where a model may write, out of the import path.
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            input=marshal.dumps((kind, data, url)),
            capture_output=True,
            timeout=SECONDS,
        )
    except UsageError as error:
        raise ToolError(str(error)) from None
    except subprocess.TimeoutExpired:
        raise ToolError(f"It was not read within {SECONDS} s. Use a smaller part.") from None
    if worker.returncode:
        cause = worker.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ToolError(f"{TOO_LARGE} ({cause[:200] or f'status {worker.returncode}'})")
    reply: tuple[str, ...] | str = marshal.loads(worker.stdout)
    if isinstance(reply, str):
        raise ToolError(reply)
    return reply
