"""Cuts text into pages, and shows a few pages at a time.

Sizes are in UTF-8 bytes, which follow tokens more closely than characters do.
"""

from collections.abc import Iterator, Sequence

from toolhand.errors import ToolError

PAGE = 4_000
EXCERPT = 8_200  # two full pages, with their headings
PICTURE = "[This page is a picture, such as a scan. Words in the picture cannot be read.]"


def split(text: str) -> Iterator[str]:
    """Pages that add up to the text. Each ends with a line, or else a word, where one is near."""
    start = 0
    while start < len(text):
        page = text[start : start + PAGE].encode()[:PAGE].decode(errors="ignore")
        if start + len(page) < len(text):
            ends = (page.rfind(mark, len(page) // 2) + 1 for mark in "\n。 ")
            page = page[: next(filter(None, ends), len(page))]
        yield page
        start += len(page)


def excerpt(pages: Sequence[str], first: int) -> str:
    """Whole pages from number `first`, each under a heading, then how to read on."""
    if not 1 <= first <= len(pages):
        raise ToolError(f"page must be between 1 and {len(pages)}.")
    shown: list[str] = []
    size = 0
    for number, text in enumerate(pages[first - 1 :], first):
        part = f"[Page {number} of {len(pages)}]\n{text.strip('\n') or '[No text on this page.]'}"
        size += len(part.encode())
        if shown and size > EXCERPT:
            shown.append(f"[For more, call again with page={number}.]")
            break
        shown.append(part)
    return "\n".join(shown)
