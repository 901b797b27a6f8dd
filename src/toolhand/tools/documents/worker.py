"""The process that conversion.py starts. It answers with the pages, or with why there are none."""

import marshal
import sys
from contextlib import suppress
lazy import resource

from toolhand.errors import ToolError
from toolhand.tools.documents import paging
from toolhand.tools.documents.conversion import MAX_MEMORY, SECONDS, TOO_LARGE, Kind
lazy from toolhand.tools.documents.html import html_text
lazy from toolhand.tools.documents.pdf import pdf_pages
lazy from toolhand.tools.documents.word import word_text


def convert(kind: Kind, data: bytes, url: str = "") -> tuple[str, ...]:
    if kind == "pdf":
        return pdf_pages(data)
    return tuple(paging.split(word_text(data) if kind == "docx" else html_text(data.decode(), url)))


def main() -> None:
    if sys.platform != "win32":
        # The limit on time ends this process even if its parent has gone.
        for limit, most in (resource.RLIMIT_CPU, SECONDS + 1), (resource.RLIMIT_DATA, MAX_MEMORY):
            with suppress(ValueError, OSError):  # a lower limit is already in force
                resource.setrlimit(limit, (most, most))
    reply: tuple[str, ...] | str
    try:
        reply = convert(*marshal.loads(sys.stdin.buffer.read()))
    except ToolError as error:
        reply = str(error)
    except MemoryError:
        reply = TOO_LARGE
    sys.stdout.buffer.write(marshal.dumps(reply))


if __name__ == "__main__":
    main()
