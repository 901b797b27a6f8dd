"""Puts a waiting call before the user."""

import os
import sys
from collections.abc import Iterator, Mapping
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
from toolhand.messages.names import RUN_SCRIPT
from toolhand.session.decisions import resolution
from toolhand.session.facts import Decided
from toolhand.support.answers import Answer, is_each, read_answer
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


def decide_all(
    waiting: list[Pending], standing: Standing, tools: Mapping[str, Tool[..., Any]]
) -> Iterator[Decided]:
    """Ask about each call. A script's ordinary calls to one tool make one question."""
    together = [one for one in waiting if _may_join(one, waiting[0]) and not standing.covers(one)]
    answer = _ask_about_all(together) if len(together) > 1 else None
    answered = {one.id for one in together} if answer else set()
    for pending in waiting:
        if answer and pending.id in answered:
            yield Decided(pending.id, answer.verdict == "yes", answer.reason)
        else:
            yield decide(pending, standing, tools.get(pending.name))


def _may_join(pending: Pending, first: Pending) -> bool:
    is_ordinary = pending.reason == "approval" and not (pending.is_protected or pending.why)
    return is_ordinary and (pending.parent, pending.name) == (RUN_SCRIPT, first.name)


def _ask_about_all(calls: list[Pending]) -> Answer | None:
    """Show every call in full. None means that the user wants to decide one by one."""
    shown = (one.preview or terminal.as_json(one.arguments, indent=None) for one in calls)
    body = "\n".join(f"{number}. {text}" for number, text in enumerate(shown, 1))
    asking = _show(
        reveal(f"A script wants to call {calls[0].name} {len(calls)} times:"), reveal(body)
    )
    while True:
        typed = asking.prompt(f"Run all {len(calls)}? y: yes, e: ask about each, n [reason]: no > ")
        if is_each(typed):
            return None
        if (answer := read_answer(typed)) and answer.verdict != "always":
            return answer
        terminal.note(
            "Type y (好) alone to run them all, e (逐个), or n (不要) and what to change."
        )


def decide(pending: Pending, standing: Standing, tool: Tool[..., Any] | None = None) -> Decided:
    """Ask the user, unless an approval stands. The answer "always" makes one stand."""
    if standing.covers(pending) and pending.id == pending.call_id:
        return Decided(pending.id, True)
    asking = _show(*describe(pending, tool))
    if pending.reason == "elsewhere":
        result = asking.prompt("Its result, or nothing to deny it > ")
        return resolution(pending.id, result) if result else Decided(pending.id, False)
    if always := " a: always," if standing.can_cover(pending) else "":
        covered = f"on {', '.join(pending.scope)}" if pending.scope else "with any arguments"
        meaning = reveal(f"Always means {pending.name} {covered}, in this chat.")
        Console(stderr=True).print(Text(meaning, "dim"))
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


def _show(heading: str, body: str) -> PromptSession[str]:
    """Draw a question, and give what reads its answer."""
    if os.name == "posix":  # keys pressed earlier were no answer to this question
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    lines = [Text(line, _COLOURS.get(line[:1], ""), overflow="fold") for line in body.split("\n")]
    console = Console(stderr=True)
    console.print(Text(heading, "bold yellow"))
    console.print(Panel(Text("\n", overflow="fold").join(lines), border_style="yellow"))
    return PromptSession(output=create_output(sys.stderr))
