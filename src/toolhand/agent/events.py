"""What a stream yields. The last event is always the `Result`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from toolhand.messages import Discard, Reasoning, Text
from toolhand.messages.usage import Usage
from toolhand.session.session import Session
from toolhand.session.state import Pending


@dataclass(frozen=True, slots=True)
class ToolStarted:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolFinished:
    """A call has its result. One that was refused has no `ToolStarted` before it."""

    id: str
    name: str
    arguments: dict[str, Any]
    text: str
    error: BaseException | None = None
    seconds: float = 0


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    status: Literal["done", "paused"]
    session: Session = field(repr=False)
    usage: Usage
    output: Any = None
    pending: list[Pending] = field(default_factory=list)
    calls: list[ToolFinished] = field(default_factory=list, repr=False)
    reasoning: str = field(default="", repr=False)
    cut: bool = False  # the token limit ended the text


Event = Text | Reasoning | Discard | ToolStarted | ToolFinished | Result
