"""Searches the names and lines of files, within a limit of time and of output.

Below the path that was asked for, no link is followed and nothing hidden or secret is opened.
"""

import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from toolhand.errors import ToolError
from toolhand.tools.documents import is_document
from toolhand.tools.files import guarded, listing
from toolhand.tools.files.search import ignoring
from toolhand.tools.files.search.blocks import BLOCK, Blocks
from toolhand.tools.files.search.pattern import Pattern
from toolhand.tools.files.textfile import open_regular
lazy from toolhand.tools.documents import local as documents

MAX_SECONDS = 10.0
MAX_NAMES = 50
MAX_CHARACTERS = 8000  # of matching lines
MAX_FROM_EACH = 20  # lines of one file among several, so that it cannot crowd out the others
_MAX_GUESSES = 5


class Stopped(Exception):
    """A limit was reached. The message says which."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"{limit} Narrow the pattern or the path.")


class FileSearch:
    """One search. `secrets` are the files that are secret whatever their names."""

    def __init__(self, pattern: Pattern, root: Path, secrets: set[Path]) -> None:
        self._pattern, self._root, self._secrets = pattern, root, secrets
        self._deadline = time.monotonic() + MAX_SECONDS
        self._names: list[str] = []
        self._lines: list[str] = []
        self._room = MAX_CHARACTERS
        self._longest_line = BLOCK  # characters; a longer one is searched in pieces
        self._skipped: Counter[str] = Counter()  # by reason
        self._guesses: list[str] = []

    def run(self, target: Path) -> str:
        """Matching names, then matching lines, then notices of what was left out."""
        stop = ""
        try:
            self._search(target)
        except Stopped as stopped:
            stop = str(stopped)
        found = [*self._names[:MAX_NAMES], *self._lines]
        notices = [f"[{notice}]" for notice in (*self._notices(), stop) if notice]
        return "\n".join([*(found or ["No match."]), *notices])

    def _search(self, target: Path) -> None:
        if target.is_dir():
            self._search_folder(target)
        else:
            self._search_file(target, most=None)

    def _search_folder(self, folder: Path) -> None:
        files = list(self._walk(folder))  # first, so that many lines cannot hide a name
        for file in files:
            self._check_time()
            try:
                self._search_file(file, MAX_FROM_EACH if len(files) > 1 else None)
            except OSError:
                self._skipped["unreadable"] += 1
            except ToolError:
                self._skipped["not text (such as xlsx, or a scan)"] += 1

    def _walk(self, start: Path) -> Iterator[Path]:
        """Note the names that match, and give the files that may be opened."""
        waiting = [(start, ignoring.rules_above(start, self._root))]
        while waiting:
            folder, inherited = waiting.pop()
            rules, below = inherited + ignoring.rules_in(folder), []
            for entry in self._entries(folder):
                self._check_time()
                path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
                if ignoring.is_ignored(path, is_folder, rules):
                    self._skipped["in .gitignore"] += 1
                    continue
                if self._pattern.matches_name(name := self._name(path)):
                    self._add_name(name, entry)
                if entry.is_symlink() or entry.is_junction():
                    self._skipped["linked"] += 1
                elif guarded.asks_to_be_read(entry.name) or guarded.is_among(path, self._secrets):
                    self._skipped["hidden or secret"] += 1
                elif is_folder:
                    below.append((path, rules))
                else:
                    yield path
            waiting += reversed(below)

    def _entries(self, folder: Path) -> list[os.DirEntry[str]]:
        try:
            return listing.entries_of(folder)
        except OSError:
            self._skipped["unreadable"] += 1
            return []

    def _search_file(self, path: Path, most: int | None) -> None:
        name = self._name(path)
        matches = self._matches_in_pages(path) if is_document(path) else self._matches(path)
        for count, (place, line) in enumerate(matches):
            if count == most:
                self._add(f"[{name} has more. Give it as path to see them.]")
                return
            self._add(f"{name}:{place}: {line}")

    def _matches_in_pages(self, path: Path) -> Iterator[tuple[str, str]]:
        for number, text in documents.pages_of(path):
            for _, line in self._pattern.lines_in(text.encode(errors="replace")):
                yield f"page {number}", line

    def _matches(self, path: Path) -> Iterator[tuple[int, str]]:
        latest = 0
        with open_regular(path) as file:
            blocks = Blocks(file, self._longest_line)
            try:
                for first, block in blocks:
                    self._check_block(block)
                    for before, line in self._pattern.lines_in(block):
                        if first + before > latest:  # a long line comes in several blocks
                            latest = first + before
                            yield latest, line
            finally:
                if blocks.form and blocks.form.is_guess:
                    self._guesses.append(f"{self._name(path)} as {blocks.form.codec}")

    def _add_name(self, name: str, entry: os.DirEntry[str]) -> None:
        self._names.append(listing.label(name, entry))

    def _add(self, line: str) -> None:
        self._room -= len(line) + 1
        if self._room < 0:
            raise Stopped("More lines match than are shown.")
        self._lines.append(line)

    def _check_block(self, block: bytes) -> None:
        self._check_time()

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise Stopped(f"Stopped after {MAX_SECONDS:g} seconds, before all was searched.")

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self._root.parts) :])

    def _notices(self) -> Iterator[str]:
        if len(self._names) > MAX_NAMES:
            yield f"{len(self._names)} names match, and the first {MAX_NAMES} are shown."
        if self._pattern.fault and not self._names:
            yield f"Taken as plain text, since it is no RE2 expression: {self._pattern.fault}."
        if self._guesses:
            others = ", and others" if len(self._guesses) > _MAX_GUESSES else ""
            yield f"Read by a guess: {', '.join(self._guesses[:_MAX_GUESSES])}{others}."
        if self._skipped:
            counts = ", ".join(f"{count} {why}" for why, count in self._skipped.items())
            yield f"Not searched: {counts}. Give one as path to try it."
