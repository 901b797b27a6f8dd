"""What a stream yields. The last event is always the `Result`.

Each has `to_dict()`, which gives JSON values with a "type".
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
lazy import pydantic_core

from toolhand.messages import Discard, Reasoning, Shown, Text
from toolhand.messages.usage import Usage
from toolhand.session.session import Session
from toolhand.session.state import Pending


class Partial(Shown, frozen=True):
    """A typed answer as far as it has come, as JSON values. It is not yet validated."""

    value: Any


@dataclass(frozen=True, slots=True)
class ToolStarted:
    id: str
    name: str
    arguments: dict[str, Any]
    parent: str = ""  # the tool that this call is inside, if it is an agent's or a script's

    def to_dict(self) -> dict[str, Any]:
        return {"type": "tool_started", **_fields(self)}


@dataclass(frozen=True, slots=True)
class ToolProgress:
    """What a running tool gave to `context.progress`."""

    id: str
    name: str
    text: str
    parent: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {"type": "tool_progress", **_fields(self)}


@dataclass(frozen=True, slots=True)
class ToolFinished:
    """A call has its result. One that was refused has no `ToolStarted` before it."""

    id: str
    name: str
    arguments: dict[str, Any]
    text: str
    error: BaseException | None = None
    seconds: float = 0
    parent: str = ""

    def to_dict(self) -> dict[str, Any]:
        # An exception may hold a secret. `text` has its words, with secrets masked.
        fields = {name: value for name, value in _fields(self).items() if name != "error"}
        return {"type": "tool_finished", **fields, "failed": self.error is not None}


@dataclass(frozen=True, slots=True)
class Result[T = Any]:
    text: str
    status: Literal["done", "paused"]
    session: Session = field(repr=False)
    usage: Usage
    output: T  # None if the run has paused, or was ended
    pending: list[Pending] = field(default_factory=list)
    calls: list[ToolFinished] = field(default_factory=list, repr=False)
    reasoning: str = field(default="", repr=False)
    cut: bool = False  # the token limit ended the text
    ended: bool = False  # by `EndRun`

    def to_dict(self) -> dict[str, Any]:
        return {
            "type": "result",
            **_fields(self),
            "session": self.session.name,
            "usage": self.usage.to_dict(),
            "output": None if self.output is None else as_json(self.output),
            "pending": [pending.to_dict() for pending in self.pending],
            "calls": [call.to_dict() for call in self.calls],
        }


def as_json(output: object) -> Any:
    """A typed answer as JSON values."""
    return pydantic_core.to_jsonable_python(
        output, inf_nan_mode="null", fallback=msgspec.to_builtins
    )


def _fields(event: Any) -> dict[str, Any]:
    return {name: getattr(event, name) for name in event.__dataclass_fields__}


Streamed = Text | Reasoning | Discard | Partial | ToolStarted | ToolProgress | ToolFinished
Event = Streamed | Result
