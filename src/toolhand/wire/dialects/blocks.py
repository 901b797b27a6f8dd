"""Reads a run of calls and their wrappers, in any mix of families."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from toolhand.messages import MAX_CALLS, Call
from toolhand.messages.names import resolve
from toolhand.support.lenient import Unreadable, dumps

from . import DIALECTS
from .dialect import Schemas, Source
from .markers import BARE, CLOSER, ENDING, FENCE, HEADER, OPENER, TAG

_SPACE = re.compile(r"[\s;,]*(?:[}\]]{1,3}\s*(?=</))?")  # with a bracket too many
_FRAME = re.compile(
    rf"(?P<opener>{OPENER})|(?P<closer>{CLOSER})|(?P<token>{HEADER}|{ENDING})"
    rf"|(?P<fence>{FENCE}(?!\w))"
)
_UNWRAPPED = re.compile(f"(?P<tag>{TAG})|{BARE}")
_BODIES = [(dialect, re.compile(dialect.body)) for dialect in DIALECTS if dialect.body]
_STRAY_WORDS = re.compile(r"[^<>{}\[\]`]{1,200}(?=<)")  # Nemotron chats inside its wrapper
# What a stream may end with while a call's beginning is on its way.
_STUMP = re.compile(r"[!-~\n]{0,200} ?\Z|[\w.:-]{0,128}\s?\]?<[\s\S]{0,200}\Z")
_MAX_STUMP = 340
_CUT_OFF = re.compile(r"[^\s]{0,200}\s*\Z|<[^>]{0,200}\Z")
_SPECIAL = re.compile(r"<[|｜]|\]<\]|\[TOOL_CALLS")
_ALSO_XML = "<tools>"


@dataclass
class Block:
    end: int
    calls: list[Call] = field(default_factory=list)
    is_marked: bool = False  # it has call markers, and is not in a code fence
    is_wrapped: bool = False  # in markers that nothing but a call has
    has_tokens: bool = False  # those markers are special tokens
    is_fenced_markup: bool = False  # it has call markers, but in a code fence
    is_broken: bool = False  # its last call is unreadable, so nothing after it can be trusted
    may_grow: bool = False  # the text ends before it is known what follows

    def offered(self, tools: Schemas) -> Iterable[bool]:
        return (resolve(call.name, tools) is not None for call in self.calls)


def read_block(text: str, start: int, tools: Schemas) -> Block:
    source, block = Source(text, start, tools), Block(start)
    is_fenced = is_code = is_expecting = False
    for _ in range(MAX_CALLS * 8):
        if source.position > start:
            source.take(_SPACE)
        begin = source.position
        if frame := source.take(_FRAME):
            if frame["fence"]:
                if not is_fenced and block.calls and not _UNWRAPPED.search(text, begin, begin + 60):
                    break
                is_fenced, is_code = not is_fenced, is_code or begin == start
            elif not frame["token"]:
                is_fenced = is_fenced or frame[0].startswith("`")
                source.wrapped = is_expecting = bool(frame["opener"])
                block.is_marked = not is_code and frame[0].replace("/", "") != _ALSO_XML
                block.is_wrapped |= block.is_marked and is_expecting
                block.is_fenced_markup = is_code
                block.has_tokens |= bool(_SPECIAL.search(frame[0]))
            block.end = source.position
            continue
        unwrapped = _UNWRAPPED.match(text, begin)
        if not unwrapped and not source.wrapped:
            break
        if unwrapped and unwrapped["tag"]:
            block.is_marked, is_expecting = not is_code, True
        try:
            found = _read_body(source, block)
            if found is None and _skip_stray_words(source, is_expecting):
                continue
            if not found:
                if found is None and is_expecting and block.calls and _CUT_OFF.match(text, begin):
                    raise Unreadable("it was cut off before its end")
                break
        except Unreadable as error:
            written = text[begin : source.position + 1]
            block.calls.append(Call("", source.name, "{}", str(error), "text", written))
            block.end, block.is_broken = max(source.position, begin), True
            break
        is_expecting = False
    last = block.end if block.is_broken else begin
    block.may_grow = len(text) - last < _MAX_STUMP and bool(_STUMP.match(text, last))
    return block


def _skip_stray_words(source: Source, is_expecting: bool) -> bool:
    """Pass words between a wrapper and the tags of its call."""
    if source.wrapped and (words := _STRAY_WORDS.match(source.text, source.position)):
        pattern, group = (_UNWRAPPED, "tag") if is_expecting else (_FRAME, "closer")
        if (following := pattern.match(source.text, words.end())) and following[group]:
            source.position = words.end()
            return True
    return False


def _read_body(source: Source, block: Block) -> bool | None:
    """Read one call, or a list. Returns False for other data, and None if no body begins here."""
    begin, source.name = source.position, ""
    for dialect, body in _BODIES:
        if match := source.take(body):
            source.name, source.opening = match[1] if body.groups else "", match[0]
            written = dialect.read(source)
            if not written and source.name:  # an element that is no tool
                source.position = begin
                return None
            span = source.text[begin : source.position]
            for name, arguments in written[: MAX_CALLS + 1]:
                block.calls.append(Call("", name, dumps(arguments), None, dialect.name, span))
                span = ""
            if not written:  # other JSON, which makes the whole block data
                block.calls = []
            block.end = source.position
            return bool(written)
    return None
