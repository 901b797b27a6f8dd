"""Splits a reply's content into reasoning, answer and calls.

Invariants:
- Text is taken out only where a model's template would have put markup.
- A stream is scanned only to decide what is safe to show. Calls are always read from the whole
  text, so the way a stream was split cannot change what runs.
"""

import re

from toolhand.messages import Call, Delta, Discard, Reasoning, Text

from . import placement
from .markers import CLOSER, FIRST_WORDS, MARKER, THOUGHTS, UNFINISHED, next_marker
from .placement import NEARBY, Quoting, Standing
from .setting import Setting
lazy from . import judging
lazy from .blocks import Block, read_block

_SUSPECT = re.compile(r"[<>\[\]{`~◁✿\n]")
_INVENTED_RESULT = re.compile(r"\s*(?:<[|｜]?tool[_▁](?:response|result|output)|\[TOOL_RESULTS)")
_NAME_FIRST = re.compile(r"(?:<|\[\s*|>>>)?([\w.-]+)[>({\n]")
_ALSO_XML = re.compile(r"<(?!think)\w+>")
_TAIL = 256
_MAX_MARKERS = 10_000


class Scanner:
    """Scans one reply, whole with `read` or as it comes with `feed`."""

    def __init__(self, setting: Setting) -> None:
        self._setting, self._tools = setting, setting.request.offer.schemas
        self.reasoning: list[str] = []
        self._clear_answer()
        self._deltas: list[Delta] = []
        self._closer: re.Pattern[str] | None = None  # of the reasoning that is being read
        self._may_be_reasoning = not setting.has_reasoning  # if a closing tag turns up
        self._had_markup = self._is_framed = False
        self._held = ""
        self._is_final = self._has_started = self._has_stalled = False
        self._markers = self._retry_at = 0

    def _clear_answer(self) -> None:
        self.calls: list[Call] = []
        self.is_doubtful = False  # the calls may only be shown
        self.ends_in_calls = False
        self.last_calls: list[Call] = []  # marked calls that end the text
        self._answer: list[str] = []
        self._intact: list[str] = []  # the same, with the calls' text left in
        self._quoting = Quoting()
        self._before = ""  # the latest answer text, since the last call

    def text(self, with_calls: bool = False) -> str:
        text = "".join(self._intact if with_calls else self._answer)
        return text.strip() if self._had_markup or (self.calls and not with_calls) else text

    def read(self, text: str) -> Scanner:
        self._is_final = True
        self._scan(text, 0, len(text))
        return self

    def feed(self, piece: str) -> list[Delta]:
        """What can be shown now. From the first call onwards, nothing is."""
        if self._has_stalled:
            return []
        text = self._held = self._held + piece
        if len(text) < self._retry_at or (not self._has_started and self._may_start_markup(text)):
            return []
        end = len(text)
        if not self._has_started or _SUSPECT.search(text):
            # A filler keeps \A patterns to the true start of the reply.
            start = int(self._has_started)
            text = "\0" * start + text
            # Only a marker at that start can be longer than the tail.
            near_end = max(start, len(text) - _TAIL)
            tail = UNFINISHED.match(text, start) or UNFINISHED.search(text, near_end)
            end = self._scan(text, start, tail.start() if tail else len(text))
            self._has_started = self._has_started or end > 0
        else:
            self._put(text)
        self._held = text[end:]
        # Long held text is read again only once it has grown by half, so time stays linear.
        self._retry_at = len(self._held) * 3 // 2 if len(self._held) > _TAIL else 0
        self._has_stalled |= len(self._held) > _TAIL**2
        deltas, self._deltas = self._deltas, []
        return deltas

    def _may_start_markup(self, text: str) -> bool:
        words = text.lstrip(" ")
        return any(word.startswith(words) for word in FIRST_WORDS) or any(
            f"{name}\n".startswith(text) or (text.startswith(f"{name}<") and ">" not in text[:200])
            for name in self._tools
        )

    def _scan(self, text: str, position: int, end: int) -> int:
        """Read up to `end`. Returns the place before which all is decided."""
        while position < end:
            is_noise = self._markers > _MAX_MARKERS  # no real reply has so many
            search = self._closer.search if self._closer else next_marker
            marker = None if is_noise else search(text, position)
            if not marker or marker.start() >= end:
                self._put(text[position:end])
                return end
            self._put(text[position : marker.start()])
            resume = self._close_thought(marker) if self._closer else self._take(marker)
            if resume is None:
                return marker.start()
            position = resume
        return position

    def _take(self, marker: re.Match[str]) -> int | None:
        """Act on a marker. Returns where to go on, or None to wait for more of the stream."""
        kind = marker.lastgroup
        if self._quoting.inside:
            self._may_be_reasoning &= kind != "thought"
            return self._keep(marker)
        self._markers += 1
        if kind == "bare" and not self._may_be_bare_call(marker):
            return self._keep(marker)
        if not self._is_final and len(_after(marker).lstrip()) < 2:
            return None
        match kind:
            case "thought":
                return self._open_thought(marker)
            case "thought_end":
                return self._close_unopened_thought(marker)
            case "wrapper" | "wrapper_end":
                return self._unwrap(marker)
        if self._tools:
            block = read_block(marker.string, marker.start(), self._tools)
            is_opening = kind == "marked" and not block.calls and placement.is_apart(self._before)
            awaits_body = is_opening and len(marker.string) - block.end <= NEARBY
            if (block.may_grow or awaits_body) and not self._is_final:
                return None
            if block.is_broken or not (block.calls or kind == "bare"):  # read in vain
                self._markers += min(block.end - marker.end(), 10_000) // 10
            if block.calls or kind in ("marked", "bare"):
                return self._take_block(marker, block)
        return self._drop(marker) if self._is_stray_token(marker) else self._keep(marker)

    def _may_be_bare_call(self, marker: re.Match[str]) -> bool:
        """A quick test, since pages and code are full of `<name>` and `[name(`."""
        named = _NAME_FIRST.match(marker[0])
        may_be_offered = not named or marker[0][0] == "[" or named[1] in self._tools
        return may_be_offered and placement.is_apart(self._before)

    def _keep(self, marker: re.Match[str]) -> int:
        # A bare marker may end in the first character of the next.
        end = marker.end() - (marker.lastgroup == "bare" and marker[0][-1] in "<{")
        self._put(marker.string[marker.start() : end])
        return end

    def _drop(self, marker: re.Match[str]) -> int:
        self._had_markup = True
        self._is_framed |= marker.lastgroup == "header"
        return marker.end()

    def _put(self, text: str) -> None:
        if self._closer:
            if text:
                self.reasoning.append(text)
                self._deltas.append(Reasoning(text))
            return
        if self._had_markup and not self._intact:
            text = text.lstrip()
        if text:
            self._quoting.advance(text, first=not self._intact)
            self._answer.append(text)
            self._intact.append(text)
            self._deltas.append(Text(text))
            self._before = (self._before + text[-NEARBY:])[-NEARBY:]

    @property
    def _is_at_start(self) -> bool:
        return len(self._answer) < NEARBY and all(map(str.isspace, self._answer))

    def _is_stray_token(self, marker: re.Match[str]) -> bool:
        """Whether a token is a template's, around a message or left by a call that was parsed."""
        kind, after = marker.lastgroup, _after(marker)
        if kind == "closer":
            is_at_edge = self._is_at_start or not after.strip()
            return self._setting.has_calls and is_at_edge
        if kind == "header" and self._is_at_start:
            return self._had_markup or bool(after[:1].strip() and not placement.is_named("", after))
        if kind not in ("header", "ending") or placement.is_named(self._before, ""):
            return False
        has_markup = self._had_markup or bool(self.calls) or self._setting.has_calls
        is_last = not after.strip() and (placement.ends_sentence(self._before) or self._is_at_start)
        return self._is_framed or (has_markup and is_last)

    def _open_thought(self, marker: re.Match[str]) -> int | None:
        self._may_be_reasoning = False
        text, start = marker.string, marker.start()
        is_placed = self._is_at_start or (self._is_framed and "<|" in marker[0])
        if not is_placed or (_ALSO_XML.fullmatch(marker[0]) and self._setting.asks_for(marker[0])):
            return self._keep(marker)
        thoughts = (one for one in THOUGHTS if one.opener)
        closer = re.compile(
            next(t for t in thoughts if re.compile(t.opener).match(text, start)).closer
        )
        after = _after(marker)
        if not self._is_final and len(after) < NEARBY and "\n" not in after:
            return None
        if self._only_names_tags(marker, closer):
            return self._keep(marker)
        if self._is_at_start and not self.calls:
            self._clear_answer()
        self._had_markup, self._closer = True, closer
        return marker.end()

    def _only_names_tags(self, opener: re.Match[str], closer: re.Pattern[str]) -> bool:
        """Whether an answer begins with an opening tag because it is about that tag."""
        text, start = opener.string, opener.end()
        if end := closer.search(text, start):
            is_all = self._is_final and not (_after(end).strip() or self._setting.has_calls)
            if _ALSO_XML.fullmatch(opener[0]) and is_all and "<tool" not in text:
                return True
            is_topic = self._setting.is_about(opener[0])
            is_near = end.start() - start < NEARBY and "|" not in opener[0] and end[0][:1] in "<[◁"
            return is_near and placement.only_names_tags(
                text[start : end.start()], _after(end), is_topic
            )
        if not self._is_final:
            return False
        has_call = any(marker["marked"] for marker in MARKER.finditer(text, start))
        return not (self._setting.is_cut or has_call or text.startswith("\n", start))

    def _close_thought(self, marker: re.Match[str]) -> int:
        if marker[0] and self.reasoning and placement.is_quoted(self.reasoning[-1]):
            is_closed_too = _after(marker)[:1] in tuple("\"'`”’」』»")
            if is_closed_too:
                return self._keep(marker)
        self._closer = None
        return marker.end()

    def _close_unopened_thought(self, marker: re.Match[str]) -> int:
        """Take the text so far as reasoning, since some templates open the tag themselves."""
        after = _after(marker)
        following = MARKER.match(f" {after.lstrip()}", 1)
        kind = following and following.lastgroup
        precedes_markup = kind == "header" or (
            kind == "marked" and any(name in after for name in self._tools)
        )
        is_placed = placement.ends_reasoning(
            self._before, after, self._setting.is_about(marker[0])
        ) or (precedes_markup and not placement.is_named(self._before.rstrip("\n"), ""))
        is_leftover = self._is_at_start and not self.calls and not self._had_markup
        if not is_placed or not (self._may_be_reasoning or is_leftover):
            return self._keep(marker)
        if thought := "".join(self._intact):
            self.reasoning.append(thought)
            self._deltas += [Discard("that was reasoning", was_reasoning=True), Reasoning(thought)]
        self._clear_answer()
        self._had_markup, self._may_be_reasoning = True, False
        return marker.end()

    def _unwrap(self, marker: re.Match[str]) -> int:
        """Drop the tags that ERNIE and Hunyuan put around all that follows their reasoning."""
        text, after = marker.string, _after(marker)
        follows_reasoning = self._is_at_start and (self._had_markup or self._setting.has_reasoning)
        is_markup = after.lstrip().startswith("<") and not after.lstrip().startswith("<tool")
        if marker["wrapper_end"] or not follows_reasoning or is_markup:
            return self._keep(marker)
        if self._setting.asks_for(marker[0]):
            return self._keep(marker)
        if not self._is_final:
            return self._drop(marker)
        inside = text[marker.end() :].rstrip()
        if not (inside.endswith(closer := f"</{marker[0][1:]}") or self._setting.is_cut):
            return self._keep(marker)
        self._had_markup = True
        self.read(inside.removesuffix(closer))
        return len(text)

    def _take_block(self, marker: re.Match[str], block: Block) -> int | None:
        text, start = marker.string, marker.start()
        end = max(block.end, marker.end() - 1, start + 1)
        is_alone = self._is_at_start and not self._what_follows(text, end, block)[0].strip()
        if not judging.is_attempt(block, self._setting, self._before, is_alone):
            self._put(text[start:end])
            return end
        after, resume = self._what_follows(text, end, block)
        standing = judging.by_place(block, self._before, after)
        if self._is_final and standing is not Standing.SHOWN:
            standing = min(standing, judging.by_history(block, self._setting, self._is_at_start))
        if standing is Standing.SHOWN:
            self._put(text[start:resume])
        elif not self._is_final:
            self._has_stalled = True
            return None
        else:
            self.calls += block.calls
            self.is_doubtful |= standing is Standing.DOUBTFUL
            self.ends_in_calls = not after.strip()
            self.last_calls = block.calls if self.ends_in_calls and block.is_marked else []
            self._intact.append(text[start:resume])
            self._before = ""
            self._is_framed |= block.has_tokens
        return resume

    def _what_follows(self, text: str, end: int, block: Block) -> tuple[str, int]:
        """The prose after a block, and where reading can go on."""
        after, resume = text[end : end + NEARBY], end
        if block.is_broken or _INVENTED_RESULT.match(text, end):
            thought_end = text.find("\n</think>", end) if self._may_be_reasoning else -1
            resume = len(text) if thought_end < 0 else thought_end
            after = _after_last_closer(text[end:resume]) if block.is_broken else ""
        following = MARKER.match(after.lstrip())
        is_thought = following and following.lastgroup in ("thought", "thought_end")
        return "" if is_thought else after, resume


def _after(marker: re.Match[str]) -> str:
    return marker.string[marker.end() : marker.end() + NEARBY]


def _after_last_closer(rest: str) -> str:
    """What follows an unreadable call, as far as can be told."""
    ends = [closer.end() for closer in re.finditer(f"(?:{CLOSER}|\n```|\\}})(?=\n\n)", rest)]
    return rest[ends[-1] :][:NEARBY] if ends else ""
