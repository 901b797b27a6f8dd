"""What a reply shows while it streams. Deltas are never stored."""

from msgspec import Struct

WAS_REASONING = "that was reasoning"


class Text(Struct, frozen=True):
    """More of the answer."""

    text: str


class Reasoning(Struct, frozen=True):
    """More of the model's reasoning."""

    text: str


class Discard(Struct, frozen=True):
    """Drop the text and reasoning shown so far for this reply: what follows replaces them."""

    reason: str


Delta = Text | Reasoning | Discard
