"""Splits a reply's content into answer, reasoning and calls.

A stream is scanned only to decide what is safe to show. Calls are always read from the whole
text, so the way a stream was split cannot change what runs.
"""

import re
from collections.abc import Callable

from toolhand.messages import Call, Delta, Discard, Reasoning, Text

from . import DIALECTS
from .blocks import BARE, CLOSER, FENCE, OPENER, TAG, any_of, read_block
from .dialect import Schemas
from .quoting import NEARBY, Quoting, is_shown, may_be_made

_THOUGHTS = [(re.compile(d.thought[0]), re.compile(d.thought[1])) for d in DIALECTS if d.thought]
_MARKER = re.compile(
    r"""(?=[<\[{`◁ac])(?=<[/|｜\w]|\[[\s{/\w]|\{[\s"']|```[^`]|◁|ana|ass|comm)(?:"""
    f"(?P<thought>{any_of(opener.pattern for opener, _ in _THOUGHTS)})"
    f"|(?P<marked>{OPENER}|{TAG})"
    f"|(?P<noise>{any_of(d.noise for d in DIALECTS)})"
    rf"|(?P<bare>{BARE}|{FENCE}\s{{0,40}}(?:{BARE}|{OPENER}|{TAG}))"
    f"|(?P<closer>{CLOSER})"
    "|(?P<afterthought></think>))"
)
_PARTIAL = any_of(d.unfinished for d in DIALECTS) + r"""|<(?:[/|｜A-Za-z][ -;=?-~｜▁]{0,40})?"""
_UNFINISHED = re.compile(
    rf"(?:{FENCE}\s{{0,40}}(?:{_PARTIAL})?|{_PARTIAL}|```\w{{0,9}}|[`~]{{1,9}}|\n[ \t]{{0,9}})\Z"
)
_SUSPECT = re.compile(r"[<\[{`~◁\n]")
_INVENTED_RESULT = re.compile(r"\s*(?:<[|｜]?tool[_▁](?:response|result|output)|\[TOOL_RESULTS)")
# What follows a marker that a sentence merely names, and what may yet become that.
_MENTIONED = re.compile(r" ?[\u4e00-\u9fff，。]|[,.] | [a-z]+[,.]? [a-z]")
_UNDECIDED = re.compile(r"(?:[,.]| [a-z]*[,.]? ?)?\Z")
_TAIL = 256
_MAX_MARKERS = 10_000


