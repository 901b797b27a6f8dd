"""Finds a script's sure faults before any of it runs, so that it does not fail after a write."""

import re
from collections.abc import Mapping
from typing import Any

from toolhand.agent.scripts.names import TOGETHER, is_identifier
from toolhand.function.tool import Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_FINDING = re.compile(r"^\S+?:(\d+):\d+: error\[([a-z-]+)\] (.*)", re.M)
# The checker's other findings are about what may go wrong, and working scripts have many of them.
_SURE = {
    "invalid-syntax", "unresolved-reference", "import-not-found", "unresolved-import",
    "missing-argument", "unknown-argument", "too-many-positional-arguments",
    "parameter-already-assigned",
}  # fmt: skip


def stubs(code: str, functions: Mapping[str, Tool[..., Any]]) -> str:
    """For the type checker: the tools that the code names."""
    lines = [
        "from typing import Any",
        f"def {TOGETHER}(tool: Any, calls: Any, return_exceptions: bool = False) -> list[Any]: ...",
    ]
    for name in functions.keys() & set(re.findall(r"\w+", code)):
        lines.append(f"def {name}({_parameters(functions[name].parameters)}) -> Any: ...")
    return "\n".join(lines)


def _parameters(schema: dict[str, Any]) -> str:
    properties, required = schema["properties"], schema.get("required", ())
    is_plain = all(map(is_identifier, properties)) and not schema.get("additionalProperties")
    may_be_open = not properties and "additionalProperties" not in schema
    if not is_plain or may_be_open or schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}:
        return "*args: Any, **kwargs: Any"
    listed, has_default = [], False
    for name, described in properties.items():
        kind = described.get("type") if isinstance(described, dict) else None
        hint = _TYPES.get(kind, "Any") if isinstance(kind, str) else "Any"
        has_default = has_default or name not in required
        listed.append(f"{name}: {hint} | None = ..." if has_default else f"{name}: {hint}")
    return ", ".join(listed)


def sure_faults(findings: str, functions: Mapping[str, Tool[..., Any]]) -> list[str]:
    """Those of the type checker's findings that would certainly stop the script."""
    faults = []
    for line, kind, said in _FINDING.findall(findings):
        given = re.match(r"Argument to function `(\w+)` is incorrect: .*found `Literal", said)
        is_missing = kind == "unresolved-attribute" and said.startswith("Module ")
        if kind in _SURE or is_missing or (given and given[1] in functions):
            faults.append(f"Line {line}: {said}.")
    return faults
