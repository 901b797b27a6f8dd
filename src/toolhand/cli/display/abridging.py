"""Keeps a script's thousands of calls from flooding the terminal. `show` still lists them all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from toolhand import Event, ToolFinished, ToolProgress, ToolStarted
from toolhand.messages.names import RUN_SCRIPT

_SHOWN = 10  # calls of one script, and as many failures beyond those


def abridged(events: Iterable[Event]) -> Iterator[Event]:
    shown: set[str] = set()
    calls = failures = 0
    for event in events:
        if not isinstance(event, ToolStarted | ToolProgress | ToolFinished):
            yield event
        elif event.parent == RUN_SCRIPT:
            if len(shown) < _SHOWN:
                shown.add(event.id)
            has_failed = isinstance(event, ToolFinished) and event.error is not None
            calls, failures = calls + isinstance(event, ToolFinished), failures + has_failed
            if event.id in shown or (has_failed and failures <= _SHOWN):
                yield event
        elif event.name == RUN_SCRIPT and isinstance(event, ToolFinished):
            yield (
                replace(event, text=f"({calls:,} calls) {event.text}") if calls > _SHOWN else event
            )
            shown, calls, failures = set(), 0, 0
        else:
            yield event
