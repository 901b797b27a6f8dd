import os
import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from endpoint import history_fault

from toolhand import Agent, Session, SessionError, UsageError, tool
from toolhand.session.stores.sqlite import SQLiteStore
from toolhand.testing import ScriptedModel, call


def add(a: int, b: int):
    return a + b


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats.db"


def test_a_pause_outlives_its_session_object(path):
    paid = []
    pay = tool(lambda amount: paid.append(amount), name="pay", effect="write")
    first = Session(path, "销售")
    Agent(ScriptedModel(call("pay", amount=5)), [pay]).run("Go", session=first)
    other = Session(path, "销售")
    other.approve(other.pending[0].id)
    assert first.pending == []
    assert Agent(ScriptedModel("Paid"), [pay]).run(session=first).text == "Paid"
    assert Agent(ScriptedModel(), [pay]).run(session=other).text == "Paid"
    assert (paid, Session(path, "else").facts) == ([5], [])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_only_the_owner_can_read_it(path):
    with Session(path).held():
        modes = {file.name: file.stat().st_mode & 0o077 for file in path.parent.iterdir()}
    assert "chats.db-wal" in modes and not any(modes.values())


@pytest.mark.parametrize("kind", ["newer", "foreign", "text"])
def test_other_files_are_refused_untouched(path, kind):
    if kind == "newer":
        Session(path)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(
            "PRAGMA user_version = 99" if kind == "newer" else "CREATE TABLE facts (a)"
        )
    if kind == "text":
        path.write_text("notes " * 100)
    before = path.read_bytes(), path.stat().st_mode
    with pytest.raises(SessionError, match="newer" if kind == "newer" else "not a toolhand"):
        Session(path)
    assert (path.read_bytes(), path.stat().st_mode) == before
    assert os.listdir(path.parent) == ["chats.db"]


def test_a_live_holder_blocks_and_a_dead_one_does_not(path):
    program = "import sys, toolhand\nwith toolhand.Session(sys.argv[1], 'a').held(): print(flush=True); input()"
    agent = Agent(ScriptedModel("Other", "Mine"))
    with subprocess.Popen([sys.executable, "-c", program, path], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(SessionError, match="in use"):
            agent.run("Go", session=Session(path, "a"))
        assert agent.run("Go", session=Session(path, "b")).text == "Other"
        holder.kill()
    assert agent.run("Go", session=Session(path, "a")).text == "Mine"


def test_many_sessions_share_a_new_file(path):
    def converse(number):
        model = ScriptedModel(call("add", a=number, b=1), "Done")
        Agent(model, [add]).run("Go", session=Session(path, str(number)))

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(converse, range(48)))
    assert [Session(path, str(n)).to_messages()[2]["content"] for n in range(48)] == [
        str(n + 1) for n in range(48)
    ]


