"""Where the command line keeps its sessions, typing history and configuration."""

import os
import time
from pathlib import Path

import platformdirs

from toolhand import Session, UsageError
from toolhand.session.store import Store


def data_file(name: str) -> Path:
    return Path(
        os.environ.get("TOOLHAND_HOME") or platformdirs.user_data_dir("toolhand", False), name
    )


def config_file() -> Path:
    folder = os.environ.get("TOOLHAND_HOME") or platformdirs.user_config_dir("toolhand", False)
    return Path(folder, "config.toml")


def store(name: str = "") -> Store:
    return Store(data_file("sessions.db"), name)


def open_session(name: str | None = None, latest: bool = False) -> Session:
    if latest:
        if name:
            raise UsageError("Give --continue or --session, not both.")
        name = next((listed[0] for listed in store().sessions()), None)
        if not name:
            raise UsageError("There is no conversation to continue yet.")
    return Session(store().path, name or new_name())


def new_name() -> str:
    return f"{time.strftime('%m%d-%H%M')}-{os.urandom(4).hex()}"


def existing_session(name: str) -> Session:
    if not (session := open_session(name)).facts:
        raise UsageError(f"There is no session named {name!r}. `toolhand sessions` lists them.")
    return session
