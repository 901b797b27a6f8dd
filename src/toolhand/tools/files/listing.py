"""Lists a folder, with the size of each file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

lazy from rich import filesize

from toolhand.errors import ToolError

MAX_LISTED = 300
MAX_RECORDS = 100_000


def list_page(folder: Path, offset: int) -> str:
    entries = entries_of(folder)
    end = max(0, offset) + MAX_LISTED
    lines = [label(entry.name, entry) for entry in entries[end - MAX_LISTED : end]]
    if end < len(entries):
        lines.append(f"[Cut at {end} of {len(entries)}. For more, call again with offset={end}.]")
    return "\n".join(lines)


def records(folder: Path) -> list[dict[str, Any]]:
    """Every entry, for a script."""
    if len(entries := entries_of(folder)) > MAX_RECORDS:
        raise ToolError(f"A script can list {MAX_RECORDS:,} names. Pick some with search_files.")
    return [
        {"name": one.name, "size": _size(one) or 0, "is_folder": one.is_dir(follow_symlinks=False)}
        for one in entries
    ]


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def label(name: str, entry: os.DirEntry[str]) -> str:
    """A folder's name with a slash, or a file's with its size. A link is not followed."""
    if entry.is_dir(follow_symlinks=False):
        return f"{name}/"
    return name if (size := _size(entry)) is None else f"{name} ({filesize.decimal(size)})"


def _size(entry: os.DirEntry[str]) -> int | None:
    with suppress(OSError):  # it was removed meanwhile
        if entry.is_file(follow_symlinks=False):
            return entry.stat().st_size
    return None
