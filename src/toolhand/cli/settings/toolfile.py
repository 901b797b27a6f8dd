"""Loads the tools in a user's Python file."""

import inspect
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from toolhand import UsageError, tool
from toolhand.function.layers import layers_of
from toolhand.support.charset import decode

_TOOL_SETS = "toolhand.tools."


def load_tools(path: Path) -> list[Any]:
    """A file's own public functions, and any `Tool` or built-in tool set that it names."""
    module = types.ModuleType(f"toolhand_tools_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    sys.path.append(str(path.resolve().parent))  # for its own imports, after everything installed
    try:
        source = decode(path.read_bytes(), "It")
        exec(compile(source, module.__file__, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == module.__file__]
        raise UsageError(
            f"{path}{''.join(lines[-1:])} cannot be loaded: {type(error).__name__}: {error}"
        ) from None
    found = [
        value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and name in getattr(module, "__all__", [name])
        and _is_tool(value, module.__name__)
    ]
    if not found:
        raise UsageError(f"{path} defines no public function, so it has no tools.")
    return [value for value in found if not any(_replaces(other, value) for other in found)]


def _is_tool(value: Any, module: str) -> bool:
    if _holds_tool(value) or type(value).__module__.startswith(_TOOL_SETS):
        return True
    return (
        callable(value) and inspect.isfunction(inspect.unwrap(value)) and value.__module__ == module
    )


def _holds_tool(value: Any) -> bool:
    return callable(value) and any(layer.kind == "tool" for layer in layers_of(value))


def _replaces(outer: Any, inner: Any) -> bool:
    """Whether offering `inner` too would be a way round the options or bound values of `outer`."""
    if not _holds_tool(outer) or all(layer.value is not inner for layer in layers_of(outer)[1:]):
        return False
    if not _holds_tool(inner):
        return True
    one, other = tool(outer), tool(inner)
    return one.name == other.name and one.needs_approval in (True, other.needs_approval)
