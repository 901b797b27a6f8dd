"""Describes a write to the person who approves it.

An approval holds only while its preview stays the same, so any change to the file must show here.
"""

import hashlib
from collections.abc import Iterator
from difflib import Match, SequenceMatcher
from pathlib import Path

from toolhand.support.charset import unix_lines
from toolhand.support.text import reveal
from toolhand.tools.files.edit import Edit, count_line_ends
from toolhand.tools.files.form import Form, form_of

_END_NAMES = {"\r\n": "CRLF", "\n": "LF", "\r": "CR"}
_SHORT = 2000  # lines
_MAX_DIFF = 500_000  # characters; a longer one is mostly lines to be removed, which are counted


def describe(edit: Edit, path: Path, is_sensitive: bool) -> str:
    """A diff, or the new text and a count of what is lost. Then notes on what neither shows."""
    name = _name(path)
    added = [f"+{line}" for line in edit.new_lines]
    is_summary = is_sensitive  # the preview is stored, so it must not copy a file's keys
    if edit.old_data is None:
        lines = [f"New file {name}:", *added]
    elif edit.old_data == edit.new_data:
        lines = [f"No change to {name}."]
    else:
        lines = [] if is_sensitive else [f"--- {name}", f"+++ {name}", *_hunks(edit)]
        is_summary |= sum(map(len, lines)) > _MAX_DIFF + sum(map(len, added))
        if is_summary:
            lines = [f"Replaces all of {name} with:", *added]
        if is_summary or len(edit.old_lines) > _SHORT:
            lines.append(_loss(edit))
    text = "\n".join(lines)
    shown = reveal(text)
    notes = _form_notes(edit)
    if shown != text:
        notes.append("Invisible characters are shown as escapes.")
    if edit.old_data is not None and (notes or is_summary):
        notes.append(f"Present version: {fingerprint(edit.old_data, path, is_sensitive)}.")
    return f"{shown}\n[{' '.join(notes)}]" if notes else shown


def describe_unseen(old_data: bytes, old: str, new: str, encoding: str, path: Path) -> str:
    """An edit to a secret. Even whether `old` is in it must not be known before the approval."""
    lines = [
        f"In {_name(path)}, replaces this text if it occurs exactly once:",
        *(f"-{line}" for line in unix_lines(old).split("\n")),
        *(f"+{line}" for line in unix_lines(new).split("\n")),
        f"[Saved as {form_of(old_data, encoding)}. "
        f"Present version: {fingerprint(old_data, path, is_sensitive=True)}.]",
    ]
    return reveal("\n".join(lines))


def _name(path: Path) -> str:
    return str(path).replace("\n", "\\n")  # in full, so no approval carries over to another root


def _loss(edit: Edit) -> str:
    total = len(edit.old_lines) - (edit.old_lines[-1] == "")  # nothing follows the last line end
    kept = sum(i < total for i, _ in edit.shared)
    return (
        f"[Removes or changes {total - kept} of its {total} lines. "
        f"Its size goes from {len(edit.old_data or b'')} to {len(edit.new_data)} bytes.]"
    )


def _form_notes(edit: Edit) -> list[str]:
    """How the file differs, before or after, from valid UTF-8 with Unix line ends."""
    notes = [] if edit.form == Form() else [f"Saved as {edit.form}."]
    old, new = (
        data.decode(edit.form.codec, "replace") for data in (edit.old_data or b"", edit.new_data)
    )
    if "\r" in old or "\r" in new:
        notes.append(f"Line ends: {_line_ends(old)} before, {_line_ends(new)} after.")
    if "\ufffd" in old:
        notes.append("\ufffd may stand for unreadable bytes, which a changed line loses.")
    return notes


def _line_ends(text: str) -> str:
    counts = count_line_ends(text).items()
    return " and ".join(f"{count} {_END_NAMES[end]}" for end, count in counts if count) or "none"


def fingerprint(data: bytes, path: Path, is_sensitive: bool) -> str:
    status = path.stat()
    # A plain hash would let a reader of the session try passwords against it.
    key = f"{status.st_ino} {status.st_mtime_ns}" if is_sensitive else ""
    return hashlib.blake2b(data, key=key.encode(), digest_size=8).hexdigest()


def _hunks(edit: Edit) -> Iterator[str]:
    for group in _Aligned(edit).get_grouped_opcodes():
        first, last = group[0], group[-1]
        yield f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@"
        for kind, old_start, old_end, new_start, new_end in group:
            sign = " " if kind == "equal" else "-"
            yield from (sign + line for line in edit.old_lines[old_start:old_end])
            if kind != "equal":
                yield from (f"+{line}" for line in edit.new_lines[new_start:new_end])


def _span(start: int, end: int) -> str:
    if end - start == 1:
        return str(end)
    return f"{start + 1 if end > start else start},{end - start}"


class _Aligned(SequenceMatcher[str]):
    """Lets difflib group into hunks an alignment that is already known."""

    def __init__(self, edit: Edit) -> None:
        super().__init__()
        self._blocks, shared, start = [], edit.shared, 0
        for end, (i, j) in enumerate(shared, 1):
            if end == len(shared) or shared[end] != (i + 1, j + 1):
                self._blocks.append(Match(*shared[start], end - start))
                start = end
        self._blocks.append(Match(len(edit.old_lines), len(edit.new_lines), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks
