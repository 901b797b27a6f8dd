"""What a reply shows while it streams. Deltas are never stored."""

from collections.abc import Callable

from msgspec import Struct


class Text(Struct, frozen=True):
    """More of the answer."""

    text: str


class Reasoning(Struct, frozen=True):
    """More of the model's reasoning."""

    text: str


class Discard(Struct, frozen=True):
    """Drop the text and reasoning shown so far for this reply: what follows replaces them."""

    reason: str
    was_reasoning: bool = False  # the same text follows, as reasoning


Delta = Text | Reasoning | Discard
type Emit = Callable[[Delta], None]
