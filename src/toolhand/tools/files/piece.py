"""Finds the one place in a text that an edit means, or says why there is none."""

lazy from rapidfuzz import fuzz

from toolhand.errors import ToolError
from toolhand.support.text import reveal

_COMPARED = 128  # characters of the piece; the time to find the nearest text grows with this
_MIN_LIKENESS = 50  # of 100
_MAX_SHOWN = 2000  # characters
_MARGIN = 200  # characters shown before the nearest text, in a long line
_MAX_PLACES = 10


def locate(text: str, piece: str, may_quote: bool) -> int:
    """The index of `piece`, which must occur exactly once."""
    if not piece:
        raise ToolError("old is empty. Give the text to replace, or use write_file for a new file.")
    places: list[int] = []
    place = -1
    while len(places) <= _MAX_PLACES and (place := text.find(piece, place + 1)) >= 0:
        places.append(place)
    if not places:
        advice = _nearest(text, piece) if may_quote else None
        raise ToolError(
            f"old is not in the file. {advice or 'Read the file, and copy it exactly.'}"
        )
    if len(places) > 1:
        count = len(places) if len(places) <= _MAX_PLACES else f"more than {_MAX_PLACES}"
        numbers = ", ".join(str(_line_number(text, place)) for place in places[:_MAX_PLACES])
        raise ToolError(
            f"old occurs {count} times, at lines {numbers}. Add the text around it to pick one."
        )
    return places[0]


def _nearest(text: str, piece: str) -> str | None:
    found = fuzz.partial_ratio_alignment(piece[:_COMPARED], text, score_cutoff=_MIN_LIKENESS)
    if not found or not text:
        return None
    start = max(text.rfind("\n", 0, found.dest_start) + 1, found.dest_start - _MARGIN)
    lines = text[start : start + _MAX_SHOWN].split("\n")[: piece.count("\n") + 2]
    shown = reveal("\n".join(lines))  # the difference may be a character that draws nothing
    return f"The nearest text, from line {_line_number(text, start)}, is:\n{shown}"


def _line_number(text: str, index: int) -> int:
    return text.count("\n", 0, index) + 1
