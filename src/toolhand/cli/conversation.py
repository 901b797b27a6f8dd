"""Takes a session to its answer, asking for decisions where there is someone to ask."""

import shlex
import sys
from contextlib import closing

import click

from toolhand import Agent, Result, Session
from toolhand.cli import terminal
from toolhand.cli.options import Options

PAUSED = 3


def converse(agent: Agent, session: Session, prompt: str | None, options: Options) -> None:
    live = sys.stdout.isatty()
    while True:
        with closing(agent.stream(prompt, session=session)) as events:
            result = terminal.show(events, live)
        if result.status == "done":
            break
        _decide(result, options)
        prompt = None
    if not live:
        click.echo(terminal.inert(result.text))
    if result.cut:
        terminal.note("The answer was cut off by the model's token limit.")


def _decide(result: Result, options: Options) -> None:
    session = result.session
    for pending in result.pending:
        terminal.note(terminal.describe(pending))
        if terminal.can_ask():
            if click.confirm("Run it?", err=True):
                session.approve(pending.id)
            else:
                session.deny(pending.id)
    if session.pending:
        approvals = [f"--approve {shlex.quote(pending.id)}" for pending in session.pending]
        command = ["toolhand resume", shlex.quote(session.name), *options.as_flags(), *approvals]
        terminal.note(
            f"\nPaused. To go on (or --deny in place of --approve):\n  {' '.join(command)}"
        )
        raise click.exceptions.Exit(PAUSED)
