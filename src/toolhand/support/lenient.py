"""JSON as models write it: slips with one meaning are read, and cut-off text never is.

General JSON repairers close open strings and brackets, which would run half a call.
"""

import json
import re
from decimal import Decimal
from typing import Any, NoReturn

import msgspec

from toolhand.support.patterns import compile_on_use

MAX_DEPTH = 64

_GAP = compile_on_use(r"(?:\s+|//[^\n]*\n|/\*[^*]{0,200}\*/)*+")
_WORD = compile_on_use(r"[\w.+$-]+")
_NUMBER = compile_on_use(r"-?(?:0|[1-9]\d{0,400})(\.\d+)?([eE][+-]?\d{1,3})?", re.A)
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_QUOTES = {'<|"|>': '<|"|>', "<escape>": "<escape>", '"""': '"""', "'''": "'''"}
_QUOTES |= {'"': '"', "'": "'", "“": "”"}
_QUOTE = compile_on_use("|".join(map(re.escape, _QUOTES)))
_ESCAPE = compile_on_use(
    r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)", re.S
)
_ESCAPES = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))
_WINDOWS_PATH = compile_on_use(r"(?:[A-Za-z]:|\.{1,2}|%\w+%)\\[^\n]*")
_FENCE = compile_on_use(r"\A```\w*|```\Z")
_TRAILER = compile_on_use(r"(?:[\s,;]|</?[|｜]?[\w▁]+[|｜]?>|[}\]]+\s*\Z)*+")
_encoder = msgspec.json.Encoder(decimal_format="number")


class Unreadable(ValueError):
    """The text has no single meaning. The message is written for the model."""


def dumps(value: object) -> str:
    return _encoder.encode(value).decode()


def loads(text: str) -> Any:
    """Read one value. A number that a float would respell, such as 1.10, is a Decimal."""
    try:
        return loads_exact(text)
    except ValueError:
        cursor = Cursor(text)
        value = cursor.value()
        if not cursor.at_end():
            cursor.fail("there is text after the value")
        return value


def loads_exact(text: str) -> Any:
    """Read valid JSON that needs no second look, or raise ValueError."""
    try:
        value = _exact.decode(text)
        if "\\ud" in text or "\\uD" in text:
            dumps(value)  # fails on half a surrogate pair
    except (RecursionError, ArithmeticError) as error:
        raise ValueError from error
    if text.count("[") + text.count("{") > MAX_DEPTH and is_deeper(value, MAX_DEPTH):
        raise ValueError
    return value


def is_deeper(value: Any, levels: int) -> bool:
    """Whether some item lies inside more than so many objects and arrays."""
    level = [value]
    for _ in range(levels + 1):
        groups = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        level = [item for group in groups for item in group]
    return bool(level)


def read_arguments(text: str) -> list[dict[str, Any]]:
    """The argument objects in a call's text. Some servers glue several calls into one."""
    cursor = Cursor(_FENCE.sub("", text.strip()))
    found: list[dict[str, Any]] = []
    while not cursor.at_end():
        value = cursor.value()
        if isinstance(value, str) and not value.isdigit():  # encoded twice
            objects = read_arguments(value)
        else:
            objects = value if isinstance(value, list) else [{} if value is None else value]
        for item in objects:
            if not isinstance(item, dict):
                raise Unreadable("the arguments must be one JSON object")
            if not item:
                continue
            if found and _grows_into(found[-1], item):
                found.pop()
            elif found and not found[-1].keys() & item.keys():
                raise Unreadable("the arguments are split over several objects")
            found.append(item)
        cursor.take(_TRAILER)
    return found or [{}]


def _grows_into(earlier: dict[str, Any], later: dict[str, Any]) -> bool:
    return all(key in later and later[key] == value for key, value in earlier.items())


