"""A script's use of a function as tool calls, and their results as its values."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from toolhand.agent.scripts.names import TOGETHER
from toolhand.function.tool import Tool
from toolhand.session.state import Answered
from toolhand.support.text import clean

_USAGE = f"Write {TOGETHER}(tool, [{{argument: value}}, ...]), with the tool itself first."


class Wanted(NamedTuple):
    """The calls that one use of a function stands for."""

    tool: Tool[..., Any]
    arguments: list[str]  # a JSON object for each call
    is_many: bool = False
    keeps_exceptions: bool = False

    def outcome(self, answers: Sequence[Answered]) -> Any:
        """What the function returns. It raises as the calls did."""
        values = list(map(value_of, answers))
        failed = [(at, one) for at, one in enumerate(values) if isinstance(one, Exception)]
        if not failed or self.keeps_exceptions:
            return values if self.is_many else values[0]
        at, error = failed[0]
        if not self.is_many:
            raise error
        raise type(error)(
            f"{len(failed)} of {len(values)} calls failed, first {self.arguments[at][:200]}: "
            f"{error} (return_exceptions=True puts each error in its call's place.)"
        )


def wanted_by(
    name: str,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    functions: Mapping[str, Tool[..., Any]],
) -> Wanted:
    """The calls, or the NameError or TypeError that Python would raise."""
    if name == TOGETHER:
        return _together(functions, *args, **kwargs)
    if name not in functions:
        raise NameError(f"name {name!r} is not defined")
    parameters = list(functions[name].parameters["properties"])
    by_position = dict(zip(parameters, args, strict=False))
    if len(by_position) < len(args) or by_position.keys() & kwargs.keys():
        raise TypeError(f"Give {name} its arguments by name: {', '.join(parameters) or 'none'}.")
    return Wanted(functions[name], [_encoded(by_position | kwargs)])


def _together(
    functions: Mapping[str, Tool[..., Any]],
    /,
    tool: Any = None,
    calls: Any = None,
    return_exceptions: bool = False,
) -> Wanted:
    is_listed = isinstance(calls, list | tuple) and all(isinstance(one, dict) for one in calls)
    if not (isinstance(tool, str) and tool in functions and is_listed):  # a function comes by name
        raise TypeError(_USAGE)
    return Wanted(functions[tool], list(map(_encoded, calls)), True, bool(return_exceptions))


def _encoded(arguments: dict[str, Any]) -> str:
    try:
        text = json.dumps(
            arguments,
            ensure_ascii=False,
            allow_nan=False,
            separators=(",", ":"),
            default=msgspec.to_builtins,
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"A tool's arguments must be JSON values: {error}") from None
    return clean(text)


def value_of(answer: Answered) -> Any:
    """A call's value, or its exception."""
    if answer.outcome in ("done", "unstated"):
        return json.loads(answer.text) if answer.is_json else answer.text
    kind = PermissionError if answer.outcome == "denied" else RuntimeError
    return kind(f"{answer.name}: {answer.text.removeprefix('Error: ')}")
