"""A tool's options, and how those of a wrapper combine with those inside it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict

from toolhand.errors import UsageError

Effect = Literal["read", "write"] | None


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    effect: Effect
    timeout: float | None
    strict: bool
    needs_approval: bool | Callable[..., object]  # called with the arguments that it names
    preview: Callable[..., object]  # likewise; its text is shown to whoever approves


class Declared:
    """A function with the options that were stated for it, apart from any that it inherits."""

    function: Callable[..., Any]
    stated: dict[str, Any]


def stated(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say something. A None that was merely passed along must not undo one."""
    if not options:
        return {}
    if unknown := options.keys() - ToolOptions.__optional_keys__:
        raise UsageError(f"A tool has no option {unknown.pop()!r}.")
    given = {key: value for key, value in options.items() if value is not None or key == "timeout"}
    if given.get("effect") not in (None, "read", "write"):
        raise UsageError(f'effect must be "read" or "write", not {given["effect"]!r}.')
    rule = given.get("needs_approval", False)
    if not (isinstance(rule, bool) or callable(rule)):
        raise UsageError(f"needs_approval must be True, False or a function, not {rule!r}.")
    if "preview" in given and not callable(given["preview"]):
        raise UsageError("preview must be a function of the tool's arguments.")
    return given


def combined(inner: dict[str, Any], outer: dict[str, Any]) -> dict[str, Any]:
    """The outer options over the inner ones."""
    if outer.get("effect") == "write" and inner.get("effect") != "write":
        # What let a read through says nothing about a write.
        inner = {key: value for key, value in inner.items() if key != "needs_approval"}
    return inner | outer


def approval_of(options: dict[str, Any]) -> Any:
    return options.get("needs_approval", options.get("effect") == "write")
