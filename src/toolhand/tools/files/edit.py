"""Works out the bytes of a write, in which every line that does not change keeps its own."""

import re
from bisect import bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass

from toolhand.errors import ToolError
from toolhand.support.charset import unix_lines
from toolhand.tools.files.alignment import Pair, shared_lines
from toolhand.tools.files.form import Form, form_of
from toolhand.tools.files.piece import locate

_ASCII = bytes(range(128))
_MIN_EVIDENCE = 16  # bytes that are not ASCII


@dataclass(slots=True)
class Edit:
    """All that a write does. Its preview and the write itself are both made from this."""

    form: Form
    old_data: bytes | None  # None for a new file
    new_data: bytes
    old_lines: list[str]  # as read_file gives them
    new_lines: list[str]
    shared: list[Pair]


def plan(old_data: bytes | None, content: str, encoding: str | None) -> Edit:
    """The edit that makes a file read as `content`."""
    form = form_of(old_data or b"", encoding)
    content = content.removeprefix("\ufeff") if form.mark else content
    old_body = (old_data or b"").removeprefix(form.mark)
    old_lines, new_lines = _read_lines(old_body, form), unix_lines(content).split("\n")
    shared = shared_lines(old_lines, new_lines)
    if old_lines == new_lines:
        new_body = old_body
    elif len(old_lines) == 1:  # it has no line ends to follow
        new_body = form.encode(content)
    else:
        new_body = _merge(old_body, old_lines, new_lines, shared, form, _usual_end(old_body, form))
    _check_saved(new_body, new_lines, form)
    _check_guess(old_body, "".join(old_lines), content, form)
    return Edit(form, old_data, form.mark + new_body, old_lines, new_lines, shared)


def plan_piece(old_data: bytes, old: str, new: str, encoding: str | None, may_quote: bool) -> Edit:
    """The edit that replaces one piece, and no byte outside it. A miss may quote the file."""
    form = form_of(old_data, encoding)
    body = old_data.removeprefix(form.mark)
    text, old, new = _read(body, form), unix_lines(old), unix_lines(new)
    index = locate(text, old, may_quote)
    start, end = _offset(body, index, form), _offset(body, index + len(old), form)
    before, after = old.split("\n"), new.split("\n")
    kept = shared_lines(before, after)
    piece = _merge(body[start:end], before, after, kept, form, _usual_end(body, form))
    new_body = body[:start] + piece + body[end:]
    old_lines = text.split("\n")
    new_lines = (text[:index] + new + text[index + len(old) :]).split("\n")
    _check_saved(new_body, new_lines, form)
    _check_guess(body, text, new, form)
    shared = shared_lines(old_lines, new_lines)
    return Edit(form, old_data, form.mark + new_body, old_lines, new_lines, shared)


def _read(body: bytes, form: Form) -> str:
    return unix_lines(body.decode(form.codec, "replace"))


def _read_lines(body: bytes, form: Form) -> list[str]:
    return _read(body, form).split("\n")


def _check_saved(body: bytes, lines: list[str], form: Form) -> None:
    if _read_lines(body, form) != lines:  # some codecs swap a character in silence
        raise ToolError(f"The content cannot be saved exactly as {form}. Give another encoding.")


def _check_guess(body: bytes, old: str, new: str, form: Form) -> None:
    """Refuse to add characters in an encoding that was guessed from a few bytes."""
    is_unusual_guess = form.is_guess and form.codec != "gb18030"  # most of our users' old files
    if not is_unusual_guess or len(body.translate(None, _ASCII)) >= _MIN_EVIDENCE:
        return
    if any(not character.isascii() for character in set(new) - set(old)):
        raise ToolError(
            f"The file has too little text to tell its encoding ({form.codec} is a guess). "
            "Give its encoding, such as gbk; ask the user if you do not know it."
        )


def _offset(body: bytes, index: int, form: Form) -> int:
    """Where a character begins. Encoding the text again would miscount unreadable bytes."""
    ends = range(0, len(body) + form.width, form.width)
    return ends[bisect_right(ends, index, key=lambda end: len(_read(body[:end], form))) - 1]


def _usual_end(body: bytes, form: Form) -> bytes:
    counts = count_line_ends(body.decode(form.codec, "replace"))
    return form.encode(max(("\n", "\r\n", "\r"), key=counts.__getitem__))


def count_line_ends(text: str) -> dict[str, int]:
    crlf = text.count("\r\n")
    return {"\r\n": crlf, "\n": text.count("\n") - crlf, "\r": text.count("\r") - crlf}


def _merge(
    old_body: bytes,
    old_lines: list[str],
    new_lines: list[str],
    shared: list[Pair],
    form: Form,
    usual_end: bytes,
) -> bytes:
    cr, lf = form.encode("\r"), form.encode("\n")
    old_texts, old_ends = _split(old_body, cr, lf)
    if len(old_texts) != len(old_lines):
        raise ToolError(f"The file's lines cannot be told apart as {form}. Give its encoding.")
    origins = _origins(old_lines, new_lines, shared)
    pieces: list[bytes] = []
    was_kept = False
    for number, (line, origin) in enumerate(zip(new_lines, origins, strict=True), 1):
        is_kept = origin is not None and old_lines[origin] == line
        text = old_texts[origin] if origin is not None and is_kept else form.encode(line)
        end = usual_end if origin is None else old_ends[origin] or usual_end
        if number == len(new_lines):
            end = b""
        elif not text and end == lf and pieces[-1:] == [cr]:  # they would fuse into one CRLF
            if was_kept:
                end = cr + lf
            else:
                pieces[-1] = cr + lf
        pieces += text, end
        was_kept = is_kept
    return b"".join(pieces)


def _split(body: bytes, cr: bytes, lf: bytes) -> tuple[list[bytes], list[bytes]]:
    """Each line's bytes, and its end. The last line has no end, and may be empty."""
    ends = b"|".join(map(re.escape, (cr + lf, cr, lf)))
    # By whole code units, as a UTF-16 character can hold the byte of a line end.
    line = re.compile(rb"((?:(?!%b).{1,%d})*+)(%b|\Z)" % (ends, len(lf), ends), re.DOTALL)
    texts, line_ends = [], []
    for match in line.finditer(body):
        texts.append(match[1])
        line_ends.append(match[2])
        if not match[2]:
            break
    return texts, line_ends


def _origins(old_lines: list[str], new_lines: list[str], shared: list[Pair]) -> list[int | None]:
    """For each new line, the old one that it is, was moved from, or takes the place of."""
    origins: list[int | None] = [None] * len(new_lines)
    kept = {i for i, _ in shared}
    removed: defaultdict[str, deque[int]] = defaultdict(deque)
    wanted = set(new_lines)
    for i, line in enumerate(old_lines):
        if i not in kept and line in wanted:
            removed[line].append(i)
    old_start = new_start = 0
    for old_end, new_end in [*shared, (len(old_lines), len(new_lines))]:
        for j in range(new_start, new_end):
            if moved := removed.get(new_lines[j]):
                origins[j] = moved.popleft()
            elif old_end - old_start == new_end - new_start:
                origins[j] = old_start + j - new_start
        if new_end < len(new_lines):
            origins[new_end] = old_end
        old_start, new_start = old_end + 1, new_end + 1
    return origins
