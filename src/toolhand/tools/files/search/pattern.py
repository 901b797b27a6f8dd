"""What a search looks for. RE2 never backtracks, so its time is linear in the text."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import re2  # type: ignore[import-untyped]

from toolhand.errors import ToolError

MAX_LENGTH = 1000  # characters
_MAX_PROGRAM = 5000  # RE2's instructions, each of which may run for every byte
_SHOWN = 300  # characters of a line
_BEFORE = 100  # of those, before the match
_ESCAPE = re.compile(r"\\[pP]\{\w+\}|\\[pP]?.")


class Pattern:
    """It matches as plain text, as a regular expression if it is one, and as a glob for names."""

    def __init__(self, text: str, cuts_lines: bool = True) -> None:
        if not 0 < len(text) <= MAX_LENGTH or "\n" in text:
            raise ToolError(f"pattern must be one line of 1 to {MAX_LENGTH} characters.")
        self._heeds_case = any(map(str.isupper, _ESCAPE.sub("", text)))
        self._glob = text.removeprefix("./").replace("**/", "*")
        self._is_for_paths, self._cuts_lines = "/" in text, cuts_lines
        self.fault = ""  # why it is no regular expression
        written, plain = text.encode(), re2.escape(text.encode())
        try:
            self._compile(written)
            self._regex = self._compile(plain + b"|" + written)
        except re2.error as error:
            self.fault = error.args[0].decode(errors="replace").partition(":")[0]
            self._regex = self._compile(plain)
        if self._regex.programsize > _MAX_PROGRAM:
            raise ToolError("pattern is too complex. Shorten it, or use smaller counts in {}.")

    def _compile(self, source: bytes) -> Any:
        options = re2.Options()
        options.case_sensitive, options.log_errors = self._heeds_case, False
        options.never_nl = options.never_capture = True
        return re2.compile(b"(?m)" + source, options)

    def matches_name(self, path: str) -> bool:
        """Whether a file's name matches. A pattern with a slash is tried on its whole path."""
        name = path if self._is_for_paths else path.rpartition("/")[2]
        if fnmatchcase(name if self._heeds_case else name.lower(), self._glob):
            return True
        return bool(self._regex.search(name.encode(errors="replace")))

    def lines_in(self, data: bytes) -> Iterator[tuple[int, str]]:
        """Each matching line of some UTF-8, after the number of lines before it."""
        position = before = 0
        while position < len(data) and (match := self._regex.search(data, position)):
            found = match.start()
            start = data.rfind(b"\n", 0, found) + 1
            if start == len(data):  # no line follows the last line end
                return
            if (end := data.find(b"\n", found)) < 0:
                end = len(data)
            before += data.count(b"\n", position, start)
            line = data[start:end]
            yield before, _excerpt(line, found - start) if self._cuts_lines else line.decode()
            position, before = end + 1, before + 1


def _excerpt(line: bytes, found: int) -> str:
    text = line.decode(errors="replace")
    if len(text) <= _SHOWN:
        return text
    start = max(0, len(line[:found].decode(errors="replace")) - _BEFORE)
    end = start + _SHOWN
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")
