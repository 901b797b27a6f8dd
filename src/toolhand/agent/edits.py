"""Completes the arguments that a person gave with an approval."""

from typing import Any

from toolhand.errors import InvalidArguments
from toolhand.function.tool import Tool
from toolhand.support.lenient import dumps, loads


def completed(tool: Tool[..., Any], original: str, edit: str) -> str:
    """The edit, with each required argument that it leaves out as the model gave it."""
    before, after = loads(original), loads(edit)
    required = tool.parameters.get("required", ())
    # To keep an optional one or to drop it could each be the opposite of what was meant.
    for name, value in before.items():
        if name not in after and name not in required and value is not None:
            raise InvalidArguments(f"{name} was left out. Give its value, or None to drop it")
    return dumps(before | after)
