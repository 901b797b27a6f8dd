"""Where the command line keeps its sessions, typing history and configuration."""

import os
import re
import time
from pathlib import Path

import platformdirs

from toolhand import Session, UsageError
from toolhand.session.stores.sqlite import SQLiteStore

# The sessions of a batch's rows and of the server's clients.
_NOT_TYPED = re.compile(r"(?:batch|served)-[0-9a-f]{12}")


def data_file(name: str) -> Path:
    return Path(
        os.environ.get("TOOLHAND_HOME") or platformdirs.user_data_dir("toolhand", False), name
    )


def config_file() -> Path:
    folder = os.environ.get("TOOLHAND_HOME") or platformdirs.user_config_dir("toolhand", False)
    return Path(folder, "config.toml")


def keys_file() -> Path:
    return config_file().with_name("keys.toml")


def store() -> SQLiteStore:
    return SQLiteStore(data_file("sessions.db"))


def open_session(name: str | None = None, latest: bool = False) -> Session:
    if latest:
        if name:
            raise UsageError("Give --continue or --session, not both.")
        name = next((name for name in store().names() if not _NOT_TYPED.match(name)), None)
        if not name:
            raise UsageError("There is no conversation to continue yet.")
    return Session(store().path, name or new_name())


def new_name() -> str:
    return f"{time.strftime('%m%d-%H%M')}-{os.urandom(4).hex()}"


def existing_session(name: str) -> Session:
    check_exist(name)
    return open_session(name)


def check_exist(*names: str) -> None:
    if missing := set(names).difference(store().names()):
        raise UsageError(
            f"There is no session named {min(missing)!r}. `toolhand sessions` lists them."
        )
