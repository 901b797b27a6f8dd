"""What holds for SQLite, PostgreSQL and the store in docs/sessions.md alike."""

import asyncio
import re
from pathlib import Path

import pytest
from many_users import serve_users

from toolhand import Agent, Session, SessionBusy, SessionError, UsageError, tool
from toolhand.messages import User
from toolhand.session.facts import Started
from toolhand.session.stores.opening import opener
from toolhand.stores import Row
from toolhand.testing import ScriptedModel, call

PAGE = Path(__file__).parents[2] / "docs/sessions.md"


@pytest.fixture(params=["sqlite", "example", pytest.param("postgres", marks=pytest.mark.live)])
def store(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    if request.param == "sqlite":
        return tmp_path / "chats.db"
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    exec(next(block for block in blocks if "class DictStore" in block), names := {})
    return names["DictStore"]()


class Shop:
    """An agent that pays once, either itself or through a child agent."""

    def __init__(self, has_child=False):
        self.paid = []
        model = ScriptedModel(*[self.reply] * 20)
        self.agent = Agent(model, [tool(self.pay, effect="write")])
        if has_child:
            self.agent = Agent(model, [self.agent.as_tool(name="clerk", description="Pays.")])

    def pay(self, yuan: int):
        self.paid.append(yuan)

    def reply(self, request):
        if request["messages"][-1]["role"] == "tool":
            return "Done"
        is_parent = request["tools"][0]["function"]["name"] == "clerk"
        return call("clerk", task="Pay") if is_parent else call("pay", yuan=5)

    def run(self, session, prompt=None):
        return self.agent.run(prompt, session=session)


def say(store, name, text="Hi"):
    return Agent(ScriptedModel(text)).run(text, session=Session(store, name)).session


def test_a_pause_is_decided_and_resumed_through_other_objects(store):
    shop = Shop()
    paused = shop.run(Session(store, "a"), "Go")
    Session(store, "a").approve(paused.pending[0].id)
    assert paused.session.pending == []
    assert shop.run(Session(store, "a")).text == shop.run(paused.session).text == "Done"
    assert (shop.paid, Session(store, "b").facts) == ([5], [])


@pytest.mark.parametrize("text", ["a\0b", "销售 😀\u2028\uffff", "'; --\\x00 %s \\u0000"])
def test_any_text_survives_as_a_name_and_in_a_fact(store, text):
    say(store, text, text)
    assert Session(store, text).facts[0].text == text
    assert (Session.names(store), Session(store, text[:1]).facts) == ([text], [])


def test_one_holder_at_a_time(store):
    with Session(store, "a").held():
        for attempt in (lambda: say(store, "a"), lambda: Session.delete(store, "a")):
            with pytest.raises(SessionBusy):
                attempt()
        say(store, "b")
    assert len(say(store, "a").facts) == 2


def test_listing_and_deleting(store):
    assert Session.names(store) == []
    stale, _, _ = say(store, "a"), say(store, "b"), say(store, "a")
    assert Session.names(store) == ["a", "b"]
    Session.delete(store, "a")
    Session.delete(store, "never there")
    assert Session.names(store) == ["b"]
    say(store, "a")
    with pytest.raises(SessionError, match="deleted"):
        stale.approve("any")


def test_a_damaged_session_says_so_every_time_and_can_be_deleted(store):
    session = say(store, "a")
    hold = opener(store)().hold("a")
    hold.append(2, [Row(1.0, b'{"type": "started", "id": "no such call"}')])
    hold.release()
    for _ in range(2):
        with pytest.raises(SessionError, match="its fact 2"):
            session.approve("any")
    Session.delete(store, "a")
    assert Session.names(store) == []


@pytest.mark.parametrize("has_child", [False, True])
@pytest.mark.parametrize("approval", ["none", "plain", "edited", "edited and checked"])
def test_a_fork_and_its_original_each_need_their_own_approval(store, has_child, approval):
    shop, original = Shop(has_child), Session(store, "a")
    (asked,) = shop.run(original, "Go").pending
    if approval != "none":
        original.approve(asked.id, None if approval == "plain" else {"yuan": 7})
    if approval == "edited and checked":
        events = shop.agent.stream(session=original)
        next(event for event in events if getattr(event, "name", "") == "pay")
        events.close()  # just before it starts
    fork, other = original.fork("b"), original.fork("c")
    (again,) = Session(store, "b").pending
    assert again.arguments == {"yuan": 7 if approval == "edited and checked" else 5}
    fork.approve(asked.id)  # as a request that is sent to the wrong copy
    assert (shop.run(fork).status, shop.paid) == ("paused", [])
    for wrong in (original, other):
        with pytest.raises(UsageError, match="No call has the id"):
            wrong.approve(again.id)
    fork.approve(again.id)
    assert (shop.run(fork).text, shop.paid) == ("Done", [again.arguments["yuan"]])
    assert shop.run(other).status == "paused"
    assert shop.run(original).status == ("paused" if approval == "none" else "done")


def test_a_write_in_doubt_stays_in_doubt_in_a_fork(store):
    shop, original = Shop(), Session(store, "a")
    (asked,) = shop.run(original, "Go").pending
    original.approve(asked.id)
    original.append(Started(asked.id))  # as a crash leaves it
    (early,) = shop.run(original.fork("early")).pending
    (own,) = shop.run(original).pending
    original.approve(own.id)
    (late,) = shop.run(original.fork("late")).pending
    assert {early.reason, late.reason} == {"outcome unknown"}
    assert (len({early.id, own.id, late.id}), shop.paid) == (3, [])


def test_a_fork_keeps_a_denial_and_overwrites_nothing(store):
    shop, original = Shop(), Session()
    original.deny(shop.run(original, "Go").pending[0].id)
    assert (shop.run(original.fork("b", store)).text, shop.paid) == ("Done", [])
    with pytest.raises(UsageError, match="already exists"):
        original.fork("b", store)


def test_the_async_twins(store):
    shop = Shop()

    async def use():
        session = await Session.afrom_messages([{"role": "user", "content": "Go"}], store, "a")
        await shop.agent.arun(session=session)
        denied, resolved = await session.afork("denied"), await session.afork("resolved")
        await denied.adeny((await denied.apending())[0].id, "too much")
        await resolved.aresolve((await resolved.apending())[0].id, "paid by hand")
        for name, told in [("denied", "too much"), ("resolved", "paid by hand")]:
            await shop.agent.arun(session=Session(store, name))
            assert told in (await Session(store, name).ato_messages())[2]["content"]
        assert len((await Session(store, "denied").ausage()).requests) == 2
        await Session.adelete(store, "denied")
        assert await Session.anames(store) == ["resolved", "a"]

    asyncio.run(use())
    assert shop.paid == []


def test_facts_are_queued_until_they_are_saved(store):
    async def use():
        session = Session(store, "a")
        async with session.aheld():
            session.append(User("1"))
            assert await Session(store, "a").afacts() == []
            await asyncio.gather(session.saved(), session.saved())
            assert await Session(store, "a").afacts() == [User("1")]
            session.append(User("2"))
        assert await Session(store, "a").afacts() == [User("1"), User("2")]

    asyncio.run(use())


@pytest.mark.parametrize("count", [10, pytest.param(200, marks=pytest.mark.live)])
def test_users_at_once_never_see_each_others_data(store, count):
    asyncio.run(serve_users(store, [f"user{number}" for number in range(count)]))
    assert len(Session.names(store)) == count
