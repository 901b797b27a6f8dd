"""Writes text that cannot control the terminal."""

import json
import os
import re
import sys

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


def as_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=2)
    return reveal(text, lambda character: json.dumps(character)[1:-1])


def brief(text: str, size: int = 160) -> str:
    line = " ".join(text[: size * 3].split())
    return line if len(line) <= size and len(text) <= size * 3 else f"{line[:size]}…"


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def can_animate() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
