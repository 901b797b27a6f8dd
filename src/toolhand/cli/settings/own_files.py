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

_STRING = re.compile(r'"(?:\$\{\w+\}/)?([^"\n\0]{1,1000})"')


def protect(tools: Iterable[str], mcp: Iterable[str], folder: Path) -> None:
    """Have every `Files` treat these tools files and MCP files as code and as secrets."""
    listings = [Path(path).expanduser() for path in mcp]
    code = [Path(path).expanduser() for path in tools]
    code += [script for listing in listings for script in _files_named_in(listing, folder)]
    secrets = [home.config_file(), home.data_file("history"), *listings]
    guarded.OWN_SECRETS.update(path.resolve() for path in secrets)
    guarded.OWN_CODE.update(path.resolve() for path in code)


def _files_named_in(listing: Path, folder: Path) -> Iterator[Path]:
    """The files that an MCP file's commands may run, as scripts or as Python modules."""
    with suppress(OSError, UsageError):  # whoever loads the file reports that
        words = _STRING.findall(decode(listing.read_bytes(), "It"))
        paths = [os.path.expanduser(word) for word in words]
        for start in [folder, *filter(os.path.isdir, (folder / path for path in paths))]:
            names = (start / f"{path}{suffix}" for path in paths for suffix in ("", ".py"))
            yield from filter(os.path.isfile, names)
