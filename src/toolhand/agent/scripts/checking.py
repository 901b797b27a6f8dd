"""Finds a script's sure faults before any of it runs, so that it does not fail after a write."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from toolhand.agent.scripts import prelude
from toolhand.agent.scripts.names import TOGETHER, is_identifier
from toolhand.function.tool import Tool

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_FINDING = re.compile(r"^\S+?:(\d+):\d+: error\[([a-z-]+)\] (.*)", re.M)
# The checker's other findings are about what may go wrong, and working scripts have many of them.
_ABOUT_ARGUMENTS = {
    "missing-argument", "unknown-argument", "too-many-positional-arguments",
    "parameter-already-assigned",
}  # fmt: skip
MODULES = (
    "base64 bisect collections copy csv dataclasses datetime decimal fnmatch functools hashlib "
    "itertools json math random re statistics time tomllib typing unicodedata"
)

type Attempt = Callable[[str], str]  # runs code in the sandbox, and gives any error


def stubs(tools: Mapping[str, Tool[..., Any]]) -> str:
    """What the type checker is told of the tools and the prelude."""
    lines = [
        "from typing import Any",
        f"def {TOGETHER}(tool: Any, calls: Any, return_exceptions: bool = False) -> list[Any]: ...",
        *(f"{name}: Any" for name in prelude.BY_NAME),
    ]
    for name, one in tools.items():
        lines.append(f"def {name}({_parameters(one.parameters)}) -> Any: ...")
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


def import_faults(imports: Iterable[tuple[int, str]], attempt: Attempt) -> list[str]:
    faults = [f"Line {line}: {error}." for line, code in imports if (error := attempt(code))]
    return [*faults[:3], f"The modules are: {MODULES}."] if faults else []


def sure_faults(findings: str, tools: Mapping[str, Tool[..., Any]], attempt: Attempt) -> list[str]:
    """Those of the type checker's findings that would certainly stop the script.

    The checker does not know all that the engine has, so the engine is asked about a name.
    """
    faults = []
    for line, kind, said in _FINDING.findall(findings):
        quoted = re.findall(r"`([\w.]+)`", said)
        is_about_a_tool = any(name in tools or name == TOGETHER for name in quoted)
        if kind == "unresolved-reference":
            is_sure = bool(attempt(quoted[0]))
        elif kind == "unresolved-attribute" and said.startswith("Module `"):
            is_sure = quoted[0] != "re" and bool(attempt(f"import {quoted[0]}\n{'.'.join(quoted)}"))
        elif kind == "invalid-argument-type":
            is_sure = is_about_a_tool and "found `Literal" in said
        else:
            is_sure = kind in _ABOUT_ARGUMENTS and is_about_a_tool
        if is_sure:
            faults.append(f"Line {line}: {said}.")
    return faults
