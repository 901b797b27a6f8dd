"""Reads a run of calls and their wrappers, in any mix of families."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from toolhand.messages import MAX_CALLS, Call
from toolhand.messages.names import resolve
from toolhand.support.lenient import Unreadable, dumps

from . import DIALECTS
from .dialect import Schemas, Source


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(filter(None, patterns))


OPENER = any_of(d.opener for d in DIALECTS)
CLOSER = any_of(d.closer for d in DIALECTS)
TAG = any_of(d.tag for d in DIALECTS)
BARE = any_of(d.bare for d in DIALECTS)
FENCE = r"```(?:json|xml)?"

_SPACE = re.compile(r"[\s;,]*(?:[}\]]{1,3}\s*(?=</))?")  # with a bracket too many
_FRAME = re.compile(rf"(?P<opener>{OPENER})|(?P<closer>{CLOSER})|(?P<fence>{FENCE}(?!\w))")
_UNWRAPPED = re.compile(f"(?P<tag>{TAG})|{BARE}")
_BODIES = [(dialect, re.compile(dialect.body)) for dialect in DIALECTS]
_STUMP = re.compile(r"[^\s]{0,200}\s*\Z|<[^>]{0,200}\Z")


@dataclass
class Block:
    end: int
    calls: list[Call] = field(default_factory=list)
    spans: list[str] = field(default_factory=list)  # each call's own text
    marked: bool = False  # it has call markers, and is not in a code fence
    broken: bool = False  # its last call is unreadable, so nothing after it can be trusted


def read_block(text: str, start: int, tools: Schemas) -> Block:
    source, block = Source(text, start, tools), Block(start)
    fenced = shown_as_code = expecting = False
    for _ in range(MAX_CALLS * 8):
        source.take(_SPACE)
        begin = source.position
        if frame := source.take(_FRAME):
            if frame["fence"]:
                if not fenced and block.calls and not _UNWRAPPED.search(text, begin, begin + 60):
                    break
                fenced, shown_as_code = not fenced, shown_as_code or begin == start
            else:
                fenced = fenced or frame[0].startswith("`")
                source.wrapped = expecting = bool(frame["opener"])
                block.marked = not shown_as_code
            block.end = source.position
            continue
        unwrapped = _UNWRAPPED.match(text, begin)
        if not unwrapped and not source.wrapped:
            break
        if unwrapped and unwrapped["tag"]:
            block.marked, expecting = not shown_as_code, True
        try:
            if not _read_body(source, block):
                if expecting and _STUMP.match(text, begin):
                    raise Unreadable("it was cut off before its end")
                break
        except Unreadable as error:
            block.calls.append(Call("", source.name, problem=str(error), dialect="text"))
            block.spans.append(text[begin : source.position])
            block.end, block.broken = max(source.position, begin), True
            break
        expecting = False
    if not block.marked and not all(resolve(call.name, tools) for call in block.calls):
        block.calls = []
    return block


def _read_body(source: Source, block: Block) -> bool:
    begin = source.position
    for dialect, body in _BODIES:
        if match := source.take(body):
            source.name = match[1] if body.groups else ""
            written = dialect.read(source)
            block.spans.append(span := source.text[begin : source.position])
            for name, arguments in written[: MAX_CALLS + 1]:
                block.calls.append(Call("", name, dumps(arguments), None, dialect.name, span))
                span = ""
            block.end = source.position
            if not written:  # other JSON, which makes the whole block data
                block.calls = []
            return bool(written)
    return False
