"""Makes the README's picture from a real chat: python docs/make_picture.py --model MODEL

It types into toolhand in a pseudo-terminal, approves the edit, and has Chromium draw the screen.
Options that are not its own go to toolhand. It offers only the file tools, in a new folder.
"""

import argparse
import html
import os
import re
import subprocess
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import pexpect
import pyte

COLUMNS, ROWS, LINE_HEIGHT, MARGIN = 88, 200, 20, 14
FILES = {
    "README.md": "# Shop\n\nThe settings are in config/.\n",
    "config/app.ini": "[server]\nhost = localhost\nport = 8080\ntimeout = 30\n",
    "config/mail.ini": "[mail]\nsender = shop@example.com\n",
}
PROMPTS = [
    "Search the files for timeout.",
    'Edit config/app.ini: replace "timeout = 30" with "timeout = 60".',
]
EXPECTED = ["✓ search_files(", "Run it?", "✓ edit_file("]
COLOURS = {"red": "#e06c75", "green": "#98c379", "brown": "#e5c07b", "cyan": "#7fd1dc"}


def record(prompts, options, work):
    """The screen after the prompts are answered. Each question about a call gets a yes."""
    for name, text in FILES.items():
        (path := work / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    variables = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "LINES")}
    variables |= {"TERM": "xterm-256color", "TOOLHAND_HOME": str(work / "home")}
    screen = pyte.Screen(COLUMNS, ROWS)
    stream, left = pyte.ByteStream(screen), list(prompts)
    arguments = ["-m", "toolhand", "--builtin", "files", *options]
    with pexpect.spawn(
        sys.executable, arguments, cwd=work / "shop", env=variables, dimensions=(ROWS, COLUMNS)
    ) as chat:
        chat.ptyproc.delayafterclose = 3  # seconds for an embedded model to leave memory
        screen.write_process_input = chat.send
        answered_row = -1
        while True:
            try:
                stream.feed(chat.read_nonblocking(65536, 600))
            except pexpect.ExceptionPexpect:
                sys.exit(f"{text_of(screen)}\n\nThe chat ended or fell silent.")
            line = screen.display[screen.cursor.y].rstrip()
            if screen.cursor.y <= answered_row or not re.fullmatch(r"(Run it\?.* )?>", line):
                continue
            if line == ">" and not left:
                return screen
            answered_row = screen.cursor.y
            chat.send(f"{left.pop(0) if line == '>' else 'y'}\r")


def text_of(screen):
    return "\n".join(line.rstrip() for line in screen.display).rstrip()


def row_as_html(row):
    spans = []
    for (colour, is_bold), run in groupby(map(row.__getitem__, range(COLUMNS)), style_of):
        # A cell has its own width, so that a Chinese character takes exactly two.
        cells = "".join(f"<i>{html.escape(cell.data)}</i>" for cell in run)
        spans.append(
            f'<span style="color:{colour};font-weight:{700 if is_bold else 400}">{cells}</span>'
        )
    return f"<div>{''.join(spans)}</div>"


def style_of(cell):
    return COLOURS.get(cell.fg, "#dcdfe4"), cell.bold


def draw(screen, output, work):
    rows = screen.cursor.y + 1
    (page := work / "screen.html").write_text(
        f"<!doctype html><meta charset=utf-8><style>body{{margin:{MARGIN}px;background:#1c1f26;"
        f"font:15px/{LINE_HEIGHT}px 'DejaVu Sans Mono',monospace;white-space:pre}}"
        f"div{{height:{LINE_HEIGHT}px}}i{{display:inline-block;width:9px;font-style:normal}}</style>"
        + "".join(row_as_html(screen.buffer[y]) for y in range(rows)),
        "utf-8",
    )
    size = f"{COLUMNS * 9 + 2 * MARGIN},{rows * LINE_HEIGHT + 2 * MARGIN}"
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
    flags += [f"--user-data-dir={work / 'browser'}", f"--window-size={size}"]
    command = ["chromium", *flags, f"--screenshot={output.resolve()}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--prompt", action="append", help="Type this instead. It may be repeated.")
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("chat.png"))
    given, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory(prefix="") as work:
        screen = record(given.prompt or PROMPTS, options, Path(work))
        print(text_of(screen))
        if missing := [words for words in EXPECTED if words not in text_of(screen)]:
            sys.exit(f"The picture is unchanged, since the chat lacks {missing}. Try --prompt.")
        draw(screen, given.output, Path(work))


if __name__ == "__main__":
    main()
