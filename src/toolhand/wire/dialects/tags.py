"""Parameters written as XML-like tags, whose values are raw text that may hold tags too."""

import re
from collections.abc import Iterator

from .dialect import Source


class Parameters:
    """Reads one family's parameters, up to the end of the call."""

    def __init__(self, call: str, end: str, opener: str, closer: str) -> None:
        """Set the markers: `call` and `end` enclose a call, and `opener` and `closer` a value."""
        self._opener, self._end = re.compile(rf"\s*{opener}"), re.compile(rf"\s*(?:{end})")
        self._sign = re.compile(
            rf"(?P<closed>{closer}(?=\s*(?:{opener}|{end})))"
            rf"|(?P<call>{call})|(?P<end>{end})|(?P<next>(?<=\n){opener})"
        )

    def read(self, source: Source) -> Iterator[tuple[re.Match[str], str]]:
        unseen = source.properties()
        while not source.take(self._end):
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
