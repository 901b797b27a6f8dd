"""toolhand resume"""

from typing import Any

import click

from toolhand import UsageError
from toolhand.cli.conversation import converse
from toolhand.cli.options import Options, agent_options, open_session


@click.command()
@click.argument("name")
@agent_options
@click.option("--approve", multiple=True, metavar="ID", help="Let this waiting call run.")
@click.option("--deny", multiple=True, metavar="ID", help="Refuse this waiting call.")
@click.option("--reason", default="", help="What the model is told about a denial.")
def resume(
    name: str, approve: tuple[str, ...], deny: tuple[str, ...], reason: str, **given: Any
) -> None:
    """Go on with a paused or interrupted session. Give the options that it began with."""
    options, session = Options(**given), open_session(name)
    if not session.facts:
        raise UsageError(f"There is no session named {name!r}.")
    agent = options.agent()
    for pending in session.pending:
        if pending.name not in agent.tools and pending.id not in deny:
            raise UsageError(f"{pending.name} is waiting. Give the options that provide that tool.")
    for id in deny:
        session.deny(id, reason)
    for id in approve:
        session.approve(id)
    converse(agent, session, None, options)
