"""Rejoins an emoji that a server written in JavaScript has split between two events."""

import re

from toolhand.support.patterns import compile_on_use

# Escaped backslashes and quotes are matched only to step over them.
_HALF = compile_on_use(rb'\\[\\"]|(?P<first>\\ud[89ab]..)"|"(?P<second>\\ud[c-f]..)', re.I)


class SplitPairs:
    def __init__(self) -> None:
        self._held = b""

    def rejoin(self, document: bytes) -> bytes:
        """Hold back a half that ends a string, and put it before one that begins a later string."""
        earlier, first, is_joined = self._held, b"", False

        def move(match: re.Match[bytes]) -> bytes:
            nonlocal first, is_joined
            if match["first"]:
                first = match["first"]
                return b'"'
            if match["second"]:
                is_joined = True
                return b'"' + earlier + match["second"]
            return match[0]

        document = _HALF.sub(move, document)
        # With two halves waiting, a guess could put the wrong character in a call's arguments.
        self._held = first if is_joined or not earlier else b""
        return document
