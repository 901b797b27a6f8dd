"""Whether a call's values come from the conversation, or were made up."""

import re
from typing import Any

from toolhand.support.lenient import dumps
from toolhand.wire.encoding import Json

_WORD = re.compile(r"[a-z]+|\d+|[^\W\da-z_]")  # a Chinese character is a word
_ADDRESS = re.compile(
    r"\S*(?:@|\w\.[a-z])\S*|[~.]*/\S*|[a-z]:\\.*"
)  # of a file, a page or a mailbox
_WRITTEN_ADDRESS = re.compile(r"[\w~@./\\:-]{0,200}\w\.[A-Za-z][A-Za-z0-9]*")
_ANY_NUMBER = re.compile(
    r"[\d一二两三四五六七八九十百千万半]|\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|twent|thir|fort|fift|hundred|thousand|million|dozen|half|twice|second|couple|few|several"
    r"|today|tomorrow|week|month|year|hour|minute|decade)"
)
_POSITION = re.compile(r"\b(?:one|first|last|end|top)\b|一|最后|末尾|开头")
_TODAY = re.compile(r"today is \w+, [\d-]+")
_CODE = re.compile(r"[A-Z0-9]{1,5}|\w{1,2}")  # USD, AAPL, fr: known, not copied
_STEM, _PROSE = 4, 4  # letters that must agree; words from which a value is the model's own text


def is_address(value: Any) -> bool:
    return isinstance(value, str) and bool(_ADDRESS.fullmatch(value.lower()))


class Mentions:
    def __init__(self, text: str) -> None:
        self._written, self._text, self._stems = text, "", set[str]()
        self.add(text)

    def add(self, text: str) -> None:
        self._text += "\n" + text.lower().replace("\\\\", "\\")
        self._stems |= {word[:_STEM] for word in _WORD.findall(text.lower())}

    def invented(self, arguments: Json, schema: Json) -> list[str]:
        """The parameters whose value is neither here nor suggested by their own schema."""
        properties, required = schema.get("properties") or {}, schema.get("required") or ()
        return [
            name
            for name, value in arguments.items()
            if not self._may_hold(value, name in required)
            and not _suggests(properties.get(name), str(value))
        ]

    def may_ask_for(self, number: int) -> bool:
        """Whether a quantity here may be this one. Zero and one are what a model fills in idly."""
        prose = _WRITTEN_ADDRESS.sub(" ", self._text).replace("一下", " ")  # which means "a bit"
        is_said = str(number) in _WORD.findall(prose) or bool(_POSITION.search(prose))
        return is_said or (number not in (0, 1) and bool(_ANY_NUMBER.search(prose)))

    def has_number(self, number: int) -> bool:
        return number > 1 and str(number) in _WORD.findall(self._text)

    def shares_a_term(self, text: str) -> bool:
        return any(word in self._text for word in re.findall("[a-z]{7,}", text.lower()))

    def has_address(self) -> bool:
        return bool(_WRITTEN_ADDRESS.search(self._written))

    def address_meant(self, value: Any) -> str | None:
        """A model puts a name in a folder of its own, or translates it, or garbles it."""
        if not is_address(value):
            return None
        parts = re.split(r"[/\\]", value)
        for tail in filter(None, ("/".join(parts[at:]) for at in range(1, len(parts)))):
            if re.search(rf"(?<![\w./-]){re.escape(tail)}(?![\w/-]|\.\w)", self._written, re.A):
                return tail
        given = set(_WRITTEN_ADDRESS.findall(self._written))
        return given.pop() if len(given) == 1 and "." in parts[-1] else None

    def names(self, tool: str) -> bool:
        """Whether every word of the tool's name is here."""
        words = _WORD.findall(re.sub("(?<=[a-z])(?=[A-Z])", " ", tool.rpartition(".")[2]).lower())
        return bool(words) and all(word[:_STEM] in self._stems for word in words)

    def quotes(self, value: Any) -> bool:
        text = str(value).lower().removeprefix("./")
        return isinstance(value, str) and len(text) > 1 and text in self._text

    def _may_hold(self, value: Any, is_required: bool) -> bool:
        if isinstance(value, str):
            return self._may_give(value)
        if not isinstance(value, int | float) or value in (0, 1):
            return True
        if is_required:  # it may have been worked out, but not from nothing
            has_a_number = _ANY_NUMBER.search(_TODAY.sub("", self._text))
            return bool(has_a_number) or value > 1900 or value % 1 > 0
        # A round number may have been said in words, or in another unit.
        digits = re.sub(r"\D", "", str(value)).strip("0")
        return len(digits) < 3 or digits[:3] in re.sub(r"[.,]", "", self._text)

    def _may_give(self, value: str) -> bool:
        words = _WORD.findall(text := value.lower())
        if is_address(value):  # each part, since a folder and a name may have been joined
            return all(part in self._text for part in re.findall(r"[^/\\:]+", text) if part != ".")
        if not words or len(value.split()) >= _PROSE or _CODE.fullmatch(value):
            return True
        return any(word[:_STEM] in self._stems for word in words)


def _suggests(schema: Any, value: str) -> bool:
    return isinstance(schema, dict) and value.lower() in dumps(schema).lower()
