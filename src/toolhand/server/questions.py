"""Puts a paused call to a chat user, and knows their answer when it comes.

Invariants:
- An answer decides only the question that directly precedes it, and that we put to this client.
- It decides one call, once. Any other message ends the question.
"""

import re
from collections.abc import MutableMapping
from typing import NamedTuple

from cachetools import TTLCache

from toolhand.messages import Reply, User
from toolhand.server.recall import Bookmark, History
from toolhand.session.facts import Fact
from toolhand.session.state import Pending
from toolhand.support.answers import Answer, read_answer
from toolhand.support.lenient import dumps
from toolhand.support.text import reveal
from toolhand.wire.prompted import fenced

LIFETIME = 3600  # seconds
_MAX_OPEN = 10_000
_HOW_TO_ANSWER = "Reply y to run it, or n to refuse it. A reason may follow the n."
_LAST_WORDS = re.compile(r"/v1/sessions/([\w-]+)/decisions\.\Z")


class Question(NamedTuple):
    session: str
    id: str
    start: int  # how many of the session's facts the client's history gave
    text: str


class Questions:
    def __init__(self) -> None:
        self._open: MutableMapping[object, Question] = TTLCache(_MAX_OPEN, LIFETIME)

    def put(self, where: Bookmark, question: Question) -> None:
        self._open[_key(where, question.text)] = question

    def answered(self, history: History) -> tuple[Question, Answer] | None:
        """The question that a history's last message decides, if any."""
        key = _key(*history.last_reply) if history.last_reply else None
        if not (question := self._open.get(key)):
            return None
        answers: list[Answer] = []  # a user who got an error types the answer again
        for fact in reversed(history.facts):
            if not (answer := _answer_in(fact)):
                if (
                    answers
                    and isinstance(fact, Reply)
                    and fact.text.strip().endswith(question.text)
                ):
                    return question, answers[0]  # kept, so that a retry gets the same outcome
                break
            answers.append(answer)
        del self._open[key]
        return None


def _answer_in(fact: Fact) -> Answer | None:
    match fact:
        case User(role="user", attached=0, parts=None, text=text):
            answer = read_answer(text)
            return answer if answer and answer.verdict != "always" else None
    return None


def session_in(fact: Fact) -> str | None:
    """The session that a reply names, if the reply is a question."""
    found = isinstance(fact, Reply) and _LAST_WORDS.search(fact.text[-200:].rstrip())
    return found[1] if found else None


def _key(where: Bookmark, text: str) -> object:
    """By the last line, which names the session. A client may put reasoning before the rest."""
    return where.key(text.strip().rpartition("\n")[2])


def worded(session: str, waiting: list[Pending], writes: list[str]) -> str:
    """The question. It lists the turn's writes, so that even a forgotten chat holds them."""
    first, others = waiting[0], len(waiting) - 1
    call = f"{first.id} {first.name} ({first.reason}): {dumps(first.arguments)} {first.why}".strip()
    field = '"result": …' if first.reason == "elsewhere" else '"approve": true'
    parts = [
        "Paused. This call waits for your decision:",
        *(fenced(reveal(text)) for text in (call, first.preview) if text),
        f"These have already run:\n\n{fenced(reveal('\n'.join(writes)))}" if writes else "",
        f"After it, you will be asked about {others} more." if others else "",
        "" if first.reason == "elsewhere" else _HOW_TO_ANSWER,
        f'A program can POST {{"id": "…", {field}}} to /v1/sessions/{session}/decisions.',
    ]
    return "\n\n".join(filter(None, parts))
