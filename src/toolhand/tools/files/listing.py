"""Lists a folder, with the size of each file."""

import os
from contextlib import suppress
from pathlib import Path

lazy from rich import filesize

MAX_LISTED = 300


def list_page(folder: Path, offset: int) -> str:
    entries = entries_of(folder)
    end = max(0, offset) + MAX_LISTED
    lines = [label(entry.name, entry) for entry in entries[end - MAX_LISTED : end]]
    if end < len(entries):
        lines.append(f"[Cut at {end} of {len(entries)}. For more, call again with offset={end}.]")
    return "\n".join(lines)


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def label(name: str, entry: os.DirEntry[str]) -> str:
    """A folder's name with a slash, or a file's with its size. A link is not followed."""
    if entry.is_dir(follow_symlinks=False):
        return f"{name}/"
    with suppress(OSError):  # it was removed meanwhile
        if entry.is_file(follow_symlinks=False):
            return f"{name} ({filesize.decimal(entry.stat().st_size)})"
    return name
