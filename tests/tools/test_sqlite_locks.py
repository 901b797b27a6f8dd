"""Closing a file drops the process's SQLite locks on it, which only another process can see."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from toolhand import Agent, Session, ToolError, UsageError, tool
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Database, Files

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX locks and links")
OTHER_RUN = """
from toolhand import Agent, Session, SessionError, tool
from toolhand.testing import ScriptedModel
Agent(ScriptedModel("Theirs")).run("Hi", session=Session("chats.db", "theirs"))
try:
    Agent(ScriptedModel("Stolen")).run("Hi", session=Session("chats.db", "ours"))
except SessionError as error:
    print(error)
"""
OTHER_WRITER = """
import sqlite3
try:
    sqlite3.connect("shop.db", timeout=0).execute("BEGIN IMMEDIATE")
except sqlite3.OperationalError as error:
    print(error)
"""


def in_another_process(folder, program):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def every_name(folder):
    """The files in a folder, with a hard and a symbolic link to each."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    for number, path in enumerate(list(paths)):
        paths += folder / f"hard{number}.txt", folder / f"soft{number}.txt"
        paths[-2].hardlink_to(path)
        paths[-1].symlink_to(path)
    return [str(path.relative_to(folder)) for path in paths]


def not_refused(folder, names):
    files, accepted = Files(folder), []
    *_, write_file = files
    for name in names:
        for use in (
            files.read_file,
            lambda name: write_file.check(json.dumps({"path": name, "content": "x"})).preview(),
        ):
            try:
                use(name)
                accepted.append(name)
            except ToolError as error:
                accepted += [] if "SQLite" in str(error) else [name]
    return accepted


def test_a_running_session_keeps_its_locks(tmp_path):
    @tool(needs_approval=False)
    def look_around() -> list[object]:
        accepted = not_refused(tmp_path, every_name(tmp_path))
        return [accepted, in_another_process(tmp_path, OTHER_RUN)]

    agent = Agent(ScriptedModel(call("look_around"), "Ours"), [look_around])
    seen = agent.run("Go", session=Session(tmp_path / "chats.db", "ours")).calls[0].text
    assert "in use by another run" in seen and seen.startswith("[[],")
    for name in ("ours", "theirs"):
        assert Session(tmp_path / "chats.db", name).to_messages()[-1]["content"] == name.title()


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_the_programs_own_database_keeps_its_locks(tmp_path, mode):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(f"PRAGMA journal_mode = {mode}; CREATE TABLE t (a)")
        connection.execute("INSERT INTO t VALUES (1)")
        accepted = not_refused(tmp_path, every_name(tmp_path))
        assert "[0]" in Database(tmp_path / "shop.db").query_database("SELECT count(*) FROM t")
        if mode == "WAL":
            with suppress(UsageError):
                Database(tmp_path / "shop.db-shm")
        assert "locked" in in_another_process(tmp_path, OTHER_WRITER)
        assert not accepted


def test_nothing_is_written_where_sqlite_would_look(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop")) as connection:
        connection.execute("CREATE TABLE t (a)")
    for name in ("shop", "shop-wal", "shop-shm", "shop-journal", "shop-locks", "shop-locks/0"):
        with pytest.raises(ToolError, match="SQLite"):
            Files(tmp_path).write_file(name, "x")
    assert os.listdir(tmp_path) == ["shop"]


def test_other_files_are_not_mistaken_for_sqlites(tmp_path):
    names = ["travel", "travel-journal", "door-locks/list", "notes.db"]
    for name in names:
        Files(tmp_path).write_file(name, "text\n" * 200)
    with open(tmp_path / "app.log", "a"), open(tmp_path / "travel"):
        assert not_refused(tmp_path, [*names, "app.log"]) == [
            name for name in [*names, "app.log"] for _ in range(2)
        ]
