"""A tool's options, and how those of a wrapper combine with those inside it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict

from toolhand.errors import UsageError

Effect = Literal["read", "write"] | None
Sends = bool | str | tuple[str, ...]
RULES = ("needs_approval", "preview", "scope", "protected")
ANY_ARGUMENT = "*"  # as `sends`: it is not known which argument picks the recipient


class ToolOptions(TypedDict, total=False):
    name: str
    description: str
    effect: Effect
    timeout: float | None
    strict: bool
    needs_approval: bool | Callable[..., object]  # called with the arguments that it names
    preview: Callable[..., object]  # likewise; its text is shown to whoever approves
    scope: Callable[..., object]  # likewise; it names what the answer "always" covers
    protected: bool | Callable[..., object]  # likewise; true if no standing approval may answer
    sends: Sends  # its arguments leave the machine; names are of those that say where to
    public: bool  # its results hold nothing private
    returns: str  # what a script gets from it, in a few words; by default, from its annotation
    elsewhere: bool  # it never runs here: the run pauses until `resolve` gives its result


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
    for name in ("needs_approval", "protected"):
        if not (isinstance(rule := given.get(name, False), bool) or callable(rule)):
            raise UsageError(f"{name} must be True, False or a function, not {rule!r}.")
    for name in given.keys() & {"preview", "scope"}:
        if not callable(given[name]):
            raise UsageError(f"{name} must be a function of the tool's arguments.")
    sends = given.get("sends", False)
    names = recipient_names(sends)
    if not (isinstance(sends, bool) or (names and all(isinstance(n, str) and n for n in names))):
        raise UsageError("sends must be True, False or the name of the recipient's parameter.")
    for name in ("public", "elsewhere"):
        if not isinstance(given.get(name, False), bool):
            raise UsageError(f"{name} must be True or False.")
    return given


def recipient_names(sends: Sends) -> tuple[str, ...]:
    """The parameters that a `sends` option names."""
    if isinstance(sends, bool):
        return ()
    return sends if isinstance(sends, tuple) else (sends,)


def combined(inner: dict[str, Any], outer: dict[str, Any]) -> dict[str, Any]:
    """The outer options over the inner ones."""
    if outer.get("effect") == "write" and inner.get("effect") != "write":
        # What let a read through says nothing about a write.
        inner = {key: value for key, value in inner.items() if key != "needs_approval"}
    return inner | outer


def approval_of(options: dict[str, Any]) -> Any:
    return options.get("needs_approval", options.get("effect") == "write")
