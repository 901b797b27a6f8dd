"""toolhand ask"""

import os
import time
from typing import Any

import click

from toolhand.cli.conversation import converse
from toolhand.cli.options import Options, agent_options, open_session


@click.command()
@click.argument("prompt", nargs=-1, required=True)
@agent_options
@click.option("--session", metavar="NAME", help="Add to this conversation, or begin it.")
def ask(prompt: tuple[str, ...], session: str | None, **given: Any) -> None:
    """Answer PROMPT, using tools where they help."""
    options = Options(**given)
    agent = options.agent()
    name = session or f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    converse(agent, open_session(name), " ".join(prompt), options)
