"""Which encoding a user's file has."""

from toolhand.errors import UsageError

# Among all that chardet knows, a line or two of GBK is often taken for something rare.
_LIKELY = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_LIKELY += ["gb18030", "big5", "shift_jis", "cp1252", "cp1251"]


def detect(data: bytes) -> str | None:
    """A codec's name, or None for binary data."""
    import chardet

    # Colour codes in a log do not make it binary.
    text = data.replace(b"\x1b[", b" [")
    return chardet.detect(text, include_encodings=_LIKELY, max_bytes=len(data) or 1)["encoding"]


def decode(data: bytes, name: str) -> str:
    """A whole file's text, with no byte order mark and with Unix line ends."""
    codec = detect(data)
    if codec is None:
        raise UsageError(f"{name} is not text. Save it as UTF-8.")
    return unix_lines(data.decode(codec, "replace").removeprefix("\ufeff"))


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
