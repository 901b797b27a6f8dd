"""The command line. Exit status: 0 done, 1 failed, 2 bad usage, 3 paused for a decision."""

import io
import sys
import warnings

import click

from toolhand import ToolhandError, UsageError
from toolhand.cli.ask import ask
from toolhand.cli.resume import resume
from toolhand.cli.terminal import note


@click.group(commands=[ask, resume], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="toolhand")
def toolhand() -> None:
    """Give a language model hands."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a GBK console has no emoji
            stream.reconfigure(errors="replace")
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    try:
        toolhand(prog_name="toolhand")
    except ToolhandError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
