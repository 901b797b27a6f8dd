"""Shows a run on a terminal: Markdown as it streams, dimmed reasoning, and calls with spinners."""

import re

from rich import _wrap
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment
from rich.spinner import Spinner
from rich.text import Text as Styled

from toolhand import Discard, Event, Reasoning, Text, ToolFinished, ToolProgress, ToolStarted
from toolhand.cli.display.markdown import PARSER, Blocks
from toolhand.cli.display.terminal import brief, inert
from toolhand.cli.display.words import call_line, duration

_TAIL_LINES = 12
# rich breaks lines only at spaces. Chinese may break after any character and its punctuation.
_HAN = "\u3040-\u30ff\u3400-\u9fff"
_wrap.re_word = re.compile(rf"\s*(?:[{_HAN}][，。、；：！？）》”]*|[^\s{_HAN}]+)\s*")


class _Prose:
    """Markdown, or dimmed plain text. With `last`, only that many lines at its end."""

    def __init__(self, text: str, dim: bool, last: int = 0) -> None:
        self._text, self._dim, self._last = inert(text).strip("\n"), dim, last

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        drawn: RenderableType = Styled(self._text, "dim italic")
        if not self._dim:
            drawn = Markdown("", "ansi_dark", hyperlinks=False)
            drawn.parsed = PARSER.parse(self._text)
            for token in (t for block in drawn.parsed for t in block.children or ()):
                token.content = inert(token.content)  # an entity can spell a control character
                token.type = "hardbreak" if token.type == "softbreak" else token.type
        lines = console.render_lines(drawn, options, pad=False)
        for edge in (0, -1):
            while lines and not "".join(segment.text for segment in lines[edge]).strip():
                del lines[edge]
        for line in lines[-self._last :]:
            yield from (*line, Segment.line())


class Screen:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._blocks, self._dim = Blocks(), False
        self._running: dict[str, Spinner] = {}
        self._waiting = Spinner("dots", style="dim")
        self._has_shown = self._follows_call = False
        self._live = Live(
            console=self._console, get_renderable=self._draw, transient=True, refresh_per_second=10
        )
        self._live.start()

    def _draw(self) -> RenderableType:
        if running := list(self._running.values()):
            return Group(*running[:_TAIL_LINES])
        tail = self._blocks.tail(_TAIL_LINES)
        # What scrolls off the top could not be erased.
        room = max(1, min(2 * _TAIL_LINES, self._console.height - 3))
        return _Prose(tail, self._dim, room) if tail.strip() else self._waiting

    def show(self, event: Event) -> None:
        with self._live._lock:  # a refresh in the middle of a print would leave lines behind
            self._show(event)

    def _show(self, event: Event) -> None:
        if isinstance(event, Text | Reasoning):
            if self._dim != isinstance(event, Reasoning):
                self._print(self._blocks.finish())
                self._dim = not self._dim
            for block in self._blocks.add(event.text):
                self._print(block)
        elif isinstance(event, Discard):
            self._blocks.finish()
            if self._has_shown:
                self._console.print(f"(Ignore the text above: {event.reason}.)", style="yellow")
            self._has_shown = False
        elif isinstance(event, ToolStarted):
            self._print(self._blocks.finish())
            self._running[event.id] = Spinner("dots", _line(call_line(event), "cyan"))
        elif isinstance(event, ToolProgress):
            self._running[event.id] = Spinner("dots", _line(f"{event.name}: {event.text}", "cyan"))
        elif isinstance(event, ToolFinished):
            self._print(self._blocks.finish())
            self._running.pop(event.id, None)
            self._show_call(event)
            self._has_shown, self._follows_call = False, True

    def _show_call(self, call: ToolFinished) -> None:
        sign = ("✗ ", "red") if call.error else ("✓ ", "green")
        time = f"  {duration(call.seconds)}" if call.seconds else ""
        self._console.print(Styled.assemble(sign, _line(call_line(call), "cyan"), (time, "dim")))
        result = Styled.assemble("  ", _line(call.text, "red" if call.error else "dim"))
        self._console.print(
            result, no_wrap=not call.error, overflow="fold" if call.error else "ellipsis"
        )

    def _print(self, block: str) -> None:
        if block.strip():
            if self._follows_call:
                self._console.line()
            self._console.print(_Prose(block, self._dim), "", sep="")
            self._follows_call = False
            self._has_shown = True

    def aside(self, text: str) -> None:
        self._print(self._blocks.finish())
        self._console.print(inert(text), style="dim")

    def close(self) -> None:
        self._running.clear()
        self._print(self._blocks.finish())
        self._live.stop()


def _line(text: str, style: str) -> Styled:
    return Styled(inert(brief(text)), style)
