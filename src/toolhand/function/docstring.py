"""Splits a Google, NumPy, Sphinx or Chinese docstring into a description and parameters' notes.

Only the parameters' entries are taken out, and every other line stays as it was written. The
parsers on offer keep only the sections that they know, and would lose a warning.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

from toolhand.support.patterns import compile_on_use

_HEADING = re.compile(
    r"[\s#*]*(?:(?:(?:keyword|other|optional|required|positional|input) )?"
    r"(?:args?|arguments?|param(?:eter)?s?)|kwargs|attributes|inputs?"
    r"|(?:关键字|可选|输入)?参数(?:说明|列表)?|入参|输入)\**\s*(?:[:：]\**\s*(?P<rest>.*))?",
    re.I,
)
_UNDERLINE = re.compile(r"\s*(?:-{3,}|={3,})\s*")
_ENTRY = re.compile(
    r"\s*(?:[-*•]\s+)?[`*]*(?P<names>\w+)[`*]*\s*(?:[(（](?P<kind>.*?)[)）]\s*)?"
    r"(?:[:：]|--?\s)\s*(?P<text>.*)"
)
_NUMPY_ENTRY = compile_on_use(r"\s*(?P<names>\w+(?:, *\w+)*)\s*(?::\s*(?P<kind>.*))?")
_FIELD = re.compile(
    r"\s*[:@](?:param|parameter|arg|argument|key|keyword|kwarg)\s+"
    r"(?:(?P<kind>[^:]+?)\s+)?(?P<names>\w+)\s*:\s*(?P<text>.*)"
)
_TYPE_FIELD = re.compile(r"\s*[:@]type\s+(?P<names>\w+)\s*:\s*(?P<kind>.*)")
_ONLY_A_TYPE = compile_on_use(
    r"[\w.]+(?:\[.*\])?(?:\s*(?:\||or |of )\s*[\w.]+(?:\[.*\])?)*(?:, *optional)?"
)


class Note(NamedTuple):
    text: str = ""
    kind: str = ""  # the type, as the docstring gives it

    def told(self, has_hint: bool) -> str:
        """Its words. The type is among them if it says more than a hint does, such as a default."""
        if not self.kind or (has_hint and _ONLY_A_TYPE.fullmatch(self.kind)):
            return self.text
        return f"{self.text} ({self.kind})".lstrip()


def read_docstring(text: str, names: Collection[str]) -> tuple[str, dict[str, Note]]:
    """The docstring less the entries for these parameters, and what each entry says."""
    if "\n" not in text:
        return text, {}
    reading = _Reading(text, names)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(reading.kept)).strip(), reading.notes


class _Reading:
    def __init__(self, text: str, names: Collection[str]) -> None:
        self.kept: list[str] = []
        self.notes: dict[str, Note] = {}
        self._names = names
        self._left = [line.rstrip() for line in reversed(text.splitlines())]  # the next is last
        while self._left:
            line = self._left.pop()
            if heading := _HEADING.fullmatch(line):
                self._read_section(line, heading["rest"])
            elif not self._take(_FIELD.fullmatch(line) or _TYPE_FIELD.fullmatch(line)):
                self.kept.append(line)

    def _read_section(self, heading: str, rest: str | None) -> None:
        title, margin, is_numpy = [heading], _indent(heading), self._is_underlined(-1)
        if is_numpy:
            title.append(self._left.pop())
        elif rest:
            if not self._take(_ENTRY.fullmatch(" " * margin + rest)):
                self.kept.append(heading)
            title = []
        others: list[str] = []
        count = len(self.notes)
        while self._left and not self._ends_section(margin):
            line = self._left.pop()
            entry = (is_numpy and _NUMPY_ENTRY.fullmatch(line)) or _ENTRY.fullmatch(line)
            if not self._take(entry or _FIELD.fullmatch(line)):
                others += [line, *self._continuation(line)]
        first = next(filter(None, others), "")
        is_needed = len(self.notes) == count or _indent(first) > margin or (is_numpy and first)
        self.kept += [*title, *others] if is_needed else others

    def _is_underlined(self, position: int) -> bool:
        return len(self._left) >= -position and bool(_UNDERLINE.fullmatch(self._left[position]))

    def _ends_section(self, margin: int) -> bool:
        line = self._left[-1]
        if not line or _indent(line) > margin:
            return False
        entry = _ENTRY.fullmatch(line)
        if entry and entry["names"] in self._names:
            return False
        return (
            self._is_underlined(-2) or line.endswith((":", "：")) or bool(_HEADING.fullmatch(line))
        )

    def _take(self, entry: re.Match[str] | None) -> bool:
        """Note an entry with the lines that continue it, if it is for known parameters."""
        names = re.split(", *", entry["names"]) if entry else []
        if not entry or not all(name in self._names for name in names):
            return False
        parts = entry.groupdict("")
        text = " ".join([parts.get("text", ""), *self._continuation(entry.string)])
        for name in names:
            before = self.notes.get(name, Note())
            words = " ".join(f"{before.text} {text}".split())
            self.notes[name] = Note(words, parts["kind"] or before.kind)
        return True

    def _continuation(self, first: str) -> list[str]:
        """Take the lines that are indented under this one, with any blank lines among them."""
        end = len(self._left)
        for position in reversed(range(end) if first else range(0)):
            if line := self._left[position]:
                if _indent(line) <= _indent(first):
                    break
                end = position
        taken, self._left[end:] = self._left[end:], []
        return taken[::-1]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
