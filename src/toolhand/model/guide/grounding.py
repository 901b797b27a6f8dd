"""Whether a call's values come from the conversation, or were made up."""

import re
from typing import Any

from toolhand.model.guide.addresses import is_address
from toolhand.support.lenient import dumps
from toolhand.support.ranking import terms
from toolhand.support.values import leaves
from toolhand.wire.encoding import Json

_WORD = re.compile(r"[a-z]+|\d+|[^\W\da-z_]")  # a Chinese character is a word
_DIGITS = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?")
_QUANTITY = re.compile(rf"(?<![a-z\d_.])(?<![a-z]-)(?:{_DIGITS.pattern})")  # not part of a name
_IN_WORDS = re.compile(
    r"[二两三四五六七八九十百千万半]|一(?!下)|[今明昨去][天年]"
    r"|\b(?:two|three|four|five|six|seven|eight|nine|ten\b|eleven|twelve|twent|thir|fort[iy]|fift"
    r"|hundred|thousand|million|dozen|half|quarter|twice|double|second|couple|few|several"
    r"|today|tomorrow|yesterday"
    r"|(?:an?|this|last|next|past) (?:minute|hour|day|week|month|year|decade))"
)
_POSITION = re.compile(r"\b(?:one|first|last|end|top)\b|一(?!下)|最后|末尾|开头")
_CODE = re.compile(r"[A-Z]{1,5}|\w{1,2}")  # USD, AAPL, fr: known, not copied
_STEM, _PROSE = 4, 4  # letters that must agree; words from which a value is the model's own text


class Mentions:
    """What has been said. Values may be copied from `background` too, but not worked out of it."""

    def __init__(self, said: str, background: str = "") -> None:
        self._said, self._text, self._stems, self._numbers = "", "", set[str](), set[float]()
        self._take_in(background)
        self.add(said)

    def add(self, said: str) -> None:
        self._said += "\n" + said.lower()
        self._take_in(said)

    def _take_in(self, text: str) -> None:
        self._text += "\n" + text.lower().replace("\\\\", "\\")
        self._stems |= {word[:_STEM] for word in _WORD.findall(text.lower())}
        # A comma may part two numbers, or the thousands of one.
        self._numbers |= _numbers_in(text) | _numbers_in(text.replace(",", " "))

    def invented(self, arguments: Json, schema: Json) -> list[str]:
        """The parameters that hold a value which is neither here nor in their own schema."""
        properties = schema.get("properties") or {}
        can_work_out = self._has_spare_quantity(arguments)
        return [
            name
            for name, given in arguments.items()
            if not all(
                (self._has_source(value, can_work_out) and self._may_be_id(name, value))
                or _suggests(properties.get(name), value)
                for value in leaves(given)
            )
        ]

    def asks_for(self, number: int) -> bool:
        """Whether a quantity here may be this one. Zero and one are what a model fills in idly."""
        quantities = _numbers_in(self._said, _QUANTITY)
        if number in quantities or _POSITION.search(self._said):
            return True
        return number not in (0, 1) and bool(quantities or _IN_WORDS.search(self._said))

    def has_number(self, number: int) -> bool:
        return number > 1 and number in self._numbers

    def names(self, tool: str) -> bool:
        """Whether every word of the tool's name is here."""
        words = _WORD.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", tool.rpartition(".")[2]).lower())
        return bool(words) and all(word[:_STEM] in self._stems for word in words)

    def quotes(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(map(self.quotes, value))
        text = str(value).lower().removeprefix("./")
        return isinstance(value, str) and len(text) > 1 and text in self._text

    def _has_spare_quantity(self, arguments: Json) -> bool:
        """Whether a quantity was said that the call has not copied, and so may have converted."""
        copied = _numbers_in(" ".join(map(str, leaves(arguments))))
        return bool(_numbers_in(self._said, _QUANTITY) - copied or _IN_WORDS.search(self._said))

    def _has_source(self, value: Any, can_work_out: bool) -> bool:
        if isinstance(value, str):
            return self._may_give(value)
        if value in (None, 0, 1) or abs(value) in self._numbers:
            return True
        # Another unit gives a whole or a round number, or moves the point. It gives no 49.99.
        if not can_work_out or value % 1 == 0:
            return can_work_out
        return len(_figures(value)) < 3 or _figures(value) in map(_figures, self._numbers)

    def _may_be_id(self, parameter: str, value: Any) -> bool:
        """An id's digits are copied. They are never known, nor worked out."""
        digits = re.findall(r"\d+", str(value)) if "id" in terms(parameter) else ()
        return all(float(group) in self._numbers for group in digits)

    def _may_give(self, value: str) -> bool:
        words = _WORD.findall(text := value.lower())
        if is_address(value):  # each part, since a folder and a name may have been joined
            return all(part in self._text for part in re.findall(r"[^/\\:]+", text) if part != ".")
        if not words or len(value.split()) >= _PROSE or _CODE.fullmatch(value):
            return True
        return any(word[:_STEM] in self._stems for word in words)


def _numbers_in(text: str, form: re.Pattern[str] = _DIGITS) -> set[float]:
    return {float(digits.replace(",", "")) for digits in form.findall(text)}


def _figures(number: float) -> str:
    return f"{abs(number):.12e}".partition("e")[0].replace(".", "").rstrip("0")


def _suggests(schema: Any, value: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    text = dumps(schema).lower()
    return value.lower() in text if isinstance(value, str) else abs(value) in _numbers_in(text)
