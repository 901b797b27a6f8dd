"""A search for a script: every match as a record with its whole line, or else an error."""

import os
from pathlib import Path
from typing import Any

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.tools import values
from toolhand.tools.documents import is_document
from toolhand.tools.files.search import FileSearch, Stopped
from toolhand.tools.files.search.pattern import Pattern
lazy from toolhand.tools.documents import local as documents

_FIELDS = len('{"path":"","line":1000000,"text":""},')  # bytes that each record adds


class RecordSearch(FileSearch):
    def __init__(self, pattern: str, root: Path, secrets: set[Path]) -> None:
        super().__init__(Pattern(pattern, cuts_lines=False), root, secrets)
        self._records: list[dict[str, Any]] = []
        self._room = self._longest_line = values.MAX_SIZE

    def records(self, target: Path) -> list[dict[str, Any]]:
        """Matching names, which have no line, then matching lines."""
        try:
            self._search(target)
        except Stopped as stopped:
            raise ToolError(str(stopped)) from None
        current().note(*(f"[search_files: {notice}]" for notice in self._notices()))
        if any("\ufffd" in record["text"] for record in self._records):
            current().note("[search_files: \ufffd stands for bytes that could not be read.]")
        return self._records

    def _add_name(self, name: str, entry: os.DirEntry[str]) -> None:
        self._pattern.fault = ""  # it was a glob, so nobody need hear that it is no expression
        self._keep(name, None, "")

    def _search_file(self, path: Path, most: int | None) -> None:
        name = self._name(path)
        if is_document(path):
            text = documents.whole(name, path).encode(errors="replace")
            for before, line in self._pattern.lines_in(text):
                self._keep(name, before + 1, line.lstrip("\f"))
        else:
            for number, line in self._matches(path):
                self._keep(name, number, line)

    def _check_block(self, block: bytes) -> None:
        super()._check_block(block)
        if len(block) > values.MAX_SIZE:  # the rest of it would come as another piece
            raise Stopped(str(values.too_much("A file has a longer line than that.")))

    def _keep(self, path: str, line: int | None, text: str) -> None:
        self._room -= _FIELDS + len(f"{path}{text}".encode(errors="replace"))
        if self._room < 0:
            raise Stopped(str(values.too_much("More than that matches.")))
        self._records.append({"path": path, "line": line, "text": text})
