"""Shows a run. The answer alone goes to stdout, and nothing shown can control the terminal."""

import re
import sys
from collections.abc import Iterable

import click

from toolhand import Discard, Event, Pending, Result, Text, ToolFinished, ToolStarted
from toolhand.lenient import dumps

# Control characters, and the marks that reorder text.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WARNINGS = {
    "outcome unknown": "OUTCOME UNKNOWN: this call started earlier, and may have taken effect.",
    "repeat": "REPEAT: this may do again what an earlier call did.",
}


def inert(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def note(text: str) -> None:
    click.echo(inert(text), err=True)


def show(events: Iterable[Event], live: bool) -> Result:
    """With `live`, text appears as it comes. A pipe cannot take text back, so it waits."""
    said: list[str] = []
    for event in events:
        if isinstance(event, Text):
            said.append(event.text)
            if live:
                click.echo(inert(event.text.replace("\r", "")), nl=False)
            continue
        if said and isinstance(event, Discard | ToolStarted | ToolFinished | Result):
            if live:
                click.echo()
            if live and isinstance(event, Discard):
                note(f"(Ignore the text above: {event.reason}.)")
            elif not live and isinstance(event, ToolStarted | ToolFinished):
                note("".join(said).strip())
            if not isinstance(event, Result):
                said = []
        if isinstance(event, ToolStarted):
            note(f"→ {event.name}({_brief(dumps(event.arguments)[1:-1])})")
        elif isinstance(event, ToolFinished):
            note(f"{'✗' if event.error else '←'} {event.name}: {_brief(event.text)}")
        elif isinstance(event, Result):
            if live and event.text and not said:
                click.echo(inert(event.text))
            return event
    raise AssertionError("a stream ends with its result")


def describe(pending: Pending) -> str:
    """All of what will run."""
    detail = pending.preview if pending.reason == "approval" else None
    lines = [
        _WARNINGS.get(pending.reason),
        f"{pending.name} [{pending.id}] needs a decision:",
        None if detail else dumps(pending.arguments),
        pending.preview,
    ]
    return "\n".join(filter(None, lines))


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _brief(text: str) -> str:
    line = " ".join(text[:400].split())
    return line if len(line) <= 160 else f"{line[:160]}…"
