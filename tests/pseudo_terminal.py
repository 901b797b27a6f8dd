"""Runs the command line on a screen that a test can read."""

import os
import re
from contextlib import contextmanager

import pexpect
import pyte
import pytest
from command import COMMAND, heed_ctrl_c


class Terminal:
    """A real pseudo-terminal, and an emulator that shows what a person would see."""

    def __init__(self, arguments, columns, variables):
        environment = {
            k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")
        }
        environment |= {"TERM": "xterm-256color", **variables}
        self.child = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], *arguments],
            env=environment,
            dimensions=(200, columns),
            preexec_fn=heed_ctrl_c,
        )
        self.screen, self.raw = pyte.Screen(columns, 200), b""
        self.screen.write_process_input = self.child.send
        self.stream = pyte.ByteStream(self.screen)

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, pattern):
        while not re.search(pattern, self.text):
            try:
                data = self.child.read_nonblocking(65536, 30)
            except pexpect.ExceptionPexpect:
                pytest.fail(f"No {pattern!r} in:\n{self.text}")
            self.raw += data
            self.stream.feed(data)

    def answer(self, pattern, keys):
        self.wait_for(pattern)
        self.child.send(keys)


@contextmanager
def terminal(*arguments, columns=80, **variables):
    opened = Terminal(arguments, columns, variables)
    try:
        yield opened
        opened.child.expect(pexpect.EOF)
    finally:
        opened.child.close()
    assert opened.child.exitstatus == 0


def after(text):
    return rf"(?s){text}.*\n>\Z"
