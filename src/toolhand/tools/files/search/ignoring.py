"""Applies the .gitignore files between the root and a folder."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pathspec import PathSpec
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from toolhand.errors import ToolError
from toolhand.support.text import clean
from toolhand.tools.files.search.blocks import Blocks
from toolhand.tools.files.textfile import open_regular

_MAX_RULES = 2000  # lines of one file
# pathspec applies a rule to all that lies below its match, so `!src` would bring back src/build.
# Git judges each name alone. Ending rules and paths with one of these marks has that effect.
_FOLDER, _FILE = "\x01", "\x02"
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$")


class Rules(NamedTuple):
    """One .gitignore file."""

    folder: Path
    spec: PathSpec[GitIgnoreSpecPattern]


def rules_in(folder: Path) -> list[Rules]:
    """The folder's own rules. Like git, this passes over a link and a line that is no pattern."""
    patterns = []
    with suppress(OSError, ToolError), open_regular(folder / ".gitignore") as file:
        for number, block in Blocks(file):
            for line in block.decode().split("\n")[: max(0, _MAX_RULES - number + 1)]:
                with suppress(ValueError, re.error):
                    patterns.append(GitIgnoreSpecPattern(_marked(line)))
            if len(patterns) >= _MAX_RULES:
                break
    if not any(pattern.include is not None for pattern in patterns):
        return []
    return [Rules(folder, PathSpec(patterns, backend="re2"))]


def _marked(line: str) -> str:
    line = _TRAILING_SPACES.sub("", line)
    rule = line.removesuffix("/")
    mark = _FOLDER if rule != line else f"[{_FOLDER}{_FILE}]"
    return rule + ("/*" if rule.endswith("/**") else "") + mark if rule else ""


def rules_above(folder: Path, root: Path) -> list[Rules]:
    """The rules that a folder inherits, less any that ignore it, since it was asked for by name."""
    above = [parent for parent in reversed(folder.parents) if parent.is_relative_to(root)]
    inherited = [rules for parent in above for rules in rules_in(parent)]
    return [rules for rules in inherited if not is_ignored(folder, True, [rules])]


def is_ignored(path: Path, is_folder: bool, inherited: list[Rules]) -> bool:
    """The nearest file that has a rule for the path decides."""
    for folder, spec in reversed(inherited):
        name = clean("/".join(path.parts[len(folder.parts) :])) + (_FOLDER if is_folder else _FILE)
        if (verdict := spec.check_file(name).include) is not None:
            return verdict
    return False
