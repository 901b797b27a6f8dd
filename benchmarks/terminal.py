"""Times the command line's start, and drawing long answers: python benchmarks/terminal.py"""

import io
import os
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

from toolhand import Text
from toolhand.cli.display.screen import Screen

ANSWERS = {
    "paragraphs": ["The ", "**sales** ", "华东", "rose ", "again. "] * 8 + ["\n\n"],
    "one code block": ["total ", "= ", "sum", "(rows)", "\n"],
    "one list": ["- ", "item ", "华东", "\n"],
    "one line": ["word ", "华东"],
}


def help_seconds():
    began = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("toolhand"), "--help"], capture_output=True, check=True
    )
    return time.perf_counter() - began


def draw_seconds(name, tokens):
    """CPU, with a frame forced every 100 tokens."""
    began, pieces = time.process_time(), ANSWERS[name]
    with redirect_stdout(io.StringIO()):
        screen = Screen()
        screen.show(Text("```python\n" * ("code" in name)))
        for number in range(tokens):
            screen.show(Text(pieces[number % len(pieces)]))
            if number % 100 == 0:
                screen._live.refresh()
        screen.close()
    return time.process_time() - began


os.environ["FORCE_COLOR"] = "1"
print(f"--help: {median(help_seconds() for _ in range(21)) * 1000:.0f} ms")
for name in ANSWERS:
    print(name, *(f"{n:,} tokens {draw_seconds(name, n):.2f} s;" for n in (2000, 20_000, 200_000)))
