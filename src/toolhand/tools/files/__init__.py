"""Reads, lists, searches, edits and writes the files under one folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolhand.errors import ToolError, UsageError
from toolhand.function.context import current
from toolhand.function.tool import Tool, tool
from toolhand.messages.media import Media, holds_image
from toolhand.tools import values
from toolhand.tools.documents import is_document
from toolhand.tools.files import edit, guarded, listing, preview, textfile
from toolhand.tools.files.history import History
lazy from toolhand.tools.documents import local as documents
lazy from toolhand.tools.files import whole
lazy from toolhand.tools.files.search import FileSearch
lazy from toolhand.tools.files.search.pattern import Pattern
lazy from toolhand.tools.files.search.records import RecordSearch
lazy from toolhand.tools.tables import file_tools as tables

type StrPath = str | os.PathLike[str]

_reads = tool(
    effect="read",
    needs_approval=lambda self, path: self._is(path, guarded.asks_to_be_read),
    protected=lambda self, path: self.is_secret(path),
    scope=lambda self, path: self._resolved(path),
)
_queries = tool(
    effect="read",
    needs_approval=lambda self, paths: any(self._is(p, guarded.asks_to_be_read) for p in paths),
    protected=lambda self, paths: any(map(self.is_secret, paths)),
    scope=lambda self, paths: [self._resolved(path) for path in paths],
)
_writes = tool(
    effect="write",
    preview=lambda self, path, content, encoding: self._diff(path, content, encoding),
    protected=lambda self, path: self._may_be_run(path),
    scope=lambda self, path: self._resolved(path),
)
_edits = tool(
    effect="write",
    preview=lambda self, path, old, new, encoding: self._diff_piece(path, old, new, encoding),
    protected=lambda self, path: self._may_be_run(path),
    scope=lambda self, path: self._resolved(path),
)


class Files:
    """The file tools for one folder. The files in `secrets` are secrets, whatever their names."""

    def __init__(self, root: StrPath = ".", *, secrets: Iterable[StrPath] = ()) -> None:
        self._secrets = {Path(path).expanduser().resolve() for path in secrets}
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise UsageError(f"There is no folder at {self.root}. Check the path.")
        self.history = History(self.root)

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        # Marked again, since a subclass may have replaced a method with a plain one.
        yield _reads(self.read_file)
        yield tool(self.list_files, effect="read")
        yield _reads(self.search_files)
        yield _queries(self.query_tables)
        yield _edits(self.edit_file)
        yield _writes(self.write_file)

    @_reads
    @tool(returns="all text")
    def read_file(
        self,
        path: str,
        offset: int = 0,
        encoding: str = "",
        line: int = 1,
        count: int = 0,
        page: int = 1,
    ) -> str | Media:
        """Use when asked what a file contains or says. Also PDF, docx, images.

        Args:
            path: The file
            offset: From a cut result
            encoding: If garbled
            line: First line; -20 reads the last 20
            count: How many lines
            page: Of a PDF or docx
        """
        with self._inside(path) as target:
            textfile.refuse_sqlite(target)  # before anything opens it
            if current().is_for_script:
                values.refuse_paging("offset", offset != 0, "line and count select a part.")
                values.refuse_paging("page", page != 1, "In a PDF, \\f is between the pages.")
                return whole.read(path, target, encoding, line, count)
            if holds_image(target):
                return Media(target)
            if is_document(target):
                return documents.read(target, page)
            is_from_start = (offset, line, count) == (0, 1, 0)
            if tables.is_workbook(target) or (tables.is_table(target) and is_from_start):
                return tables.overview(path, target, encoding)
            return textfile.read_page(target, offset, encoding, line, count)

    @tool(returns="[{name, size, is_folder}]")
    def list_files(self, path: str = ".", offset: int = 0) -> str | Any:
        """Use when asked which files are in a folder.

        Args:
            path: The folder
            offset: From a cut result
        """
        with self._inside(path) as target:
            if current().is_for_script:
                values.refuse_paging("offset", offset != 0)
                return listing.records(target)
            return listing.list_page(target, offset)

    @_reads
    @tool(returns="[{path, line, text}], line=None for a name")
    def search_files(self, pattern: str, path: str = ".") -> str | Any:
        """Use to find lines in files, or files by name.

        Args:
            pattern: Text, regex, or a name like *.csv
            path: Folder or file
        """
        with self._inside(path) as target:
            secrets = self._secrets | guarded.OWN_SECRETS
            if current().is_for_script:
                return RecordSearch(pattern, self.root, secrets).records(target)
            return FileSearch(Pattern(pattern), self.root, secrets).run(target)

    @_edits
    def edit_file(self, path: str, old: str, new: str, encoding: str = "") -> str:
        """Use to change part of a file.

        Args:
            path: The file
            old: Exact text that occurs once
            new: Its replacement
            encoding: If garbled
        """
        with self._inside(path) as target, self.history.recording(target):
            planned = self._plan_piece(path, old, new, encoding)
            if planned.new_data == planned.old_data:
                return f"No change to {path}: old and new are the same."
            textfile.replace(target, planned.new_data)
        guess = f", as {planned.form}" if planned.form.is_guess else ""
        return f"Edited {path}{guess}."

    @_writes
    def write_file(self, path: str, content: str, encoding: str = "") -> str:
        """Use to create a file, or replace all of one.

        Args:
            path: The file
            content: All of its text; CSV for .xlsx
            encoding: Such as gbk
        """
        with self._inside(path) as target, self.history.recording(target):
            if tables.is_workbook(target):
                return tables.write_workbook(path, target, content)
            content, encoding = tables.for_excel(target, content, encoding)
            planned = edit.plan(textfile.read_whole(target), content, encoding)
            if planned.new_data == planned.old_data:
                return f"No change to {path}: it has that content already."
            textfile.replace(target, planned.new_data)
        guess = f", as {planned.form}" if planned.form.is_guess else ""
        return f"Wrote {len(content)} characters to {path}{guess}."

    @_queries
    @tool(returns="[{column: value}]")
    def query_tables(self, paths: list[str], sql: str, encoding: str = "") -> str | Any:
        """Use to sum, total, average, filter or join CSV and Excel files.

        Args:
            paths: The files
            sql: SQLite SELECT. A table is a sheet, or a CSV's name without suffix
            encoding: If garbled
        """
        files = {}
        for path in tables.distinct(paths):
            with self._inside(path) as target:
                files[path] = tables.load(path, target, encoding)
        return tables.run(files, sql)

    def _resolved(self, path: str) -> str:
        with self._inside(path) as target:
            return str(target)

    def _may_be_run(self, path: str) -> bool:
        with self._inside(path) as target:
            return guarded.is_own_code(target) or self._is(path, guarded.may_be_run)

    def _is(self, path: str, is_named_so: Callable[[str], bool]) -> bool:
        """Whether a file is a listed secret, or it or a folder above it has such a name."""
        with self._inside(path) as target:
            if guarded.is_among(target, self._secrets | guarded.OWN_SECRETS):
                return True
            # Both the name that was asked for and the one that a link leads to.
            asked = Path(os.path.normpath(self.root / path))
            inside = [one for one in (asked, target) if one.is_relative_to(self.root)]
            names = [one.relative_to(self.root).parts for one in inside]
            return any(is_named_so(part) for parts in names for part in parts)

    def _diff(self, path: str, content: str, encoding: str) -> str:
        with self._inside(path) as target:
            is_sensitive = self._is(path, guarded.asks_to_be_read)
            if tables.is_workbook(target):
                return tables.preview_workbook(target, content, is_sensitive)
            content, encoding = tables.for_excel(target, content, encoding)
            planned = edit.plan(textfile.read_whole(target), content, encoding)
            return preview.describe(planned, target, is_sensitive)

    def _plan_piece(self, path: str, old: str, new: str, encoding: str) -> edit.Edit:
        with self._inside(path) as target:
            may_quote = not self._is(path, guarded.asks_to_be_read)
            planned = edit.plan_piece(textfile.read_existing(target), old, new, encoding, may_quote)
            tables.refuse_new_formulas(target, planned)
            return planned

    def _diff_piece(self, path: str, old: str, new: str, encoding: str) -> str:
        with self._inside(path) as target:
            if self._is(path, guarded.asks_to_be_read):
                old_data = textfile.read_existing(target)
                return preview.describe_unseen(old_data, old, new, encoding, target)
            planned = self._plan_piece(path, old, new, encoding)
            return preview.describe(planned, target, is_sensitive=False)

    def read_bytes(self, path: str, limit: int) -> bytes:
        """A whole file inside the root, for another tool. That tool must heed `is_secret`."""
        with self._inside(path) as target:
            return textfile.read_bytes(target, limit)

    def is_secret(self, path: str) -> bool:
        return self._is(path, guarded.may_be_secret)

    @contextmanager
    def _inside(self, path: str) -> Iterator[Path]:
        try:
            # realpath gives up at a loop of links, so its answer must be final to count.
            target = Path(os.path.realpath(self.root / path))
            if not target.is_relative_to(self.root) or Path(os.path.realpath(target)) != target:
                raise ToolError(f"{path} is outside the allowed folder. Give a relative path.")
            yield target
        except FileNotFoundError:
            raise ToolError(f"{path} does not exist. list_files shows what does.") from None
        except UsageError as error:
            raise ToolError(str(error)) from None
        except (OSError, ValueError) as error:
            raise ToolError(
                f"{path[:200]!r}: {getattr(error, 'strerror', None) or error}."
            ) from None