class Cursor:
    """A place in a text. Each method moves past what it reads, or raises Unreadable."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text, self.position = text, position

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def at_end(self) -> bool:
        return not self.peek()

    def peek(self) -> str:
        self.take(_GAP)
        return self.text[self.position : self.position + 1]

    def skip(self, characters: str) -> bool:
        found = (character := self.peek()) != "" and character in characters
        self.position += found
        return found

    def fail(self, reason: str) -> NoReturn:
        if self.position >= len(self.text):
            raise Unreadable("it was cut off before its end")
        raise Unreadable(f"{reason} near {self.text[self.position : self.position + 20]!r}")

    def value(self, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} levels deep")
        if self.skip("{"):
            return self.members("}", depth)
        if (opener := self.peek()) and self.skip("[("):
            closer, items = "]" if opener == "[" else ")", []
            while not self.skip(closer):
                items.append(self.value(depth + 1))
                self._separator(closer)
            return items
        if quote := self.take(_QUOTE):
            return self._string(quote[0])
        word = self.take(_WORD) or self.fail("a value is missing")
        if word[0].lower() in _WORDS:
            return _WORDS[word[0].lower()]
        if number := _NUMBER.fullmatch(word[0]):
            return _fraction(word[0]) if number[1] or number[2] else int(word[0])
        if word[0].isdigit():  # a leading zero, as in a postal code
            return word[0]
        self.fail(f"{word[0][:40]} needs quotes")

    def members(self, closer: str, depth: int = 0) -> dict[str, Any]:
        """Read `key: value` or `key=value` pairs, up to the closing bracket."""
        pairs = []
        while not self.skip(closer):
            if quote := self.take(_QUOTE):
                key = self._string(quote[0])
            else:
                key = (self.take(_WORD) or self.fail("a parameter's name is missing"))[0]
            if not self.skip(":=："):
                self.fail("each value needs a parameter's name")
            pairs.append((key, self.value(depth + 1)))
            self._separator(closer)
        return unique(pairs)

    def _separator(self, closer: str) -> None:
        if not self.skip(",，") and self.peek() != closer:
            self.fail("a comma is missing, or a quote is not escaped,")

    def _string(self, quote: str) -> str:
        closer, start = _QUOTES[quote], self.position
        raw = quote.startswith("<")  # Gemma's delimiters have no escapes
        piece = "." if raw else r"[^\\\"'”]+|\\.|."
        match = self.take(re.compile(f"(?:(?!{re.escape(closer)})(?:{piece}))*+", re.S))
        if not match or not self.text.startswith(closer, self.position):
            self.fail("a string is not closed")
        self.position += len(closer)
        return self.text[start : match.end()] if raw else _unescape(match[0])


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if members[key] != value:
                raise Unreadable(f"{key[:40]!r} is given twice with different values")
    return members


def _unescape(text: str) -> str:
    escapes = set(_ESCAPE.findall(text))
    stray = {e for e in escapes if len(e) == 1 and e not in _ESCAPES}
    # The writer did not escape backslashes, so the \n in D:\work\new is no line break.
    is_path = _WINDOWS_PATH.fullmatch(text) and not escapes & {"\\", '"'}
    if escapes == stray or (is_path and (stray or any(e[0] == "x" for e in escapes))):
        return text
    if stray:
        raise Unreadable(
            "a string mixes escapes and bare backslashes; write each backslash as \\\\"
        )
    text = _ESCAPE.sub(lambda m: _ESCAPES.get(m[1]) or chr(int(m[1][1:], 16)), text)
    try:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le")
    except UnicodeError:
        raise Unreadable("a string holds half of a \\u surrogate pair") from None


def _fraction(text: str) -> float | Decimal:
    number = float(text)
    if abs(number) == float("inf") or text == "NaN":
        raise Unreadable(f"{text[:40]} is not a finite number")
    return number if repr(number) == text else Decimal(text)


_exact = json.JSONDecoder(object_pairs_hook=unique, parse_float=_fraction, parse_constant=_fraction)
