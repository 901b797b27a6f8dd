"""Fills in the variables that MCP clients allow in their files."""

import os
import re
from pathlib import Path

# A bare $NAME counts only as a whole value, since a password may hold a dollar sign.
_VARIABLE = re.compile(
    r"\$\{(?:(?P<kind>env|input|command|config):)?(?P<name>[A-Za-z_/][\w.-]*)(?::-(?P<default>[^}]*))?\}"
    r"|\{env:(?P<plain>\w+)\}"
    r"|(?:^|(?<=^Bearer ))\$(?P<bare>\w+)\Z"
)


def expand(text: str, workspace: Path) -> str:
    """The text with its variables filled in, or ValueError if one has no value."""
    editors = {
        "workspaceFolder": str(workspace),
        "workspaceRoot": str(workspace),
        "workspaceFolderBasename": workspace.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def value(match: re.Match[str]) -> str:
        if match["bare"]:
            return os.environ.get(match["bare"], match[0])
        if match["kind"] not in (None, "env"):
            raise ValueError(f"only an editor can fill in {match[0]}. Write ${{VARIABLE}} instead")
        name = match["name"] or match["plain"]
        found = editors.get(name, os.environ.get(name))
        if match["default"] is not None:
            return found or match["default"]
        if found is None:
            raise ValueError(f"{name} is not set. Set it, or write ${{{name}:-default}}")
        return found

    return _VARIABLE.sub(value, text)
