"""Writes text that cannot control the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
lazy import termios

import click

from toolhand.support.text import reveal

# Control characters, and the marks that reorder or hide text.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)


def inert(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    click.echo(inert(text))


def note(text: str, dim: bool = False) -> None:
    is_dim = dim and can_animate() and not os.environ.get("NO_COLOR")
    click.echo(click.style(inert(text), dim=True) if is_dim else inert(text), err=True)


def as_json(value: object, indent: int | None = 2) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return reveal(text, lambda character: json.dumps(character)[1:-1])


def brief(text: str, size: int = 160) -> str:
    line = " ".join(text[: size * 3].split())
    return line if len(line) <= size and len(text) <= size * 3 else f"{line[:size]}…"


@contextmanager
def no_echo() -> Iterator[None]:
    """Keep ^C and keys typed ahead off the screen, where they would move what is being redrawn."""
    with ExitStack() as restoring:
        with suppress(OSError):  # there is no terminal, or it is not ours
            # A job in the background would be stopped for changing the terminal.
            if os.name == "posix" and os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp():
                restoring.callback(_set_modes, modes := termios.tcgetattr(sys.stdout))
                _set_modes([*modes[:3], modes[3] & ~termios.ECHO, *modes[4:]])
        yield


def _set_modes(modes: list[Any]) -> None:
    with suppress(termios.error):  # the terminal has been closed
        termios.tcsetattr(sys.stdout, termios.TCSANOW, modes)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def can_animate() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
