"""Turns the bytes of a user's file into text, and says when the encoding was a guess."""

import codecs
import re
import warnings
from typing import NamedTuple

lazy import chardet

from toolhand.errors import UsageError

_MIN_CONFIDENCE = 0.01  # a line of GBK gets little more, and a mix of encodings gets less
_SELF_EVIDENT = {"utf-8", "utf-8-sig", "utf-16", "utf-32"}  # by their structure, or a mark
_CUT_CHARACTER = re.compile(rb"[\x80-\xbf]{1,3}")
_MIN_CONTINUATION_BYTES = 4
_TELLING = re.compile(rb"[\x80-\xff]|coding|charset|^%PDF", re.IGNORECASE)


class Encoding(NamedTuple):
    codec: str
    is_guess: bool


def detect(data: bytes, given: str | None = None) -> Encoding | None:
    """The encoding to read `data` in, or None for binary data.

    Where no encoding fits, the answer is a guess of UTF-8, so that a strict decoding stops at the
    first doubtful byte instead of garbling all the rest.
    """
    if given:
        return Encoding(_codec_named(given), is_guess=False)
    cut = cut_start(data)
    sample = _evidence(data[cut:])
    # These two would read plain ASCII as something else.
    found = chardet.detect(
        sample,
        max_bytes=len(sample) or 1,
        compat_names=False,
        prefer_superset=not sample.isascii(),
        exclude_encodings=["utf-7", "hz"],
    )
    if found["encoding"] is None:
        return None
    if found["confidence"] < _MIN_CONFIDENCE:
        return Encoding("utf-8", is_guess=True)
    codec = "utf-8" if found["encoding"] == "ascii" else _codec_named(found["encoding"])
    return Encoding(codec, is_guess=bool(cut) or codec not in _SELF_EVIDENT)


def decode(
    data: bytes, name: str, encoding: str | None = None, *, remedy: str = "Save it as UTF-8."
) -> str:
    """A whole file's text, with no byte order mark and with Unix line ends.

    `remedy` is the advice that errors and warnings end with, for a caller that has more to offer
    than saving the file again.
    """
    found = detect(data, encoding)
    if found is None:
        raise UsageError(f"{name} is not text. {remedy}")
    cut = cut_start(data) if found.codec == "utf-8" else 0
    decoder = codecs.getincrementaldecoder(found.codec)()
    try:
        text = decoder.decode(data[cut:])
    except UnicodeError as error:
        cause = "has an unclear encoding" if found.is_guess else f"is not all {found.codec}"
        raise UsageError(f"{name} {cause}: {_fault(error, found.codec)}. {remedy}") from None
    # `tail -c` and `head -c` cut a character in two, and the text shows where.
    start, end = "\ufffd" if cut else "", "\ufffd" if decoder.getstate()[0] else ""
    if start or end:
        notice = f"{name} was read as {found.codec}, and begins or ends with part of a character."
        warnings.warn(notice, stacklevel=2)
    elif found.is_guess:
        notice = f"{name} was read as {found.codec}, which is a guess and may be wrong. {remedy}"
        warnings.warn(notice, stacklevel=2)
    return start + unix_lines(text.removeprefix("\ufeff")) + end


def cut_start(data: bytes) -> int:
    """How many bytes at the start are the end of a UTF-8 character that was cut in two."""
    if not (fragment := _CUT_CHARACTER.match(data)):
        return 0
    try:
        rest = codecs.getincrementaldecoder("utf-8")().decode(data[fragment.end() :])
    except UnicodeError:
        return 0
    # GBK begins with such bytes too, and a character or two of it can pass for UTF-8.
    return fragment.end() if len(rest.encode()) - len(rest) >= _MIN_CONTINUATION_BYTES else 0


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _evidence(data: bytes) -> bytes:
    """The lines that are not ASCII or declare a format. The rest drown a short Chinese comment."""
    if (
        data.isascii()
        or b"\0" in data
        or data.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE))
    ):
        return data
    return b"".join(filter(_TELLING.search, data.splitlines(keepends=True)))


def _codec_named(name: str) -> str:
    try:
        "a".encode(name)  # also refuses the codecs that are not for text, such as base64
        return codecs.lookup(name).name
    except LookupError, ValueError:
        raise UsageError(
            f"{name!r} is not a known encoding. Give one such as utf-8, gbk or cp1252."
        ) from None


def _fault(error: UnicodeError, codec: str) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return str(error)
    line = error.object[: error.start].decode(codec, "replace").count("\n") + 1
    return f"byte 0x{error.object[error.start]:02x} on line {line} is not {codec}"
