"""The text of a PDF's pages."""

from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from toolhand.errors import ToolError
from toolhand.tools.documents.paging import PICTURE
from toolhand.tools.documents.pdf_layout import laid_out

MAX_PAGES = 5_000
MAX_TEXT = 20_000_000  # characters
_STAMP = 100  # characters: a scanner may add its name or a page number as real text


def pdf_pages(data: bytes) -> tuple[str, ...]:
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            pages = _pages(document)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ToolError("This PDF is encrypted. Ask for a copy with no password.") from None
        raise ToolError("This is not a PDF, or it is damaged. Ask for another copy.") from None
    if set(pages) <= {"", PICTURE}:
        cause = "is only a scan" if PICTURE in pages else "is blank or only drawings"
        raise ToolError(
            f"This PDF {cause}: there is no text on its {len(pages)} page(s). "
            "It needs OCR, such as ocrmypdf, before it can be read."
        )
    return tuple(pages)


def _pages(document: pypdfium2.PdfDocument) -> list[str]:
    if len(document) > MAX_PAGES:
        raise ToolError(f"This PDF has over {MAX_PAGES:,} pages. Split it first.")
    pages, length = [], 0
    for page in document:
        with closing(page):
            pages.append(text := _text(page))
        if (length := length + len(text)) > MAX_TEXT:
            raise ToolError(f"This PDF has over {MAX_TEXT:,} characters. Split it first.")
    return pages


def _text(page: pypdfium2.PdfPage) -> str:
    text = laid_out(page)
    is_scan = len(" ".join(text.split())) < _STAMP and _is_picture(page)
    return f"{text}\n{PICTURE}".lstrip() if is_scan else text


def _is_picture(page: pypdfium2.PdfPage) -> bool:
    """Whether images cover a third of the page."""
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered * 3 > page.get_width() * page.get_height())
