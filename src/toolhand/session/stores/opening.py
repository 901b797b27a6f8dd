"""Finds the store that a path or URL means, and takes hold of a session in it."""

import inspect
import os
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from toolhand.errors import SessionBusy, UsageError, require_extra
from toolhand.session.stores.protocol import Hold, Store
lazy from toolhand.session.stores import postgres, sqlite

type Location = str | os.PathLike[str] | Store

_LOCK_ATTEMPTS = 6  # 20 ms apart, which outlasts another process that only records a decision


def opener(location: Location) -> Callable[[], Store]:
    """A function that gives the store. Only that function may block."""
    if location is None or location == "":
        raise UsageError(
            f"The session's location is {location!r}, perhaps from a variable that is not set. "
            "Give a path or a postgresql:// URL, or leave it out to keep the session in memory."
        )
    if not isinstance(location, str | os.PathLike):
        if not isinstance(location, Store):
            raise UsageError(
                "A session is kept at a path, at a postgresql:// URL, or in a store that has "
                f"read, names and hold. This is a {type(location).__name__}."
            )
        if inspect.iscoroutinefunction(location.read):
            raise UsageError("A store's methods must not be async. They are called on threads.")
        return lambda: location
    text = os.fspath(location)
    if text == ":memory:":  # SQLite's name for no file, which as a path would make one
        raise UsageError(
            'The location ":memory:" is not supported. To keep a session in memory, leave the '
            'location out, as in Session() or Session(name="ann").'
        )
    if scheme := re.match(r"postgres(ql)?(\+\w+)?://", text, re.I):  # SQLAlchemy adds a driver
        return partial(_postgres, f"postgresql://{text[scheme.end() :]}")
    if re.search(r"^\s*[A-Za-z][\w+:]+:/|\bpassword\s*=", text):  # not shown, for its password
        raise UsageError(
            "A session is kept in a file or in PostgreSQL, not at any other URL. "
            "Give a path such as chats.db, or a string that begins postgresql://."
        )
    path = Path(text).expanduser().absolute()
    return lambda: sqlite.SQLiteStore(path)


def _postgres(url: str) -> Store:
    require_extra("postgres", "psycopg", "A session in PostgreSQL")
    return postgres.shared_store(url)


def take_hold(store: Store, name: str) -> Hold:
    """Hold a session, waiting a moment for another holder, or raise SessionBusy."""
    for _ in range(_LOCK_ATTEMPTS - 1):
        try:
            return store.hold(name)
        except SessionBusy:
            time.sleep(0.02)
    return store.hold(name)
