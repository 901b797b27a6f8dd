"""A tool's value as it is stored, and as the model is sent it."""

import datetime
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhand import Agent, Session, Tool, tool
from toolhand.function.records import tabulated
from toolhand.function.results import to_text
from toolhand.session.facts import Finished
from toolhand.testing import ScriptedModel, call

ORDERS = [{"order_number": n, "customer_name": f"客户{n}", "is_paid": True} for n in range(30)]
HEADER = '[30 records, as a header and rows:\n"order_number","customer_name","is_paid"\n'


def returning(value):
    return tool(lambda: value, name="look", description="Looks.", effect="read")


def stored(session):
    return [fact for fact in session.facts if isinstance(fact, Finished)]


@pytest.mark.parametrize(
    ("value", "is_json"),
    [
        ([1], True),
        (None, True),
        (1.5, True),
        ("[1]", False),
        (b"[1]", False),
        (float("inf"), False),
        (datetime.date(2027, 1, 1), False),
    ],
)
def test_only_a_value_that_is_no_string_is_marked_as_json(value, is_json):
    session = Session()
    Agent(ScriptedModel(call("look"), "Done"), [returning(value)]).run("Go", session=session)
    assert stored(session)[0].is_json is is_json


def sent(model):
    return model.requests[-1]["messages"][-1]["content"]


def test_only_the_model_gets_the_table(tmp_path):
    model = ScriptedModel(call("look"), "Done", "Again")
    session = Session(tmp_path / "s.db", "a")
    result = Agent(model, [returning({"next": None, "orders": ORDERS})]).run("Go", session=session)
    assert result.calls[0].text == stored(session)[0].text
    assert json.loads(result.calls[0].text)["orders"] == ORDERS
    assert sent(model).startswith(f'{{"next":null,"orders":{HEADER}0,"客户0",true\n1,')
    assert sent(model).endswith('29,"客户29",true\n]}')
    session = Session(tmp_path / "s.db", "a")
    Agent(model).run("More", session=session)
    assert model.requests[2]["messages"][:-2] == model.requests[1]["messages"]


@pytest.mark.parametrize(
    "value",
    [
        to_text(ORDERS),
        ORDERS[:9],
        [*ORDERS, None],
        [*ORDERS, {"order_number": float("nan")}],
        [{"id": n, "text": "word " * 50} for n in range(30)],
        [{f"field_number_{n % 3}": n} for n in range(99)],
        [{f"field_{n}": n for n in range(31)}] * 30,
        [{1: "a", "1": "b", **order} for order in ORDERS],
        {1: ORDERS, "1": ORDERS},
        [{}] * 300,
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_gain_little_or_lose_something_is_sent_as_it_is(value):
    model = ScriptedModel(call("look"), "Done")
    Agent(model, [returning(value)]).run("Go")
    assert sent(model) == to_text(value)


def read_table(text):
    """The records, read as a model is told to read them."""
    heading, header, *rows, end = text.split("\n")
    assert heading.startswith(f"[{len(rows)} records") and end == "]"
    for row in rows:
        record = {}
        for field in json.loads(f"[{header}]"):
            if row and not row.startswith(","):
                record[field], length = json.JSONDecoder().raw_decode(row)
                row = row[length:]
            row = row.removeprefix(",")
        assert not row
        yield record


TEXTS = st.text('5,"\\\n\r[]{}汉 ', max_size=4) | st.just("null")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(TEXTS, st.lists(st.dictionaries(st.sampled_from("abc"), VALUES), min_size=1, max_size=4))
def test_a_table_gives_back_exactly_its_records(stem, odd):
    records = [*odd, *[dict.fromkeys("abc", 0)] * 30]
    records = [{f"{stem}{key * 20}": value for key, value in one.items()} for one in records]
    read = list(read_table(tabulated(to_text(records))))
    assert json.dumps(read, sort_keys=True) == json.dumps(records, sort_keys=True)


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_the_pages_of_a_cut_table_join_up(is_elsewhere):
    records, pages = ORDERS * 200, []

    def read_on(request):
        page, _, notice = request["messages"][-1]["content"].partition("\n[Cut at")
        pages.append(page)
        if more := re.search(r'id="(.+)" and offset=(\d+)', notice):
            return call("read_result", id=more[1], offset=int(more[2]))
        return "Done"

    look = Tool.from_schema({"name": "look"}) if is_elsewhere else returning(records)
    agent, session = Agent(ScriptedModel(call("look"), *[read_on] * 9), [look]), Session()
    for pending in agent.run("Go", session=session).pending:
        session.resolve(pending.id, records)
        agent.run(session=session)
    assert len(pages) > 2
    assert list(read_table("".join(pages))) == json.loads(stored(session)[0].text) == records


def test_a_result_that_fits_as_a_table_is_not_cut():
    model = ScriptedModel(call("look"), "Done")
    assert len(Agent(model, [returning(ORDERS * 40)]).run("Go").calls[0].text) > 32_000
    assert list(read_table(sent(model))) == ORDERS * 40


def test_an_imported_result_is_sent_as_it_is():
    first, second, session = ScriptedModel(call("look"), "Done"), ScriptedModel("Ok"), Session()
    Agent(first, [returning(ORDERS)]).run("Go", session=session)
    Agent(second).run("More", session=Session.from_messages(session.to_messages()))
    assert to_text(ORDERS) in [message["content"] for message in second.requests[0]["messages"]]
