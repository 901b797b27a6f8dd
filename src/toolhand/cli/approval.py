"""Puts a waiting call before the user."""

import os
import sys
lazy import termios

lazy from prompt_toolkit import PromptSession
lazy from prompt_toolkit.output import create_output
lazy from rich.console import Console
lazy from rich.panel import Panel
lazy from rich.text import Text

from toolhand import Pending
from toolhand.cli.display import terminal
from toolhand.cli.standing import Standing
from toolhand.session.facts import Decided
from toolhand.support.text import reveal

_WARNINGS = {
    "outcome unknown": "OUTCOME UNKNOWN: this call started earlier, and may have taken effect.",
    "repeat": "REPEAT: this may do again what an earlier call did.",
    "sending": "SENDING: all that is shown below would leave this machine.",
}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def describe(pending: Pending) -> tuple[str, str]:
    """A heading, and all of what will run."""
    heading = [_WARNINGS.get(pending.reason), pending.why]
    if pending.is_protected:
        heading.append("This may be a secret or may run code, so it asks every time.")
    heading.append(f"{pending.name} [{pending.id}] needs a decision:")
    is_previewed = pending.preview and pending.reason in ("approval", "repeat")
    body = [None if is_previewed else terminal.as_json(pending.arguments), pending.preview]
    if pending.reason == "sending" and not pending.preview:
        body.append(f"To: {', '.join(pending.scope) or f'the service that {pending.name} uses'}")
    return reveal("\n".join(filter(None, heading))), reveal("\n".join(filter(None, body)))


def decide(pending: Pending, standing: Standing) -> Decided:
    """Ask the user, unless an approval stands. The answer "always" makes one stand."""
    if standing.covers(pending) and pending.id == pending.call_id:
        return Decided(pending.id, True)
    if os.name == "posix":  # keys pressed earlier were no answer to this question
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    heading, body = describe(pending)
    lines = [Text(line, _COLOURS.get(line[:1], ""), overflow="fold") for line in body.split("\n")]
    console = Console(stderr=True)
    console.print(Text(heading, "bold yellow"))
    console.print(Panel(Text("\n", overflow="fold").join(lines), border_style="yellow"))
    if always := " a: always," if standing.can_cover(pending) else "":
        covered = f"on {', '.join(pending.scope)}" if pending.scope else "with any arguments"
        console.print(Text(reveal(f"Always means {pending.name} {covered}, in this chat."), "dim"))
    asking: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    while True:
        typed = asking.prompt(f"Run it? y: yes,{always} n [reason]: no > ")
        word, _, reason = typed.replace("，", " ").replace(",", " ", 1).strip().partition(" ")
        if word.lower() in ("n", "no", "不", "否"):
            return Decided(pending.id, False, reason.strip())
        is_always = always and word.lower() in ("a", "always")
        if not reason and (is_always or word.lower() in ("y", "yes", "是")):  # not "yes, but…"
            if is_always:
                standing.add(pending)
            return Decided(pending.id, True)
