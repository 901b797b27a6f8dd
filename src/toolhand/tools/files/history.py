"""Remembers what the latest writes replaced, so that they can be taken back."""

import hashlib
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from toolhand.errors import ToolError
from toolhand.tools.files import textfile

MAX_WRITES = 10


class _Write(NamedTuple):
    path: Path
    old_data: bytes | None  # None for a new file
    new_digest: bytes
    new_folders: list[Path]  # the deepest first


class History:
    """It is kept only in memory, because the old bytes may be a secret's."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._writes: deque[_Write] = deque(maxlen=MAX_WRITES)

    @contextmanager
    def recording(self, path: Path) -> Iterator[None]:
        """Remember whatever the block does to this file."""
        old_data = textfile.read_whole(path)
        new_folders = [folder for folder in path.parents if not folder.exists()]
        yield
        new_digest = _digest(path)
        if old_data is None or new_digest != hashlib.sha256(old_data).digest():
            self._writes.append(_Write(path, old_data, new_digest, new_folders))

    def undo(self) -> str:
        """Take back the latest write that is left, and say what was done."""
        if not self._writes:
            raise ToolError("There is no write to take back.")
        path, old_data, new_digest, new_folders = self._writes[-1]
        name = path.relative_to(self._root).as_posix()
        if Path(os.path.realpath(path)) != path or _digest(path) != new_digest:
            raise ToolError(f"{name} has changed since it was written, so it is left as it is.")
        try:
            if old_data is None:
                path.unlink()
            else:
                textfile.replace(path, old_data)
        except OSError as error:
            raise ToolError(f"The write to {name} still stands: {error.strerror}.") from None
        self._writes.pop()
        with suppress(OSError):  # a folder that has gained other files stays
            for folder in new_folders:
                folder.rmdir()
        if old_data is None:
            return f"Removed {name}, which was a new file."
        return f"Restored {name} to what it was before the write."

    def clear(self) -> None:
        self._writes.clear()


def _digest(path: Path) -> bytes:
    """A file's digest, which is empty if the file cannot be read."""
    try:
        with textfile.open_regular(path) as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError, ToolError:
        return b""
