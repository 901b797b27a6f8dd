"""Parameters written as XML-like tags, whose values are raw text that may hold tags too."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .dialect import Source


@dataclass
class Parameters:
    """One family's patterns: `call` and `end` enclose a call, and `opener` and `closer` a value."""

    call: str
    end: str
    opener: str
    closer: str

    @cached_property
    def _opener(self) -> re.Pattern[str]:
        return re.compile(rf"\s*{self.opener}")

    @cached_property
    def _end(self) -> re.Pattern[str]:
        return re.compile(rf"\s*(?:{self.end})")

    @cached_property
    def _sign(self) -> re.Pattern[str]:
        return re.compile(
            rf"(?P<closed>{self.closer}(?=\s*(?:{self.opener}|{self.end})))"
            rf"|(?P<call>{self.call})|(?P<end>{self.end})|(?P<next>(?<=\n){self.opener})"
        )

    def take_end(self, source: Source) -> bool:
        return bool(source.take(self._end))

    def read(self, source: Source) -> Iterator[tuple[re.Match[str], str]]:
        unseen = source.properties()
        while not self.take_end(source):
            opener = source.take(self._opener)
            if not opener:
                source.peek()
                source.fail("a parameter or the closing tag is missing")
            unseen.pop(opener[1], None)
            yield opener, self._value(source, unseen)

    def _value(self, source: Source, unseen: dict[str, object]) -> str:
        start, depth = source.position, 0
        for sign in self._sign.finditer(source.text, start):
            if sign["call"]:  # a value that shows a call of its own
                depth += 1
            elif depth:
                depth -= bool(sign["end"])
            elif sign["closed"]:
                source.position = sign.end()
                return source.text[start : sign.start()]
            elif (key := self._opener.match(sign[0])) and key[1] in unseen:
                source.position = sign.start()  # the closing tag was forgotten
                return source.text[start : sign.start()]
        source.position = len(source.text)
        source.fail("a value is not closed")
