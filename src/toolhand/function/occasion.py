"""What a running tool may know of its conversation, and say of its own result."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(slots=True)
class Occasion:
    words: Sequence[str] = ()  # the user's own
    is_private: bool = False  # set by a public tool, when this one result is not public


current: ContextVar[Occasion] = ContextVar("occasion")
