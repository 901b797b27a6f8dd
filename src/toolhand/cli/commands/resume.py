"""toolhand resume"""

from typing import Any

from toolhand import UsageError
from toolhand.cli.commands.chat import Chat
from toolhand.cli.conversation import Conversation
from toolhand.cli.display import terminal
from toolhand.cli.display.recap import recap
from toolhand.cli.settings import home
from toolhand.session.decisions import resolution
from toolhand.session.facts import Decided
lazy from toolhand.cli import remote


def resume(
    name: str,
    approve: tuple[str, ...],
    deny: tuple[str, ...],
    resolve: tuple[tuple[str, str], ...],
    reason: str,
    as_json: bool,
    temporal: str | None,
    queue: str,
    **given: Any,
) -> None:
    decisions = [Decided(id, False, reason) for id in deny]
    decisions += [resolution(*one) for one in resolve] + [Decided(id, True) for id in approve]
    if temporal:
        remote.turn(remote.connect(temporal, queue, given), name, None, decisions, as_json)
        return
    session = home.existing_session(name)
    conversation = Conversation(given, session, as_json)
    if session.state.answer and terminal.can_ask() and not (decisions or as_json):
        Chat(conversation).run()
        return
    for question in session.state.questions():
        needed = (question.within or [question.progress.call])[0].name
        if needed not in conversation.agent.setup.tools and question.id not in deny:
            raise UsageError(f"{needed} is waiting. Give the options that provide that tool.")
    if terminal.can_ask() and not (decisions or as_json):
        terminal.note(recap(session.facts), dim=True)
    conversation.turn(None, decisions)
