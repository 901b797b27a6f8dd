"""Word files, PDFs and web pages as numbered pages of text."""

from pathlib import Path

from toolhand.errors import ToolError

_NEVER_TEXT = {".doc", ".ppt", ".pptx", ".odt", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".zip"}


def is_document(path: Path) -> bool:
    return path.suffix.lower() in (".docx", ".pdf")


def refuse_as_text(path: Path) -> None:
    """Stop text from being written under a document's name, where no program could open it."""
    if is_document(path) or path.suffix.lower() in _NEVER_TEXT:
        raise ToolError(
            f"A {path.suffix} file cannot be written as text, so nothing was changed. "
            "Write a .md or .txt file instead."
        )
