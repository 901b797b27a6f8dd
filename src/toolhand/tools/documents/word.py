"""A Word file as Markdown."""

import io
import zipfile

import mammoth
from selectolax.lexbor import LexborHTMLParser

from toolhand.errors import ToolError
from toolhand.tools.documents.markdown import to_markdown

MAX_EXPANDED = 16 * 2**20  # bytes
_NEVER_OPENED = ("word/media/", "word/embeddings/", "word/fonts/")
# These styles raise their text, which mammoth sees only where a run says so itself.
_NOTE_MARKS = "\n".join(f"r[style-name='{kind}note reference'] => sup" for kind in ("foot", "end"))
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def word_text(data: bytes) -> str:
    if data.startswith(_COMPOUND_FILE):
        raise ToolError(
            "This Word file is encrypted, or in the old .doc format. "
            "Save it as .docx with no password."
        )
    try:
        _refuse_if_huge(data)
        html = mammoth.convert_to_html(
            io.BytesIO(data),
            convert_image=lambda _: [mammoth.html.text("(picture)")],
            style_map=_NOTE_MARKS,
            include_embedded_style_map=False,  # with one, a file could leave text out
        ).value
    except ToolError, MemoryError:
        raise
    except Exception:  # mammoth passes on whatever its zip and XML readers raise
        raise ToolError("This is not a .docx file, or it is damaged. Save it again.") from None
    if not (text := to_markdown(LexborHTMLParser(html))):
        raise ToolError("This Word file has no text.")
    return text


def _refuse_if_huge(data: bytes) -> None:
    # zipfile never gives more than a part's stated size, so a false one gains nothing.
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in archive.infolist() if not part.filename.startswith(_NEVER_OPENED)]
    if sum(part.file_size for part in parts) > MAX_EXPANDED:
        raise ToolError(
            f"This Word file expands to over {MAX_EXPANDED >> 20} MB, without its pictures. "
            "Split it, or save it as PDF."
        )
