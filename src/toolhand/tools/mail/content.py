"""What a mail carries: its text, the same as HTML, and files."""

import hashlib
import html
import mimetypes
from collections.abc import Sequence
from email.message import EmailMessage
from pathlib import PurePath
from typing import Any, NamedTuple

lazy from markdown_it import MarkdownIt

from toolhand.errors import ToolError
from toolhand.tools.files import Files

MAX_ATTACHMENTS = 20
MAX_ATTACHED = 18 * 2**20  # bytes in all, which is about 25 MB once encoded
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak", "image"}


class Attachment(NamedTuple):
    path: str
    data: bytes

    def __str__(self) -> str:
        digest = hashlib.sha256(self.data).hexdigest()[:16]
        return f"{self.path} ({len(self.data):,} bytes, SHA-256 {digest})"


def read_attachments(files: Files, paths: Sequence[str]) -> list[Attachment]:
    if len(paths) > MAX_ATTACHMENTS:
        raise ToolError(f"Attach at most {MAX_ATTACHMENTS} files.")
    attached: list[Attachment] = []
    for path in dict.fromkeys(paths):
        attached.append(Attachment(path, files.read_bytes(path, MAX_ATTACHED)))
        if sum(len(one.data) for one in attached) > MAX_ATTACHED:
            raise ToolError(f"The files come to over {MAX_ATTACHED >> 20} MB. Attach fewer.")
    return attached


def as_html(body: str) -> str | None:
    """The body's Markdown as HTML that loads nothing, or None if it has no formatting."""
    markdown = MarkdownIt("js-default", {"breaks": True})  # this preset escapes raw HTML
    tokens = markdown.parse(body)
    if all(one.type in _PLAIN for token in tokens for one in (token, *(token.children or ()))):
        return None
    markdown.add_render_rule("image", _image_as_text)
    for token in tokens:
        if token.type == "table_open":  # many mail programs drop style sheets
            token.attrs |= {"border": 1, "cellpadding": 4, "cellspacing": 0}
    return str(markdown.renderer.render(tokens, markdown.options, {}))


def fill(message: EmailMessage, body: str, attachments: Sequence[Attachment]) -> None:
    message.set_content(body)
    if formatted := as_html(body):
        message.add_alternative(formatted, subtype="html")
    for path, data in attachments:
        kind, compression = mimetypes.guess_file_type(path)
        # MIME forbids base64 for a message, and only base64 keeps every byte.
        if not kind or compression or kind.startswith(("message/", "multipart/")):
            kind = "application/octet-stream"
        maintype, subtype = kind.split("/")
        message.add_attachment(data, maintype, subtype, filename=PurePath(path).name)


def _image_as_text(_renderer: Any, tokens: Sequence[Any], index: int, *_: Any) -> str:
    return html.escape(f"![{tokens[index].content}]({tokens[index].attrs['src']})")
