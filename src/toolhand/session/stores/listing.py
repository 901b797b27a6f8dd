"""Sums up the sessions in a file, without reading more of them than it must."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Literal, NamedTuple

from toolhand.messages import Reply
from toolhand.session.facts import UNREADABLE, Compacted, Fact, decode
from toolhand.session.state import State

Status = Literal["done", "paused", "stopped", "damaged"]

_HEAD = 1000  # bytes of a fact that are read to see what it is
_PROMPT = re.compile(r'\{"type": ?"user", ?"text": ?"((?:[^"\\]|\\u[0-9a-f]{4}|\\[^u])*)')


class Listed(NamedTuple):
    name: str
    time: float  # of its last fact
    status: Status
    prompt: str  # how its first prompt begins


def latest_first(connection: sqlite3.Connection) -> list[tuple[str, float]]:
    """Each session's name, with the time of its last fact."""
    return connection.execute(
        "SELECT session, time FROM (SELECT session, max(number) AS number FROM facts GROUP BY 1) "
        "JOIN facts USING (session, number) ORDER BY time DESC"
    ).fetchall()


def list_sessions(connection: sqlite3.Connection) -> list[Listed]:
    listed = []
    connection.execute("BEGIN")  # so that no session is deleted halfway through
    for name, time in latest_first(connection):
        try:
            status, prompt = _status(connection, name), _first_prompt(connection, name)
        except UNREADABLE:
            status, prompt = "damaged", ""
        listed.append(Listed(name, time, status, prompt))
    connection.rollback()
    return listed


def said(connection: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """The text of each prompt and reply, with its session. A damaged fact is passed over."""
    query = (
        "SELECT session, CAST(json_extract(fact, '$.text') AS BLOB) FROM facts "
        "WHERE CASE WHEN json_valid(fact) THEN json_extract(fact, '$.type') IN ('user', 'reply') "
        "AND json_extract(fact, '$.automatic') IS NULL END ORDER BY session, number"
    )
    for name, text in connection.execute(query):
        if text:
            yield name, text.decode(errors="replace")


def _first_prompt(connection: sqlite3.Connection, name: str) -> str:
    for fact in _facts(connection, name, "ASC"):
        if isinstance(fact, str):
            return fact
    return ""


def _status(connection: sqlite3.Connection, name: str) -> Status:
    """How a session stands, by its latest reply and what follows that."""
    tail: list[Fact] = []
    for fact in _facts(connection, name, "DESC"):
        if isinstance(fact, str):
            break
        tail.append(fact)
        if isinstance(fact, Reply):
            state = State()
            for later in reversed(tail):
                if not isinstance(later, Compacted):  # which needs the earlier messages
                    state.apply(later)
            if any(state.questions()):
                return "paused"
            return "done" if state.answer else "stopped"
    return "stopped"


def _facts(
    connection: sqlite3.Connection, name: str, order: Literal["ASC", "DESC"]
) -> Iterator[Fact | str]:
    """A session's facts. A prompt can have megabytes, so it is given as its first words."""
    query = f"SELECT rowid FROM facts WHERE session = ? ORDER BY number {order}"
    with closing(connection.execute(query, [name])) as rows:
        for (row,) in rows:
            with connection.blobopen("facts", "fact", row, readonly=True) as stored:
                head = stored.read(_HEAD)
                if prompt := _PROMPT.match(head.decode(errors="ignore")):
                    found = json.loads(f'"{prompt[1]}"')
                else:
                    found = decode(head + stored.read())
            yield found
