"""Writes superscripts and subscripts as `10^6` and `H_(2)O`, so that they join no number."""

import re

RAISED, LOWERED, END = "\ufded", "\ufdee", "\ufdef"  # noncharacters, to put around a script
MARKS = RAISED + LOWERED + END

_SUFFIX = re.compile(rf"{RAISED}(st|nd|rd|th|[®™]){END}")
_SIMPLE = re.compile(
    rf"([{RAISED}{LOWERED}])([-\u2212]?\w+|\[[^{MARKS}]*[\])]){END}(?!\w|[.,]\d)",
)
_SIGNS = str.maketrans({RAISED: "^", LOWERED: "_"})
_BRACKETS = str.maketrans({RAISED: "^(", LOWERED: "_(", END: ")"})


def spell(text: str) -> str:
    """The text with signs for its marks, and brackets wherever a script's end would be unclear."""
    text = _SIMPLE.sub(
        lambda found: found[1].translate(_SIGNS) + found[2], _SUFFIX.sub(r"\1", text)
    )
    return text.translate(_BRACKETS)
