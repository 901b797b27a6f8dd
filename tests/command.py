"""Runs the command line in another process."""

import os
import signal
import subprocess
import sys

COMMAND = [sys.executable, "-m", "toolhand"]


def toolhand(*arguments, piped=b"", **variables):
    done = subprocess.run(
        [*COMMAND, *arguments], env=os.environ | variables, input=piped, capture_output=True
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def at(endpoint):
    return ["--model", "m", "--base-url", endpoint.url]


def ask(endpoint, *arguments, **options):
    return toolhand("ask", "Go", *at(endpoint), *arguments, **options)


def heed_ctrl_c():
    """A job in a shell's background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
