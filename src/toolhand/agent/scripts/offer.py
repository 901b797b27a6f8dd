"""The tool `run_script`, as the model is told of it."""

from collections.abc import Mapping
from typing import Any

from toolhand.agent.scripts import names, run_script, shapes
from toolhand.errors import require_extra
from toolhand.function.tool import Tool
from toolhand.messages.names import RUN_SCRIPT, safe_name

_DESCRIPTION = (
    "Use for many or dependent calls, large results, exact arithmetic or the time: runs Python "
    "with no files or network. Other tools are functions in it (keyword arguments, no await) that "
    "return values or raise. You see only what it prints. "
    f"{names.TOGETHER}(tool, [kwargs, ...]) makes many calls at once, under one approval, and "
    "returns their results."
)


def script_tool(tools: Mapping[str, Tool[..., Any]]) -> Tool[..., Any]:
    """`tools` are those whose schemas the model is sent."""
    require_extra("scripts", "pydantic_monty", "scripts=True")
    lines = filter(None, [_DESCRIPTION, *map(use_in_a_script, tools.values())])
    return Tool(run_script, name=RUN_SCRIPT, description="\n".join(lines))


def use_in_a_script(tool: Tool[..., Any]) -> str:
    """What its schema does not say: another name that it has there, and what it returns."""
    *_, name = names.functions({tool.name: tool})
    sent, returned = safe_name(tool.name), shapes.returned_by(tool)
    lines = [f"{sent} is named {name} in a script."] if name != sent.replace("-", "_") else []
    return "\n".join([*lines, f"{name} -> {returned}"] if returned else lines)
