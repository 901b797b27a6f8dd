"""Works out the bytes of a write, in which every line that does not change keeps its own."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass

from toolhand.errors import ToolError
from toolhand.support.charset import unix_lines
from toolhand.tools.files.alignment import Pair, shared_lines
from toolhand.tools.files.form import Form, form_of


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
        new_body = _merge(old_body, old_lines, new_lines, shared, form)
    if _read_lines(new_body, form) != new_lines:  # some codecs swap a character in silence
        raise ToolError(f"The content cannot be saved exactly as {form}. Give another encoding.")
    return Edit(form, old_data, form.mark + new_body, old_lines, new_lines, shared)


def _read_lines(body: bytes, form: Form) -> list[str]:
    return unix_lines(body.decode(form.codec, "replace")).split("\n")


def _merge(
    old_body: bytes, old_lines: list[str], new_lines: list[str], shared: list[Pair], form: Form
) -> bytes:
    cr, lf = form.encode("\r"), form.encode("\n")
    old_texts, old_ends = _split(old_body, cr, lf)
    if len(old_texts) != len(old_lines):
        raise ToolError(f"The file's lines cannot be told apart as {form}. Give its encoding.")
    counts = Counter(old_ends)
    usual_end = max((lf, cr + lf, cr), key=counts.__getitem__)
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
