"""Reads a document on this machine. The caller has checked that its path may be read."""

from collections.abc import Iterator
from pathlib import Path

from toolhand.tools.documents import conversion, joining, paging
from toolhand.tools.files import textfile

MAX_FILE = 100 * 2**20  # bytes


def pages_of(path: Path) -> Iterator[tuple[int, str]]:
    """Each page's number and text. Raises ToolError for a document that cannot be read."""
    yield from enumerate(_pages(path), 1)


def read(path: Path, page: int) -> str:
    """The pages from `page` that fit in one result, and how to go on."""
    return paging.excerpt(_pages(path), page)


def whole(name: str, path: Path) -> str:
    return joining.joined(name, _pages(path), _is_pdf(path))


def _is_pdf(path: Path) -> bool:
    return path.suffix.lower() == ".pdf"


def _pages(path: Path) -> tuple[str, ...]:
    data = textfile.read_bytes(path, MAX_FILE)
    return conversion.to_pages("pdf" if _is_pdf(path) else "docx", data)
