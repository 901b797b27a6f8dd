"""Tells markup from text that only shows it, by where it stands. No word's meaning is used."""

import re
from enum import IntEnum, auto

NEARBY = 200  # characters on each side that are looked at
_STOPS, _COLONS, _QUESTIONS = tuple(".!。！…"), tuple(":："), tuple("?？")
_QUOTES = tuple("\"'`“‘「『«")
_SIGN = re.compile(r"``*|~~~+|\n[ \t]*>?")  # a search is quick if each branch opens with a literal
_OPEN_QUOTE = re.compile(r"“[^”]*\Z|「[^」]*\Z|[(（][^)）]*\Z")
_PLACEHOLDER = re.compile(r" *(?:[^\W\d]{1,3}|\.{3}|…+|/) *")
_GOES_ON = re.compile(r"[ \t]*[,.;:)\"'，。；：、）”」]|[ \t]+[a-z\u3040-\ud7a3]")


class Standing(IntEnum):
    SHOWN = auto()  # it is part of the answer
    DOUBTFUL = auto()  # only the model knows
    MADE = auto()


class Quoting:
    """Follows Markdown's code fences, code spans and block quotes through a text."""

    def __init__(self) -> None:
        self._fence = self._span = ""
        self._block = False

    @property
    def inside(self) -> bool:
        return bool(self._fence or self._span or self._block)

    def advance(self, text: str, first: bool) -> None:
        for sign in _SIGN.findall("\n" + text if first else text):
            if sign[0] == "\n":
                self._span, self._block = "", sign[-1] == ">"
            elif self._fence:
                self._fence = "" if sign.startswith(self._fence) else self._fence
            elif self._span:
                self._span = "" if sign == self._span else self._span
            elif len(sign) >= 3:
                self._fence = sign
            else:
                self._span = sign


def standing_of_call(
    before: str, after: str, *, is_marked: bool, has_tokens: bool, is_fenced_markup: bool
) -> Standing:
    opens, ends = not before.strip(), not after.strip()
    is_indented_code = not opens and before.endswith(("\n\n    ", "\n\n\t"))
    if is_indented_code or is_quoted(before) or not (is_marked or is_apart(before)):
        return Standing.SHOWN
    if after.partition("\n")[0].strip() and not (is_marked and is_apart(before)):
        return Standing.SHOWN
    if is_fenced_markup and not (opens or ends):  # a model that calls puts no fence round its tags
        return Standing.SHOWN
    # Only a template joins a special token to a sentence with no space between them.
    is_one_line = len(before) < NEARBY and not re.search(r"[\n<]", before.strip())
    is_joined = (opens and after[:1].isupper()) or (
        ends and is_one_line and before.endswith(_STOPS)
    )
    return Standing.MADE if (opens and ends) or (has_tokens and is_joined) else Standing.DOUBTFUL


def ends_reasoning(before: str, after: str, is_topic: bool) -> bool:
    """Whether a closing tag that had no opener stands where a template would put it."""
    line = before.rpartition("\n")[2]
    if before.rstrip().endswith((*_COLONS, ">")) or _GOES_ON.match(after):
        return False
    if not before.strip():
        return True
    if not line:
        return after[:1] in ("", "\n", "\r", "<")
    is_quoted = line.count('"') % 2 == 1 or _OPEN_QUOTE.search(line)
    return ends_sentence(line) and not (is_quoted or is_topic)


def only_names_tags(between: str, after: str, is_topic: bool) -> bool:
    """Whether an opening and a closing tag are words of one sentence, with no reasoning between."""
    if "\n" in between or not after.partition("\n")[0].strip():
        return False
    if not between.strip():
        return bool(_GOES_ON.match(after))
    is_mid_sentence = between.endswith((" ", ",", "，", "、")) and not ends_sentence(
        between.rstrip()
    )
    is_placeholder = bool(_PLACEHOLDER.fullmatch(between))
    return not after.startswith("<") and (is_mid_sentence or is_placeholder or is_topic)


def ends_sentence(text: str) -> bool:
    return text.endswith(_STOPS + _QUESTIONS)


def is_named(before: str, after: str) -> bool:
    """Whether a marker is a word of a sentence, and so has no effect."""
    return before.endswith((" ", *_QUOTES, *_COLONS)) or bool(_GOES_ON.match(after))


def is_quoted(before: str) -> bool:
    return before.endswith(_QUOTES)


def is_apart(before: str) -> bool:
    """Whether what comes next is no part of a sentence."""
    line = before.rpartition("\n")[2].rstrip()
    return not line or line.endswith(_STOPS + _COLONS + _QUESTIONS)
