"""A document's pages as one text, for a script."""

from collections.abc import Sequence

from toolhand.function.context import current
from toolhand.tools.documents.paging import PICTURE

_MAX_NAMED = 20  # pages


def joined(name: str, pages: Sequence[str], is_pdf: bool) -> str:
    """A form feed is between a PDF's pages. Other pages are only pieces of one text."""
    if not is_pdf:
        return "".join(pages)
    if scans := [str(number) for number, page in enumerate(pages, 1) if page.endswith(PICTURE)]:
        named = ", ".join(scans if len(scans) <= _MAX_NAMED else [*scans[:_MAX_NAMED], "…"])
        current().note(f"[{name} has pictures, whose words cannot be read, as pages {named}.]")
    return "\f".join(page.removesuffix(PICTURE).rstrip("\n") + "\n" for page in pages)
