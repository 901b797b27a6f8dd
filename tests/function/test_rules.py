"""What `needs_approval` and `preview` are given, and how their answers are read."""

import asyncio
import functools
import re
import threading
from collections.abc import Iterable
from functools import partial

import pytest

from toolhand import Agent, Tool, ToolError, UsageError, tool
from toolhand.testing import ScriptedModel, call


def pay(account, to: str, amount: int = 500):
    return amount


def checked(arguments='{"to": "bob"}', **options):
    return tool(partial(pay, "ann"), **options).check(arguments)


@pytest.mark.parametrize(
    "rule",
    [
        lambda amount: amount == 500, lambda amount=0: amount == 500, lambda amount, /: amount == 500,
        lambda **all: all == {"account": "ann", "to": "bob", "amount": 500},
        lambda account, to: (account, to) == ("ann", "bob"), lambda to, limit=1: limit == 1,
        partial(lambda amount, to: to == "mine" and amount == 500, to="mine"),
    ],
)  # fmt: skip
def test_a_rule_gets_defaults_and_bound_values(rule):
    model = ScriptedModel(call("pay", to="bob"))
    one = tool(partial(pay, "ann"), needs_approval=rule, preview=rule)
    assert [p.preview for p in Agent(model, [one]).run("Go").pending] == ["true"]


def test_a_rule_on_a_method_may_take_self():
    class Till:
        limit = 9

        @tool(needs_approval=lambda self, n: n > self.limit, preview=lambda **all: all)
        def take(this, n: int = 10): ...

    one = Tool(functools.cache(Till().take)).check("{}")
    assert (one.needs_approval(), one.preview()) == (True, '{"n":10}')


def test_a_rule_cannot_change_the_call():
    def send(to: list[str], copies: list[str] = ["me"]):  # noqa: B006
        return to, copies

    def meddle(to, copies=()):
        to.append("eve")
        copies += ("eve",)
        return False

    one = tool(send, needs_approval=meddle, preview=meddle).check('{"to": ["bob"]}')
    one.needs_approval(), one.preview()
    assert one.call() == (["bob"], ["me"])


def forgetful(**all):
    bool(all)


def half_written(to):
    if to == "eve":
        return False


def searching(to):
    return re.search("eve", to)


async def slow_and_forgetful(to):
    await asyncio.sleep(0)


async def slow_search(to):
    await asyncio.sleep(0)
    return re.search("eve", to)


@pytest.mark.parametrize(
    ("rule", "asks"),
    [
        (forgetful, True), (half_written, True), (lambda: None, True), (searching, False),
        (lambda to: re.search("eve", to), False), (lambda to: re.search("bob", to), True),
        (lambda to: {to} & {"eve"}, False), (lambda to: "too much", True),
    ],
)  # fmt: skip
def test_an_answer_that_is_not_a_bool(rule, asks):
    assert checked(needs_approval=rule).needs_approval() is asks


def test_async_rules_and_previews():
    async def show(amount):
        return {"amount": amount}

    assert asyncio.run(checked(needs_approval=slow_search).needs_approval()) is False
    assert asyncio.run(checked(needs_approval=slow_and_forgetful).needs_approval()) is True
    assert asyncio.run(checked(preview=lambda amount: show(amount)).preview()) == '{"amount":500}'
    assert checked(preview="{to}: {amount}".format).preview() == "bob: 500"
    assert checked(preview=forgetful).preview() is None


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"needs_approval": lambda amuont: True}, "'amuont'.*account, to, amount"),
        ({"needs_approval": "no"}, "True, False or a function"),
        ({"preview": "Pay"}, "must be a function"),
    ],
)
def test_a_mistaken_rule_is_refused_at_once(options, advice):
    with pytest.raises(UsageError, match=advice):
        tool(pay, **options)


@pytest.mark.parametrize(
    "rule", [lambda amount=0: amount > 100, lambda **all: all.get("amount", 0) > 100]
)
def test_a_rule_that_lacks_a_value_asks(rule):
    inner = tool(pay, needs_approval=rule, preview=lambda amount: amount)
    one = Tool(functools.wraps(inner)(lambda to: inner("ann", to, 900))).check('{"to": "bob"}')
    assert (one.needs_approval(), one.preview()) == (True, None)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_decorator_cannot_slip_other_values_past_a_rule(is_async):
    inner = tool(partial(pay, "ann"), needs_approval=lambda amount: amount > 100)

    def doubling(**given):
        return inner(given["to"], given["amount"] * 2)

    async def later(**given):
        return doubling(**given)

    def run(amount):
        wrapper = functools.wraps(inner)(later if is_async else doubling)
        one = Tool(wrapper).check(f'{{"to": "bob", "amount": {amount}}}')
        one.needs_approval()
        return asyncio.run(one.call()) if is_async else one.call()

    with pytest.raises(ToolError, match="changed the arguments"):
        run(60)
    assert (run(10), run(200), inner("bob", 900)) == (20, 400, 900)


def test_a_rule_or_preview_cannot_use_up_an_iterable():
    def prune(keep: Iterable[str], groups: list[Iterable[int]]):
        return [list(keep), *map(list, groups)]

    shown = tool(prune, needs_approval=lambda keep: not list(keep), preview=prune)
    checked = shown.check('{"keep": ["a"], "groups": [[1]]}')
    assert not checked.needs_approval() and checked.preview() == '[["a"],[1]]'
    assert checked.call() == [["a"], [1]]


def test_a_rule_runs_on_the_thread_that_parallel_false_promises():
    def where():
        return threading.get_ident()

    here = tool(where, needs_approval=lambda ours=threading.get_ident(): where() != ours)  # noqa: B008
    result = Agent(ScriptedModel(call("where"), "Done"), [here], parallel=False).run("Go")
    assert (result.status, result.calls[0].text) == ("done", str(where()))
