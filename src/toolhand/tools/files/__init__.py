"""Reads, lists and writes the text files under one folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolhand.errors import ToolError, UsageError
from toolhand.function.tool import Tool, tool
from toolhand.messages.media import Media, holds_image
from toolhand.tools.documents import is_document
from toolhand.tools.files import edit, guarded, preview, textfile
lazy from toolhand.tools.documents import local as documents

type StrPath = str | os.PathLike[str]

MAX_LISTED = 300
_reads = tool(
    effect="read",
    needs_approval=lambda self, path: self._is(path, guarded.asks_to_be_read),
    protected=lambda self, path: self._is(path, guarded.may_be_secret),
    scope=lambda self, path: self._resolved(path),
)
_writes = tool(
    effect="write",
    preview=lambda self, path, content, encoding: self._diff(path, content, encoding),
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

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        # Marked again, since a subclass may have replaced a method with a plain one.
        yield _reads(self.read_file)
        yield tool(self.list_files, effect="read")
        yield _writes(self.write_file)

    @_reads
    def read_file(
        self, path: str, offset: int = 0, encoding: str = "", page: int = 1
    ) -> str | Media:
        """Use when asked what a file contains or says. Reads text, docx, PDF or an image."""
        with self._inside(path) as target:
            if holds_image(target):
                return Media(target)
            if is_document(target):
                return documents.read(target, page)
            return textfile.read_page(target, offset, encoding)

    def list_files(self, path: str = ".", offset: int = 0) -> str:
        """Use when asked which files are in a folder."""
        with self._inside(path) as target, os.scandir(target) as entries:
            names = sorted(
                f"{e.name}/" if e.is_dir(follow_symlinks=False) else e.name for e in entries
            )
        end = max(0, offset) + MAX_LISTED
        cut = f"\n[Cut at {end} of {len(names)}. For more, call again with offset={end}.]"
        return "\n".join(names[end - MAX_LISTED : end]) + (cut if end < len(names) else "")

    @_writes
    def write_file(self, path: str, content: str, encoding: str = "") -> str:
        """Use when asked to create or change a file. Replaces all of its content."""
        with self._inside(path) as target:
            planned = edit.plan(textfile.read_whole(target), content, encoding)
            if planned.new_data == planned.old_data:
                return f"No change to {path}: it has that content already."
            textfile.replace(target, planned.new_data)
        guess = f", as {planned.form}" if planned.form.is_guess else ""
        return f"Wrote {len(content)} characters to {path}{guess}."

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
            planned = edit.plan(textfile.read_whole(target), content, encoding)
            return preview.describe(planned, target, self._is(path, guarded.asks_to_be_read))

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
