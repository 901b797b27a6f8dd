"""Turns the pieces of a typed answer into values, while it streams."""

from collections.abc import Callable
from typing import Any

lazy import pydantic_core

from toolhand.agent.events import Event, Partial
from toolhand.function.output import Output
from toolhand.messages import Delta, Discard, Draft, Text

_GROWTH = 1 + 1 / 64  # between two readings, so that all of them together take linear time


class Partials:
    """Passes one reply's deltas on, with a `Partial` whenever the answer has grown."""

    def __init__(self, output: Output, emit: Callable[[Event], None]) -> None:
        self._output, self._emit = output, emit
        self._begin(Text)

    def __call__(self, delta: Delta) -> None:
        if not isinstance(delta, Draft):
            self._emit(delta)
        if isinstance(delta, Discard):
            self._begin(Text)
        elif isinstance(delta, Draft) and self._source is Text:  # the text was commentary
            self._begin(Draft)
        if isinstance(delta, Draft | Text) and isinstance(delta, self._source):
            self._add(delta.text)

    def _begin(self, source: type[Text | Draft]) -> None:
        self._source, self._length, self._length_read = source, 0, 0
        self._pieces: list[str] = []
        self._last: Any = None

    def _add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._length += len(piece)
        if self._length < self._length_read * _GROWTH:
            return
        self._length_read, self._pieces = self._length, ["".join(self._pieces)]
        text = self._pieces[0].lstrip().removeprefix("```").removeprefix("json").lstrip()
        if not text.startswith(("{", "[")):
            return
        try:
            value = pydantic_core.from_json(
                text, allow_partial="trailing-strings", allow_inf_nan=False
            )
        except ValueError:
            return  # it may yet be mended, once it is whole
        value = self._output.unwrapped(value)
        if value not in (None, {}, [], self._last):
            self._last = value
            self._emit(Partial(value))
