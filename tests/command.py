"""Runs the command line, in another process or in this one."""

import os
import signal
import subprocess
import sys
from unittest import mock

from click.testing import CliRunner

from toolhand.cli import main

COMMAND = [sys.executable, "-m", "toolhand"]


def toolhand(*arguments, piped=b"", **variables):
    done = subprocess.run(
        [*COMMAND, *arguments], env=os.environ | variables, input=piped, capture_output=True
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def in_process(*arguments, piped=""):
    """Much quicker. An error is the result's `exception`."""
    with mock.patch.object(main, "_show_notices"):  # its handler would outlive the test
        return CliRunner().invoke(main.toolhand, main._with_command([*arguments]), piped)


def at(endpoint):
    return ["--model", "m", "--base-url", endpoint.url]


def ask(endpoint, *arguments, **options):
    return toolhand("ask", "Go", *at(endpoint), *arguments, **options)


def heed_ctrl_c():
    """A job in a shell's background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
