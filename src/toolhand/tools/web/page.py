"""Reads a web page, or a document on the web, as text."""

import re
from collections.abc import Sequence

lazy import webencodings

from toolhand.errors import ToolError
from toolhand.function import context
from toolhand.function.tool import tool
from toolhand.support import charset
from toolhand.support.threads import in_thread
from toolhand.tools import values
lazy from toolhand.tools.documents import conversion, joining, paging
lazy from toolhand.tools.web.download import Download, download

_WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_HTML_START = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
# Controls, zero-width and direction marks, and the tags that can spell a sentence unseen.
_INVISIBLE = re.compile(
    r"[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef]"
)


@tool(effect="read", sends="url", public=True, returns="all text")
async def fetch_page(url: str, page: int = 1) -> str:
    """Use to read a web page or online PDF.

    Args:
        url: Its address.
        page: Page to start at.
    """
    occasion = context.current()
    values.refuse_paging("page", occasion.is_for_script and page != 1)
    found = await download(url, occasion)
    pages = await in_thread(lambda: _pages(found))
    if occasion.is_for_script:
        return _whole(found, pages)
    return _INVISIBLE.sub("", paging.excerpt(pages, page))


def _whole(found: Download, pages: Sequence[str]) -> str:
    visible = [_INVISIBLE.sub("", page) for page in pages]
    text = joining.joined(found.url.name or "The PDF", visible, _is_pdf(found))
    text = values.fitting(text, "Read this in pages, outside the script.")
    if "\ufffd" in text:
        context.current().note("[fetch_page: \ufffd stands for bytes that could not be read.]")
    return text


def _is_pdf(found: Download) -> bool:
    return found.data.startswith(b"%PDF-") or found.content_type == "application/pdf"


def _pages(found: Download) -> Sequence[str]:
    if _is_pdf(found):
        return conversion.to_pages("pdf", found.data)
    if found.content_type == _WORD or (found.url.suffix == ".docx" and found.data[:2] == b"PK"):
        return conversion.to_pages("docx", found.data)
    text = _text(found)
    if "html" in found.content_type or _HTML_START.match(text):
        return conversion.to_pages("html", text.encode(), str(found.url.with_user(None)))
    return list(paging.split(text)) or [""]


def _text(found: Download) -> str:
    """Decode by a byte order mark, the header, the page's own word or a guess, in that order."""
    if found.charset and (stated := webencodings.lookup(found.charset)):
        text, _ = webencodings.decode(found.data, stated)
    elif detected := charset.detect(found.data):
        text = found.data.decode(detected.codec, "replace")
    else:
        raise ToolError(f"That is {found.content_type[:80]}, not a page, a document or text.")
    return charset.unix_lines(text)
