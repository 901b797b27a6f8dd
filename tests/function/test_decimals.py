"""A number that a float cannot hold reaches a Decimal parameter with all of its digits."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import msgspec
import pydantic
import pytest
from endpoint import Raw, serve

from toolhand import Agent, Tool, tool
from toolhand.agent.edits import completed
from toolhand.testing import ScriptedModel

LONG = "1234567890123456789.10"
EXACT = Decimal(LONG)


@dataclass
class Line:
    price: Decimal


class Row(msgspec.Struct):
    price: Decimal


def taking(hint):
    def pay(amount: hint):
        return amount

    return Tool(pay)


@pytest.mark.parametrize(
    ("hint", "written", "expected"),
    [
        (Decimal, LONG, EXACT), (Decimal | None, LONG, EXACT), (Decimal | int, LONG, EXACT),
        (Annotated[Decimal, pydantic.Field(gt=0, decimal_places=2)], LONG, EXACT),
        (Annotated[Decimal, pydantic.Field(gt=0)] | None, LONG, EXACT),
        (Decimal, "0.1000000000000000000001", Decimal("0.1000000000000000000001")),
        (Decimal, "9" * 30, Decimal("9" * 30)), (Decimal, "1e-400", Decimal("1e-400")),
        (list[Decimal], f"[1.5, {LONG},]", [Decimal("1.5"), EXACT]),
        (list[Decimal], LONG, [EXACT]), (list[Decimal], f'"[{LONG}]"', [EXACT]),
        (tuple[str, Decimal], f'["a", {LONG}]', ("a", EXACT)),
        (dict[str, Decimal], f'{{"a": {LONG}}}', {"a": EXACT}),
        (list[Line] | None, f'[{{"price": {LONG}}}]', [Line(EXACT)]),
        (Row, f'{{"price": {LONG}}}', Row(EXACT)),
        (float, LONG, float(LONG)), (float | str, "1.10", 1.1),
    ],
)  # fmt: skip
def test_every_digit_arrives(hint, written, expected):
    assert taking(hint).check(f'{{"amount": {written}}}').call() == expected


def test_an_edit_keeps_every_digit():
    pay = taking(Decimal)
    assert pay.check(completed(pay, '{"amount": 1}', f'{{"amount": {LONG}}}')).call() == EXACT


def test_the_amount_that_is_approved_and_stored_is_the_one_that_is_paid():
    paid = []

    @tool(effect="write")
    def pay(amount: Decimal, note: str):
        paid.append(amount)

    function = {"name": "pay", "arguments": f'{{"amount": {LONG}, "note": "a"}}'}
    agent = Agent(ScriptedModel({"type": "function", "function": function}, "Done"), [pay])
    session = agent.run("Pay").session
    (pending,) = session.pending
    assert pending.arguments["amount"] == LONG
    session.approve(pending.id, arguments={"note": "b"})
    agent.run(session=session)
    assert list(map(str, paid)) == [LONG]


CALL = {"name": "pay", "arguments": {"amount": "LONG"}}


def chat(**message):
    return {"choices": [{"message": message, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("chat", chat(tool_calls=[{"id": "a", "function": CALL}])),
        ("chat", chat(function_call=CALL)),
        ("chat", chat(content=f'<tool_call>{{"name": "pay", "arguments": {{"amount": {LONG}}}}}</tool_call>')),
        ("chat", chat(content=f"<function=pay><parameter=amount>{LONG}</parameter></function>")),
        ("chat", chat(content=f"[pay(amount={LONG})]")),
        ("responses", {"output": [{"type": "function_call", "call_id": "a", **CALL}]}),
        ("anthropic", {"content": [{"type": "tool_use", "id": "a", "name": "pay", "input": CALL["arguments"]}], "stop_reason": "tool_use"}),
    ],
)  # fmt: skip
def test_arguments_that_come_as_an_object_or_as_text_keep_every_digit(api, reply):
    pay = tool(taking(Decimal), effect="write")
    with serve(Raw(json.dumps(reply).replace('"LONG"', LONG))) as endpoint:
        (pending,) = Agent(endpoint.model(api=api), [pay]).run("Go").pending
    assert pending.arguments == {"amount": LONG}


@pytest.mark.parametrize(("written", "arrives"), [("1.10", "1.1"), ('"1.10"', "1.10")])
def test_only_a_string_is_sure_to_keep_its_trailing_zeros(written, arrives):
    assert str(taking(Decimal).check(f'{{"amount": {written}}}').call()) == arrives
