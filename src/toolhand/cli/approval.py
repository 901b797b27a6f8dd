"""Puts a waiting call before the user."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from toolhand import Pending, Session
from toolhand.cli.display import terminal
from toolhand.support.text import reveal

if TYPE_CHECKING:
    from toolhand.cli.remote import Decisions

_WARNINGS = {
    "outcome unknown": "OUTCOME UNKNOWN: this call started earlier, and may have taken effect.",
    "repeat": "REPEAT: this may do again what an earlier call did.",
}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def describe(pending: Pending) -> tuple[str, str]:
    """A heading, and all of what will run."""
    heading = [_WARNINGS.get(pending.reason), f"{pending.name} [{pending.id}] needs a decision:"]
    is_previewed = pending.preview and pending.reason != "outcome unknown"
    body = [None if is_previewed else terminal.as_json(pending.arguments), pending.preview]
    return reveal("\n".join(filter(None, heading))), reveal("\n".join(filter(None, body)))


def decide(pending: Pending, session: Session | Decisions, allowed: set[str]) -> None:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output
    from rich.console import Console
    from rich.panel import Panel
    from rich.text import Text

    with suppress(ImportError):  # keys pressed earlier were no answer to this question
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    heading, body = describe(pending)
    lines = [Text(line, _COLOURS.get(line[:1], ""), overflow="fold") for line in body.split("\n")]
    console = Console(stderr=True)
    console.print(Text(heading, "bold yellow"))
    console.print(Panel(Text("\n", overflow="fold").join(lines), border_style="yellow"))
    always = " a: always in this chat," if pending.reason == "approval" else ""
    asking: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    while True:
        typed = asking.prompt(f"Run it? y: yes,{always} n [reason]: no > ")
        word, _, reason = typed.replace("，", " ").replace(",", " ", 1).strip().partition(" ")
        if word.lower() in ("n", "no", "不", "否"):
            return session.deny(pending.id, reason.strip())
        is_always = always and word.lower() in ("a", "always")
        if not reason and (is_always or word.lower() in ("y", "yes", "是")):  # not "yes, but…"
            allowed.update([pending.name] if is_always else [])
            return session.approve(pending.id)
