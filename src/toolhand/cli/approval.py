"""Puts a waiting call before the user."""

import os
import sys
from typing import Any
lazy import termios

lazy from prompt_toolkit import PromptSession
lazy from prompt_toolkit.output import create_output
lazy from rich.console import Console
lazy from rich.panel import Panel
lazy from rich.text import Text

from toolhand import Pending, Tool
from toolhand.cli.display import terminal
from toolhand.cli.settings import built_in
from toolhand.cli.standing import Standing
from toolhand.session.decisions import resolution
from toolhand.session.facts import Decided
from toolhand.support.answers import read_answer
from toolhand.support.text import reveal

_WARNINGS = {
    "outcome unknown": "OUTCOME UNKNOWN: this call started earlier, and may have taken effect.",
    "repeat": "REPEAT: this may do again what an earlier call did.",
    "sending": "SENDING: all that is shown below would leave this machine.",
    "elsewhere": "This tool does not run here, and waits for its result.",
}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def describe(pending: Pending, tool: Tool[..., Any] | None = None) -> tuple[str, str]:
    """A heading, and all of what will run."""
    heading = [_WARNINGS.get(pending.reason), pending.why]
    if pending.is_protected:
        heading.append("This may be a secret or may run code, so it asks every time.")
    elif pending.reason == "approval":
        heading.insert(0, f"This asks first because {_cause(pending.name, tool)}.")
    asker = f", inside {pending.parent}," if pending.parent else ""
    heading.append(f"{pending.name} [{pending.id}]{asker} needs a decision:")
    is_previewed = pending.preview and pending.reason in ("approval", "repeat")
    body = [None if is_previewed else terminal.as_json(pending.arguments), pending.preview]
    if pending.reason == "sending" and not pending.preview:
        body.append(f"To: {', '.join(pending.scope) or f'the service that {pending.name} uses'}")
    return reveal("\n".join(filter(None, heading))), reveal("\n".join(filter(None, body)))


def _cause(name: str, tool: Tool[..., Any] | None) -> str:
    if tool and tool.effect == "write":
        return f"{name} makes a change"
    if tool and name in built_in.GROUPS["files"]:
        return "a hidden file may hold a secret"
    if tool and tool.effect == "read":
        return f"{name} is set to need approval for such a call"
    return f"{name} may change something, and has not been allowed in advance"


def decide(pending: Pending, standing: Standing, tool: Tool[..., Any] | None = None) -> Decided:
    """Ask the user, unless an approval stands. The answer "always" makes one stand."""
    if standing.covers(pending) and pending.id == pending.call_id:
        return Decided(pending.id, True)
    if os.name == "posix":  # keys pressed earlier were no answer to this question
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    heading, body = describe(pending, tool)
    lines = [Text(line, _COLOURS.get(line[:1], ""), overflow="fold") for line in body.split("\n")]
    console = Console(stderr=True)
    console.print(Text(heading, "bold yellow"))
    console.print(Panel(Text("\n", overflow="fold").join(lines), border_style="yellow"))
    if always := " a: always," if standing.can_cover(pending) else "":
        covered = f"on {', '.join(pending.scope)}" if pending.scope else "with any arguments"
        console.print(Text(reveal(f"Always means {pending.name} {covered}, in this chat."), "dim"))
    asking: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    if pending.reason == "elsewhere":
        result = asking.prompt("Its result, or nothing to deny it > ")
        return resolution(pending.id, result) if result else Decided(pending.id, False)
    while True:
        answer = read_answer(asking.prompt(f"Run it? y: yes,{always} n [reason]: no > "))
        if not answer:
            terminal.note("Type y (好) alone to run it as shown, or n (不要) and what to change.")
        elif answer.verdict == "always" and not always:
            terminal.note("This call asks every time. Type y to run it once.")
        else:
            if answer.verdict == "always":
                standing.add(pending)
            return Decided(pending.id, answer.verdict != "no", answer.reason)