class Scanner:
    """Scans one reply. `is_quoted` says whether a user or a tool has written a text."""

    def __init__(self, tools: Schemas, is_quoted: Callable[[str], bool], prompt: str) -> None:
        self.tools, self.is_quoted, self.prompt = tools, is_quoted, prompt
        self.answer: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[Call] = []
        self.last_calls: list[Call] = []  # marked calls that end the text
        self.had_markup = False
        self._deltas: list[Delta] = []
        self._quoting = Quoting()
        self._before = ""  # the latest answer text, since the last call
        self._closer: re.Pattern[str] | None = None
        self._may_close_thought = True
        self._held = ""
        self._started = self._stalled = False
        self._markers = 0

    def feed(self, piece: str) -> list[Delta]:
        """What can be shown now. From the first possible call onwards, nothing is."""
        if self._stalled:
            return []
        text = self._held + piece
        end = len(text)
        if not self._started or _SUSPECT.search(text):
            # A filler keeps \A patterns to the true start of the reply.
            start = int(self._started)
            text = " " * start + text
            tail = _UNFINISHED.search(text, max(start, len(text) - _TAIL) if start else 0)
            end = self._scan(text, start, tail.start() if tail else len(text), final=False)
            self._started = self._started or end > 0
            self._stalled = self._stalled or len(text) - end > _TAIL
        else:
            self._put(text)
        self._held = text[end:]
        deltas, self._deltas = self._deltas, []
        return deltas

    def read(self, text: str) -> Scanner:
        self._scan(text, 0, len(text), final=True)
        return self

    def _scan(self, text: str, position: int, end: int, final: bool) -> int:
        while position < end and not self._stalled:
            is_noise = self._markers > _MAX_MARKERS  # no real reply has so many
            marker = None if is_noise else (self._closer or _MARKER).search(text, position)
            self._markers += bool(marker)
            if not marker or marker.start() >= end:
                self._put(text[position:end])
                return end
            self._put(text[position : marker.start()])
            position = marker.end()
            if self._closer:
                self._closer = None
            elif self._quoting.inside:
                self._put(marker[0])
            elif marker["noise"]:
                self.had_markup = True
            elif marker["thought"]:
                self._open_thought(marker)
            elif marker["afterthought"]:
                self._close_unopened_thought(marker[0])
            elif not self._may_be_call(marker):
                self._put(marker[0])
            elif final:
                position = self._read_calls(text, marker)
            elif not marker["marked"] or _MENTIONED.match(text, position) is None:
                self._stalled = len(text) - position > 40 or not _UNDECIDED.match(text, position)
                return marker.start()
            else:
                self._put(marker[0])
        return position

    def _put(self, text: str) -> None:
        if self._closer:
            self.reasoning.append(text)
            if text:
                self._deltas.append(Reasoning(text))
            return
        if self.had_markup and not self.answer:
            text = text.lstrip()
        if text:
            self._quoting.advance(text, first=not self.answer)
            self.answer.append(text)
            self._deltas.append(Text(text))
            self._before = (self._before + text[-NEARBY:])[-NEARBY:]

    def _open_thought(self, marker: re.Match[str]) -> None:
        self._may_close_thought = False
        if self._before.rpartition("\n")[2].strip() and "<|" not in marker[0]:
            self._put(marker[0])  # named in a sentence
            return
        if len(self.answer) < NEARBY and not "".join(self.answer).strip():
            self.answer = []
        self.had_markup = True
        text, start = marker.string, marker.start()
        self._closer = next(closer for opener, closer in _THOUGHTS if opener.match(text, start))

    def _close_unopened_thought(self, closer: str) -> None:
        """Take the text so far as reasoning, since some templates open the tag themselves."""
        if not self._may_close_thought or self._before.endswith((" ", '"', "'", "“")):
            self._put(closer)
            return
        self.reasoning += self.answer
        if thought := "".join(self.reasoning):
            self._deltas += [Discard("that was reasoning", was_reasoning=True), Reasoning(thought)]
        self.answer, self.calls, self._before = [], [], ""
        self.had_markup, self._may_close_thought = True, False

    def _may_be_call(self, marker: re.Match[str]) -> bool:
        if not self.tools:
            return False
        if marker["closer"]:  # left over from a call that the server took out
            return not self._before.rpartition("\n")[2].strip()
        return bool(marker["marked"]) or may_be_made(self._before, self.prompt)

    def _read_calls(self, text: str, marker: re.Match[str]) -> int:
        block = read_block(text, marker.start(), self.tools)
        end = max(block.end, marker.end())
        resume = end
        if block.broken or _INVENTED_RESULT.match(text, end):
            thought_end = text.find("\n</think>", end) if self._may_close_thought else -1
            resume = len(text) if thought_end < 0 else thought_end
        after = text[resume : resume + NEARBY]
        is_last = not after.replace("</think>", "").strip()
        if marker["closer"] and not block.calls:
            self.had_markup = True
        elif (
            not block.calls
            or not (block.marked or is_last)
            or is_shown(self._before, _MARKER.split(after, 1)[0], self.prompt)
            or any(map(self.is_quoted, block.spans))
        ):
            resume = resume if block.calls and block.broken else end
            self._put(text[marker.start() : resume])
        else:
            self.calls += block.calls
            self.last_calls = block.calls if is_last and block.marked else []
            self.had_markup, self._before = True, ""
        return resume
