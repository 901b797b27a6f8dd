"""Numbers as people write them: 1,200.5, 1.200,5, (30), $5 and 12%."""

import re
import unicodedata
from typing import Literal, NamedTuple

type Mark = Literal[".", ","]  # before the decimals

MARKS: tuple[Mark, Mark] = ".", ","
PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
# As a number, it would lose a zero, a plus or its last digits.
IDENTIFIER = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9]{7,}")
_WRITTEN = re.compile(
    r"(?P<before>[-+(]?) ?(?P<currency>[$€£¥₹₩]?) ?(?P<inner>-?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]{0,40}[0-9])?)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,2})?"
    r" ?(?P<unit>[$€£¥元%]?)(?P<after>[-)]?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{group}][0-9]{{2}})+(?=,)[{group}][0-9]{{3}}"  # India's
        rf"|(?=[{mark}][0-9]))(?:[{mark}][0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}


class Number(NamedTuple):
    value: int | float
    unit: str


def read_number(text: str, mark: Mark) -> Number | None:
    """The number that `text` is, if `mark` comes before decimals."""
    if not text.isascii():
        text = _plainer(text)
    if not (found := _WRITTEN.fullmatch(text)) or not _DIGITS[mark].fullmatch(found["digits"]):
        return None
    if not (sign := _SIGNS.get(found["before"] + found["inner"] + found["after"])):
        return None
    if (found["exponent"] or "")[1:].isdigit() and mark not in found["digits"]:
        return None  # 12E3 is likelier a code
    digits = re.sub(f"[^0-9{mark}]", "", found["digits"]).replace(",", ".")
    digits += found["exponent"] or ""
    value = int(digits) if digits.isdigit() and len(digits) < 19 else float(digits)
    return Number(sign * value, found["currency"] + found["unit"])


def is_number(text: str) -> bool:
    return any(read_number(text, mark) for mark in MARKS)


def _plainer(text: str) -> str:
    """Full-width digits, special spaces and the typographic minus, as ASCII. ² stays."""
    return "".join(
        unicodedata.normalize("NFKC", character)
        if unicodedata.decomposition(character).startswith(("<wide>", "<noBreak>", "<compat> 0020"))
        else character
        for character in text.replace("\u2212", "-").replace("\u2019", "'")
    )
