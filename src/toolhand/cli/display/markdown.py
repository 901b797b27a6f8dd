"""Markdown that arrives in pieces. Finished blocks are handed on, so none is drawn twice."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis

_CJK = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef\U00020000-\U0003ffff]")


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Read asterisks as CommonMark does, but need no space beside them in Chinese.

    Its rule leaves `**注意：**这是` unclosed. The plugin that mends it needs an older markdown-it.
    """
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start], state.src[state.pos : state.pos + 1]
    if state.src[start] == "*" and _CJK.search(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = bool(after.strip()), bool(before.strip())
    return True


# Tags stay text, images are never fetched, and a single line break is kept.
PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True})
PARSER.enable(["table", "strikethrough"]).disable("image")
PARSER.inline.ruler.at("emphasis", _emphasis)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})([^`]*)")


def without_marks(text: str) -> str:
    """The words of some Markdown, a block to a line."""
    return "\n".join(
        "".join("\n" if t.type.endswith("break") else t.content for t in block.children or [block])
        for block in PARSER.parse(text)
        if block.content
    )


class Blocks:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial: list[str] = []
        self._fence = ""

    def add(self, text: str) -> list[str]:
        finished = []
        *ended, rest = text.split("\n")
        for piece in ended:
            line, self._partial = "".join([*self._partial, piece]), []
            # An indented line after a blank one still belongs to its list.
            follows_gap = self._lines and not self._lines[-1].strip()
            if follows_gap and not self._fence and line[:1].strip():
                finished.append("\n".join(self._lines))
                self._lines = []
            self._lines.append(line)
            if fence := _FENCE.fullmatch(line):
                closes = self._fence and fence[1].startswith(self._fence) and not fence[2].strip()
                self._fence = "" if closes else self._fence or fence[1]
        self._partial.append(rest)
        return finished

    def tail(self, lines: int) -> str:
        """The end of the unfinished block, at a cost that does not grow with it."""
        opening = [self._fence] if self._fence and len(self._lines) > lines else []
        partial = "".join(self._partial[-1000:])
        return "\n".join([*opening, *(line[-2000:] for line in [*self._lines[-lines:], partial])])

    def finish(self) -> str:
        rest = "\n".join([*self._lines, "".join(self._partial)])
        self._lines, self._partial, self._fence = [], [], ""
        return rest
