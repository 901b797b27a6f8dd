"""The commands that look at stored sessions: sessions and show."""

import textwrap
import time
from pathlib import Path

from toolhand import UsageError
from toolhand.cli.display.terminal import brief, note, say
from toolhand.cli.display.timeline import steps_of
from toolhand.cli.display.words import duration, usage_line
from toolhand.cli.search import find
from toolhand.cli.settings import home
from toolhand.session.journal import Journal
from toolhand.session.session import Session
lazy from toolhand.cli.display.export import as_markdown
lazy from toolhand.cli.display.page import page

_SIGNS = {"request": "●", "call": "✓", "failed": "✗", "note": "·"}


def sessions(delete: tuple[str, ...], search: str | None) -> None:
    if delete and search is not None:
        raise UsageError("Give --delete or --search, not both.")
    home.store().remove_unused_locks()
    if delete:
        home.check_exist(*delete)
        for name in delete:
            Session.delete(home.store(), name)
            note(f"Deleted {name}.")
        return
    listed = home.store().sessions()
    found = {} if search is None else find(search, home.store().said())
    for name, when, status, prompt in listed:
        if search is None or name in found:
            day = time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
            say(f"{name:16}  {day}  {status:7}  {brief(prompt, 32)}")
        if name in found:
            say(f"    {found[name]}")
    if not listed:
        note("There are no sessions yet.")
    elif search and not found:
        note("No conversation holds all of those words.")


def show(name: str, html: str | None, markdown: str | None) -> None:
    total = usage_line(home.existing_session(name).usage)
    steps = steps_of(Journal(home.store(), name).read_new())
    if html:
        _write(html, page(name, total, steps))
    if markdown:
        _write(markdown, as_markdown(name, total, steps))
    if html or markdown:
        return
    say(f"{name} · {total}")
    for step in steps:
        if step.kind == "question":
            say(f"\n> {step.title}")
            continue
        facts = filter(None, [step.title, step.seconds and duration(step.seconds), step.detail])
        say(f"{step.start:6.1f} s {_SIGNS[step.kind]} {' · '.join(map(str, facts))}")
        for label, text in step.parts.items():
            say(textwrap.indent(f"{label}: {text if label == 'answer' else brief(text)}", " " * 11))


def _write(file: str, text: str) -> None:
    if file == "-":
        say(text.removesuffix("\n"))
        return
    try:
        Path(file).write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(f"{file} cannot be written: {error.strerror}.") from None
    note(f"Wrote {file}.")
