"""toolhand ask"""

import os
import stat
import sys
import threading
from typing import Any

from toolhand import Media, UsageError
from toolhand.agent.prompt import make_prompt
from toolhand.cli.conversation import Conversation
from toolhand.cli.display import terminal, words
from toolhand.cli.settings import home
from toolhand.support.charset import decode
lazy from toolhand.cli import remote

MAX_PIPED = 2**24


def ask(
    prompt: tuple[str, ...],
    session: str | None,
    latest: bool,
    files: tuple[str, ...],
    as_json: bool,
    encoding: str | None,
    temporal: str | None,
    queue: str,
    **given: Any,
) -> None:
    piped, typed = read_piped(encoding).strip("\n"), " ".join(prompt)
    if not (piped + typed).strip() and not files:
        raise UsageError('There is nothing to ask. Try: toolhand ask "Which files are here?"')
    media = [Media(file) for file in files]  # before a conversation moves to its own folder
    if temporal:
        text = make_prompt([*media, typed], attached=piped)
        workers = remote.connect(temporal, queue, given | {"latest": latest})
        return remote.turn(workers, session or home.new_name(), text, [], as_json)
    conversation = Conversation(given, home.open_session(session, latest), as_json)
    usage = conversation.turn(make_prompt([*conversation.read_files(media), typed], attached=piped))
    if terminal.can_animate() and not as_json:
        terminal.note(words.usage_line(usage), dim=True)


def read_piped(encoding: str | None) -> str:
    mode = os.fstat(0).st_mode if sys.stdin else 0
    if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
        return ""
    reminder = threading.Timer(3, terminal.note, ["Waiting for the piped input to end…"])
    reminder.start()
    try:
        data = sys.stdin.buffer.read(MAX_PIPED + 1)
    finally:
        reminder.cancel()
    if len(data) > MAX_PIPED:
        raise UsageError(f"The piped input is over {MAX_PIPED >> 20} MB. Ask about it as a file.")
    return decode_piped(data, encoding) if data else ""


def decode_piped(data: bytes, encoding: str | None) -> str:
    return decode(data, "The piped input", encoding, remedy="Name its encoding with --encoding.")
