"""What a mail carries: its text, the same as HTML, and files."""

import hashlib
import mimetypes
from collections.abc import Sequence
from email.message import EmailMessage
from pathlib import PurePath
from typing import NamedTuple

from toolhand.errors import ToolError
from toolhand.tools.files import Files
from toolhand.tools.mail.formatting import as_html

MAX_ATTACHMENTS = 20
MAX_ATTACHED = 18 * 2**20  # bytes in all, which is about 25 MB once encoded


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
