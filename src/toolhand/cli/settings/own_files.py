"""Protects the files that toolhand itself loads, in this run or in a later one."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from toolhand import UsageError
from toolhand.cli.settings import home
from toolhand.support.charset import decode
from toolhand.tools.files import guarded

_STRING = re.compile(r"""(["']?cwd["']?\s*[:=]\s*)?["'](?:\$\{\w+\}/?)?([^"'\n\0]{0,1000})["']""")


def protect(tools: Iterable[str], mcp: Iterable[str], folder: Path) -> None:
    """Have every `Files` treat these tools files and MCP files as code and as secrets."""
    listings = [Path(path).expanduser() for path in mcp]
    code = [Path(path).expanduser() for path in tools]
    code += [script for listing in listings for script in _files_named_in(listing, folder)]
    secrets = [home.config_file(), home.keys_file(), home.data_file("history"), *listings]
    guarded.OWN_SECRETS.update(path.resolve() for path in secrets)
    guarded.OWN_CODE.update(path.resolve() for path in code)


def _files_named_in(listing: Path, folder: Path) -> Iterator[Path]:
    """The files that an MCP file's commands may run, as scripts or as Python modules."""
    with suppress(OSError, UsageError):  # whoever loads the file reports that
        strings = _STRING.findall(decode(listing.read_bytes(), "It"))
        paths = {os.path.expanduser(word) for _, text in strings for word in (text, *text.split())}
        starts = {folder / os.path.expanduser(text) for is_cwd, text in strings if is_cwd}
        for start in {folder, listing.parent.parent, *starts}:  # the second is an editor's project
            names = (start / f"{path}{suffix}" for path in paths for suffix in ("", ".py"))
            yield from filter(os.path.isfile, names)
