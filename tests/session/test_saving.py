"""Saving on a thread: a store that is slow, fails or loses its lock, and a caller who leaves."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from toolhand import Agent, Session, SessionError, UsageError, tool
from toolhand.messages import User
from toolhand.session import journal
from toolhand.session.facts import Finished, Started
from toolhand.session.stores.sqlite import SQLiteHold, SQLiteStore
from toolhand.stores import LockLost
from toolhand.support import threads
from toolhand.testing import ScriptedModel, call


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats.db"


@pytest.fixture
def before(monkeypatch):
    """Have a function called before a method of the store, with its arguments."""

    def patch(owner, name, function):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (function(*given), method(*given))[1])

    return patch


def paying(paid, times=1):
    model = ScriptedModel([call("pay", yuan=n) for n in range(times)], "Done")
    pay = tool(lambda yuan: paid.append(yuan) or "paid", name="pay", effect="write")
    return Agent(model, [pay], approve=lambda _: True)


def has(rows, kind):
    return any(f'"type":"{kind}"'.encode() in row.fact for row in rows)


@pytest.mark.parametrize("step", [(SQLiteStore, "hold"), (SQLiteHold, "append"), (SQLiteHold, "release")])  # fmt: skip
def test_the_loop_goes_on_while_the_file_is_locked(path, before, step):
    """Only the loop can unlock the file, so a run that stalled it would fail."""
    Session(path)
    is_locked = threading.Event()

    def lock(*_):
        if not is_locked.is_set():
            other.execute("BEGIN IMMEDIATE")
            is_locked.set()

    async def tick():
        run = asyncio.create_task(paying([]).arun("Go", session=Session(path)))
        await asyncio.to_thread(is_locked.wait)
        for _ in range(5):
            await asyncio.sleep(0.001)
            assert not run.done()
        other.rollback()
        return await run

    before(*step, lock)
    with closing(sqlite3.connect(path, check_same_thread=False)) as other:
        assert asyncio.run(tick()).text == "Done"


def test_in_a_loop_nothing_is_opened_until_it_is_used(path):
    path.write_text("notes " * 100)

    async def use():
        session = Session(path)
        assert repr(session) == "Session('default', not read yet)"
        with pytest.raises(SessionError, match="not a toolhand"):
            await session.apending()

    asyncio.run(use())


def test_a_session_in_memory_uses_no_thread(monkeypatch):
    monkeypatch.setattr(threads, "_started", None)

    async def use():
        session = (await Agent(ScriptedModel("Hi")).arun("Go")).session
        return await session.apending(), len(await session.afacts())

    assert asyncio.run(use()) == ([], 2)


@pytest.mark.parametrize("step", [(SQLiteStore, "hold"), (SQLiteHold, "append"), (SQLiteHold, "release")])  # fmt: skip
def test_cancelling_leaks_no_lock_and_loses_no_fact(path, before, step):
    reached, may_go_on = threading.Event(), threading.Event()
    before(*step, lambda *_: (reached.set(), may_go_on.wait()))

    async def write(session):
        async with session.aheld():
            session.append(User("1"))
            await session.saved()

    async def cancel():
        task = asyncio.create_task(write(session := Session(path)))
        await asyncio.to_thread(reached.wait)
        for _ in range(3):
            task.cancel()
            await asyncio.sleep(0)
        may_go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await task
        return session

    with asyncio.run(cancel()).held():
        assert Session(path).facts == ([] if step[1] == "hold" else [User("1")])


def test_after_a_failed_save_none_succeeds_and_the_state_goes_back(path, before):
    faults = [OSError("redis://app:hunter22@db is down")]

    def fail_once(hold, start, rows):
        if start and faults:
            raise faults.pop()

    async def use():
        session = Session(path)
        async with session.aheld():
            session.append(User("kept"))
            await session.saved()
            for text in ("refused", "after it"):
                session.append(User(text))
                with pytest.raises(SessionError, match=r"app:\*\*\*@db is down"):
                    await session.saved()
        return session

    before(SQLiteHold, "append", fail_once)
    session = asyncio.run(use())
    assert session.state.messages == session.facts == Session(path).facts == [User("kept")]
    assert Agent(ScriptedModel("Hi")).run("Go", session=session).text == "Hi"


@pytest.mark.parametrize("was_stored", [False, True])
@pytest.mark.parametrize("kind", ["started", "finished"])
def test_a_lost_lock_keeps_a_result_and_starts_nothing(path, monkeypatch, kind, was_stored):
    paid, append, losses = [], SQLiteHold.append, [LockLost()]

    def lose_once(hold, start, rows):
        is_lost = losses and has(rows, kind)
        if was_stored or not is_lost:
            append(hold, start, rows)
        if is_lost:
            raise losses.pop()

    monkeypatch.setattr(SQLiteHold, "append", lose_once)
    agent = paying(paid, times=2)
    with pytest.raises(SessionError, match=r"lock .* was lost") as raised:
        agent.run("Go", session=Session(path))
    assert "not stored" not in str(raised.value)
    kinds = [type(fact) for fact in Session(path).facts]
    assert len(paid) == kinds.count(Finished) == (kind == "finished")
    result = agent.run(session=raised.value.session)
    if kind == "started" and was_stored:
        assert (result.pending[0].reason, paid) == ("outcome unknown", [])
    else:
        assert (result.text, paid) == ("Done", [0, 1])


def test_a_result_that_cannot_be_stored_is_in_the_error(path, before, monkeypatch):
    def lose(hold, start, rows):
        if has(rows, "finished"):
            raise LockLost("Still down.")

    before(SQLiteHold, "append", lose)
    monkeypatch.setattr(journal, "RECONNECT_SECONDS", 0)
    with pytest.raises(SessionError, match=r"Still down. pay has already run.*'paid'"):
        paying([]).run("Go", session=Session(path))
    assert isinstance(Session(path).facts[-1], Started)


@pytest.mark.parametrize(
    "location",
    ["mysql://app:hunter22@db/x", "host=db password=hunter22", " postgres://app:hunter22@db/x", b"hunter22"],
)  # fmt: skip
def test_what_is_no_store_is_refused_unshown(location, in_empty_folder, tmp_path):
    with pytest.raises(UsageError, match="postgresql://") as raised:
        Session(location)
    assert "hunter22" not in str(raised.value) and not list(tmp_path.iterdir())