FULL_DISK = """
import resource, signal, sys
from toolhand import Agent, Session, SessionError, tool
from toolhand.testing import ScriptedModel, call
session = Session(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
model = ScriptedModel(*(call("act", n=n) for n in range(99)))
try:
    Agent(model, [tool(lambda n: print("ran"), name="act")], max_turns=99).run("Go", session=session)
except SessionError as error:
    print(len(session.facts), error, file=sys.stderr)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs file size limits")
@pytest.mark.parametrize("room", [70_000, 78_000, 86_000])
def test_a_full_disk_loses_nothing_and_runs_nothing_unrecorded(path, room):
    done = subprocess.run(
        [sys.executable, "-c", FULL_DISK, path, str(room)], capture_output=True, text=True
    )
    kinds = [type(fact).__name__ for fact in Session(path).facts]
    assert done.stderr.startswith(f"{len(kinds)} Cannot write")
    assert done.stdout.count("ran") == kinds.count("Started") > 0
    assert ("act has already run" in done.stderr) == (kinds[-1] == "Started")


def test_messages_round_trip_and_go_on_with_another_model(path):
    made = {
        "id": "c1",
        "type": "function",
        "function": {"name": "add", "arguments": '{"a": 1, "b": 2}'},
    }
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "1+2?"},
        {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c1", "content": "3"},
        {"role": "assistant", "content": "3"},
    ]
    Session.from_messages(messages, path, "a")
    assert Session(path, "a").to_messages() == messages
    with pytest.raises(UsageError, match="already exists"):
        Session.from_messages(messages, path, "a")
    model = ScriptedModel("Fine")
    result = Agent(model, [add]).run(session=Session.from_messages(messages[:3]))
    sent = model.requests[0]["messages"]
    assert (result.calls, history_fault(sent), sent[0]["content"]) == ([], None, "Be brief.")
    with pytest.raises(UsageError, match=r"messages\[0\].*answers no call"):
        Session.from_messages(messages[3:])


def test_a_version_1_file_opens_whole(path):
    shutil.copy(Path(__file__).with_name("version-1.db"), path)
    session = Session(path, "销售")
    kinds = {type(fact).__name__ for fact in session.facts}
    assert kinds == {
        "Instructed",
        "User",
        "Reply",
        "Started",
        "Finished",
        "Compacted",
        "Asked",
        "Decided",
    }
    (pending,) = session.pending
    assert (pending.name, pending.arguments, pending.preview) == ("pay", {"yuan": 2}, "付 2 元")
    assert (len(session.facts), session.usage.input_tokens) == (31, 650)
    session.approve(pending.id)
    model = ScriptedModel("好了")
    result = Agent(model, [tool(lambda yuan: yuan, name="pay", effect="write")]).run(
        session=session
    )
    assert (result.text, result.calls[0].text, history_fault(model.requests[0]["messages"])) == (
        "好了",
        "2",
        None,
    )


def test_a_deleted_session_is_not_appended_to(path):
    stale = Agent(ScriptedModel("Hi")).run("Go", session=Session(path, "a")).session
    Session.delete(path, "a")
    with pytest.raises(SessionError, match="deleted"):
        Agent(ScriptedModel("Hi")).run("Go", session=stale)
    assert Session(path, "a").facts == []


def test_a_file_keeps_version_1_until_it_holds_a_newer_fact(path):
    from toolhand.session.facts import Configured

    def version():
        with closing(sqlite3.connect(path)) as connection:
            return connection.execute("PRAGMA user_version").fetchone()[0]

    session = Agent(ScriptedModel("Hi")).run("Go", session=Session(path)).session
    assert version() == 1
    with session.held():
        session.append(Configured("{}"))
    assert (version(), len(Session(path).facts)) == (2, 3)


def test_no_lock_file_is_left_behind(path):
    locks = path.with_name("chats.db-locks")
    Agent(ScriptedModel("Hi")).run("Go", session=Session(path, "ended"))
    assert os.listdir(locks) == []
    (locks / ("0" * 32)).touch()  # as a killed process leaves it
    with Session(path, "held").held():
        SQLiteStore(path).remove_unused_locks()
        assert len(os.listdir(locks)) == 1
        with pytest.raises(SessionError, match="in use"), Session(path, "held").held():
            pass


CONTENDER = """
import os, sys, time
from toolhand import Session, SessionError
session, turns = Session(sys.argv[1]), 0
while turns < 60:
    try:
        with session.held():
            os.mkdir(sys.argv[2])
            time.sleep(0.001)
            os.rmdir(sys.argv[2])
        turns += 1
    except SessionError as error:
        assert "in use" in str(error)
"""


def test_removing_lock_files_never_lets_two_hold_a_session(path):
    command = [sys.executable, "-c", CONTENDER, path, path.with_name("inside")]
    contenders = [subprocess.Popen(command) for _ in range(3)]
    assert [contender.wait() for contender in contenders] == [0] * 3


def test_a_listing_knows_what_waits_and_reads_little_of_a_prompt(path):
    pay = tool(lambda yuan: None, name="pay", effect="write")
    model = ScriptedModel([call("pay", yuan=1), call("pay", yuan=2)])
    session = Agent(model, [pay]).run('问"\x01' * 10**6, session=Session(path)).session
    session.approve(session.pending[0].id)
    Agent(model, [pay]).run(session=session)
    tracemalloc.start()
    try:
        (listed,) = SQLiteStore(path).sessions()
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
    assert (listed.status, listed.prompt[:6]) == ("paused", '问"\x01' * 2)


@pytest.mark.parametrize("unset", [None, ""])
def test_an_unset_location_is_an_error_and_not_a_session_in_memory(unset):
    for opening in (
        lambda: Session(unset, "ann"),
        lambda: Session.from_messages([], unset, "ann"),
        lambda: Session().fork("ann", unset),
        lambda: Session.names(unset),
    ):
        with pytest.raises(UsageError, match="variable that is not set"):
            opening()
    assert Session(name="ann").fork("bob").status == "new"


def test_sqlites_name_for_memory_is_refused_and_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="leave the location out"):
        Session(":memory:", "ann")
    assert not list(tmp_path.glob("*memory*"))
