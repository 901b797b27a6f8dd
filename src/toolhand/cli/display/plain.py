"""Shows a run without colour or animation. The answer alone goes to stdout."""

from toolhand import Discard, Event, Text, ToolFinished, ToolProgress, ToolStarted
from toolhand.cli.display.terminal import brief, note
from toolhand.cli.display.words import call_line, duration


class Plain:
    """A pipe cannot take text back, so text waits until it is known to be the answer."""

    def __init__(self) -> None:
        self._said: list[str] = []

    def show(self, event: Event) -> None:
        if isinstance(event, Text):
            self._said.append(event.text)
        elif isinstance(event, Discard):
            self._said = []
        elif isinstance(event, ToolProgress):
            note(f"… {event.name}: {brief(event.text)}")
        elif isinstance(event, ToolStarted | ToolFinished):
            if commentary := "".join(self._said).strip():
                note(commentary)
            self._said = []
            if isinstance(event, ToolStarted):
                note(f"→ {brief(call_line(event))}")
            else:
                sign = "✗" if event.error else "←"
                note(f"{sign} {event.name}, {duration(event.seconds)}: {brief(event.text)}")

    def aside(self, text: str) -> None:
        note(text)

    def close(self) -> None:
        pass
