"""Every family's markers, joined into the patterns that a reply is searched with."""

import re
from collections.abc import Iterable

from . import DIALECTS


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(filter(None, patterns))


THOUGHTS = [thought for dialect in DIALECTS for thought in dialect.thoughts]
FIRST_WORDS = [word for dialect in DIALECTS for word in dialect.first_words]
OPENER = any_of(dialect.opener for dialect in DIALECTS)
CLOSER = any_of(dialect.closer for dialect in DIALECTS)
HEADER = any_of(dialect.header for dialect in DIALECTS)
ENDING = any_of(dialect.ending for dialect in DIALECTS)
TAG = any_of(dialect.tag for dialect in DIALECTS)
BARE = any_of(dialect.bare for dialect in DIALECTS)
FENCE = r"```(?:json|xml)?"

# How a marker can begin, after the start of a text. It lets a search pass over prose quickly.
_BEGINNING = re.compile(
    r"""<[/|｜\w]|\[[\s{/\w]|\{[\s"']|```[^`]|◁|✿|\]<|>>>"""
    r"| to=|to=f|assistant|commentary|funct(?:ools|ion call)|Action:"
)
MARKER = re.compile(
    rf"(?={_BEGINNING.pattern}|\A)"
    f"(?:(?P<thought>{any_of(thought.opener for thought in THOUGHTS)})"
    f"|(?P<thought_end>{any_of(thought.closer for thought in THOUGHTS if thought.may_be_open)})"
    f"|(?P<marked>{OPENER}|{TAG})"
    f"|(?P<header>{HEADER})|(?P<ending>{ENDING})|(?P<closer>{CLOSER})"
    r"|(?P<wrapper><(?:response|answer)>)|(?P<wrapper_end></(?:response|answer)>)"
    rf"|(?P<bare>{BARE}|{FENCE}\s{{0,40}}(?:{BARE}|{OPENER}|{TAG})))"
)
_PARTIAL = any_of(dialect.unfinished for dialect in DIALECTS)
_PARTIAL += r"""|<(?:[/|｜A-Za-z][ -;=?-~｜▁]{0,40})?"""
UNFINISHED = re.compile(
    rf"(?:{FENCE}\s{{0,40}}(?:{_PARTIAL})?|{_PARTIAL}|```\w{{0,9}}|[`~]{{1,9}}|\n[ \t]{{0,9}})\Z"
)


def next_marker(text: str, position: int) -> re.Match[str] | None:
    """The same as `MARKER.search`, which is slower, since it stops at every character."""
    if marker := MARKER.match(text, position):
        return marker
    beginning = _BEGINNING.search(text, position)
    return beginning and MARKER.search(text, beginning.start())
