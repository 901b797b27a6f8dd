"""Gathers functions, tools and sets of them under distinct names."""

from collections.abc import Iterable, Mapping
from typing import Any

from toolhand.errors import UsageError
from toolhand.function.tool import Tool, tool


def collect(items: Iterable[Any]) -> dict[str, Tool[..., Any]]:
    """Tools by name, from functions, tools and sets of them, such as `Files(".")`."""
    tools: dict[str, Tool[..., Any]] = {}
    listed = [items] if callable(items) or hasattr(items, "namespace") else items
    # A set with a namespace, such as an MCP server, gives way to others on a clash of names.
    for item in sorted(listed, key=lambda item: hasattr(item, "namespace")):
        if isinstance(item, type) and issubclass(item, Iterable):
            raise UsageError(f"{item.__name__} is a class. Pass {item.__name__}(…).")
        if hasattr(item, "as_tool"):
            raise UsageError(
                "To use an agent as a tool, pass agent.as_tool(name=…, description=…)."
            )
        if callable(item):
            found = [item if isinstance(item, Tool) else Tool(item)]
        elif isinstance(item, Iterable) and not isinstance(item, str | Mapping):
            found = list(collect(list(item)).values())
        else:
            raise UsageError(
                f"A {type(item).__name__} is not a tool. Pass a function, or use "
                "Tool.from_schema(spec, function) for a hand-written schema."
            )
        for one in found:
            if one.name in tools and hasattr(item, "namespace"):
                one = tool(one, name=f"{item.namespace}_{one.name}")
            first = tools.setdefault(one.name, one)
            if first is not one and _behaviour(first) != _behaviour(one):
                raise UsageError(
                    f"Two tools are named {one.name}, and they differ. Leave one out, or rename "
                    "it with tool(one, name=…). Rename a set with "
                    '[tool(one, name=f"other_{one.name}") for one in the_set].'
                )
    return tools


def _behaviour(one: Tool[..., Any]) -> tuple[object, ...]:
    function = one.function
    while isinstance(function, Tool):  # each look at a method that is a tool makes a new one
        function = function.function
    rules = one.needs_approval, one.preview, one.scope, one.protected, one.elsewhere
    return function, one.spec, one.effect, one.timeout, one.sends, one.public, rules
