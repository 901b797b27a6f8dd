"""toolhand chat"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

lazy from prompt_toolkit import PromptSession
lazy from prompt_toolkit.completion import WordCompleter
lazy from prompt_toolkit.history import FileHistory
lazy from prompt_toolkit.key_binding import KeyBindings
lazy from prompt_toolkit.output import create_output

from toolhand import Media, ToolhandError
from toolhand.agent.prompt import Prompt
from toolhand.cli.commands.ask import decode_piped
from toolhand.cli.conversation import Conversation
from toolhand.cli.display import terminal, words
from toolhand.cli.display.recap import recap
from toolhand.cli.settings import home
from toolhand.cli.undo import undo

COMMANDS = {
    "/help": "This list",
    "/tools": "What the model can use",
    "/model": "Show the model; /model NAME changes it",
    "/usage": "Tokens and cost of this chat",
    "/messages": "Exactly what the model is sent",
    "/undo": "Take back the last write to a file",
    "/new": "Begin a new chat",
}
_IMAGE_DATA = re.compile(r'(url": ?"data:[\w/.+-]+;base64,)[^"]+')
_KEYS = "Alt-Enter adds a line, Ctrl-C stops a turn, and Ctrl-D or exit leaves."


def chat(
    session: str | None, latest: bool, files: tuple[str, ...], encoding: str | None, **given: Any
) -> None:
    media = [Media(file) for file in files]  # before the conversation moves to its own folder
    Chat(Conversation(given, home.open_session(session, latest)), media).run(encoding)


class Chat:
    def __init__(self, conversation: Conversation, files: Iterable[Media] = ()) -> None:
        self.conversation, self.is_typed = conversation, terminal.can_ask()
        self._attached = conversation.read_files(files)  # for the first prompt

    def run(self, encoding: str | None = None) -> None:
        conversation = self.conversation
        if self.is_typed:
            name = conversation.session.name
            terminal.note(f"{conversation.agent.model.name} · session {name} · /help")
            if earlier := recap(conversation.session.facts):
                terminal.note(earlier, dim=True)
            if conversation.session.state.open:
                self._take(None)
        lines = _typed() if self.is_typed else _piped(encoding)
        for line in filter(None, map(str.strip, lines)):
            if line.lower() in ("exit", "quit", "/exit", "/quit"):
                return
            self._take(line)

    def _take(self, line: str | None) -> None:
        try:
            if command := re.fullmatch(r"(/[a-z]+)(?: +(\S+))?", line or ""):
                terminal.say(self._run_command(command[1], command[2]))
            else:
                terminal.note(
                    words.usage_line(self.conversation.turn(self._prompt(line))), dim=True
                )
        except (KeyboardInterrupt, EOFError, ToolhandError) as error:
            if not self.is_typed:
                raise
            terminal.note(f"Error: {error}" if isinstance(error, ToolhandError) else "(stopped)")

    def _prompt(self, line: str | None) -> Prompt:
        if line is None:
            return None
        attached, self._attached = self._attached, []
        return [*attached, line]

    def _run_command(self, command: str, argument: str | None) -> str:
        conversation = self.conversation
        agent, session = conversation.agent, conversation.session
        match command:
            case "/tools":
                return "\n".join(
                    f"{name}{' (asks first)' if tool.needs_approval is True else ''}: "
                    + terminal.brief(tool.description)
                    for name, tool in agent.tools.items()
                )
            case "/model" if argument:
                if conversation.switch_model(argument):
                    return f"Now using {conversation.agent.model.name}"
                return f"The next turn will try {argument}. No list of models confirms that name."
            case "/model":
                return agent.model.name
            case "/usage":
                return f"{len(session.usage.requests)} requests · {words.usage_line(session.usage)}"
            case "/messages":
                return _IMAGE_DATA.sub(r"\1…", terminal.as_json(agent.next_request(session)))
            case "/undo":
                return undo(conversation.options.files, session)
            case "/new":
                conversation.options.files.history.clear()
                conversation.session = home.open_session()
                conversation.options.standing.forget_always()
                return f"Session {conversation.session.name}"
        unknown = [] if command == "/help" else [f"There is no command {command}."]
        return "\n".join([*unknown, *(f"{k:10} {v}" for k, v in COMMANDS.items()), _KEYS])


def _typed() -> Iterator[str]:
    (history := home.data_file("history")).touch(0o600)
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    editor: PromptSession[str] = PromptSession(
        "\n> ",
        history=FileHistory(history),
        key_bindings=keys,
        completer=WordCompleter(list(COMMANDS), sentence=True),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        output=create_output(sys.stderr),
    )
    while True:
        try:
            yield editor.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _piped(encoding: str | None) -> Iterator[str]:
    """Each turn is taken as soon as its line has come, so another program can hold a dialogue."""
    pending = b""
    while chunk := os.read(0, 2**24):
        pending += chunk
        if pending.rstrip(b"\0").endswith(b"\n"):
            yield from decode_piped(pending, encoding).split("\n")
            pending = b""
    yield from decode_piped(pending, encoding).split("\n")
