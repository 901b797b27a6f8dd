import asyncio
import enum
import os
from dataclasses import dataclass
from datetime import date
from typing import TypedDict

import pytest

from toolhand import Agent, Context, Session, Tool, ToolError, UsageError, tool
from toolhand.agent.scripts import checking, sandbox
from toolhand.cli.display.timeline import steps_of
from toolhand.testing import ScriptedModel, call


def echo(request):
    return request["messages"][-1]["content"]


class Kind(enum.Enum):
    BOOK = "book"


class Line(TypedDict):
    kind: Kind
    price: float | None


@dataclass
class Order:
    id: int
    day: date
    lines: list[Line]


@tool(effect="read")
def order(id: int) -> Order:
    if id < 0:
        raise ToolError("No such order.")
    return Order(id, date(2027, 1, 2), [{"kind": Kind.BOOK, "price": id / 2}])


@pytest.fixture
def paid():
    return []


@pytest.fixture
def shop(paid):
    @tool(effect="write")
    def refund(id: int, amount: float = 1):
        paid.append((id, amount))
        return {"refunded": amount}

    def shop(*codes, tools=(), **options):
        model = ScriptedModel(*(call("run_script", code=code) for code in codes), echo)
        return Agent(model, [order, refund, *tools], scripts=True, **options)

    return shop


def test_the_model_is_told_what_tools_return_and_sees_only_what_is_printed(shop):
    agent = shop(
        "print(sum(order(id=n)['lines'][0]['price'] for n in range(5)), order(7)['day'])\norder(9)"
    )
    result = agent.run("Go")
    assert result.text == "5.0 2027-01-02" and "lines" not in str(
        agent.model.requests[1]["messages"][-1]
    )
    described = agent.model.requests[0]["tools"][-1]["function"]["description"]
    assert described.endswith(
        "order -> {id: int, day: str, lines: [{kind: 'book', price: float|None}]}"
    )
    assert [(one.parent, one.name) for one in result.calls] == [("run_script", "order")] * 7 + [
        ("", "run_script")
    ]
    titles = [step.title for step in steps_of([(0, fact) for fact in result.session.facts])]
    assert titles.count("run_script › order") == 7 and len(result.usage.requests) == 2


def test_values_arrive_as_they_were_returned(shop):
    values = [
        "",
        "5",
        5,
        None,
        True,
        10**30,
        0.1,
        float("inf"),
        "[1]",
        "中\n",
        [{"a": 1}] * 40,
        "x" * 50_000,
    ]
    give = tool(lambda at: values[at], name="give")
    code = f"for at in range({len(values)}): print(repr(give(at))[-30:], len(str(give(at))))"
    assert shop(code, tools=[give]).run("Go").text.split("\n") == [
        f"{repr(v)[-30:]} {len(str(v))}" for v in values
    ]


def test_arithmetic_is_exact_and_arguments_are_mended(shop, paid):
    code = "from decimal import Decimal\nrefund(id=1, amount=Decimal('0.1') + Decimal('0.2'))\nprint(3**50)"
    assert shop(code, approve=lambda _: True).run("Go").text == str(3**50) and paid == [(1, 0.3)]


def test_many_writes_make_one_pause_and_go_on_from_the_file_alone(shop, paid, tmp_path):
    code = """
import datetime, random
ids = random.sample(range(1000), 30)
order(id=datetime.datetime.now().microsecond)
results = together(refund, [{"id": id} for id in ids], return_exceptions=True)
print(len(results), results[0], results[1], isinstance(results[1], PermissionError))
"""
    pending = shop(code).run("Go", session=Session(tmp_path / "s.db")).pending
    assert len(pending) == 30 and not paid
    session = Session(tmp_path / "s.db")
    session.approve(pending[0].id, {"amount": 5})
    session.deny(pending[1].id, "Not that one.")
    for one in pending[2:]:
        session.approve(one.id)
    notice, denial, printed = shop().run(session=Session(tmp_path / "s.db")).text.split("\n")
    assert [id for id, _ in paid] == [one.arguments["id"] for one in (pending[0], *pending[2:])]
    assert "changed the arguments of refund" in notice and "Not that one." in denial
    assert printed.startswith("30 {'refunded': 5.0} refund: Not run.") and printed.endswith(
        "Not that one. True"
    )


def test_reads_that_are_made_together_run_at_once(shop):
    barrier = asyncio.Barrier(8)

    async def meet(n: int):
        await asyncio.wait_for(barrier.wait(), 20)
        return n

    code = "print(together(meet, [{'n': n} for n in range(40)]) == list(range(40)), together(meet, []))"
    assert shop(code, tools=[meet]).run("Go").text == "True []"


def test_a_denial_and_a_failure_can_be_caught(shop):
    code = """
for attempt in (lambda: refund(id=1), lambda: together(order, [{"id": 1}, {"id": -1}]), lambda: order(id=[])):
    try:
        attempt()
    except (PermissionError, RuntimeError) as error:
        print(type(error).__name__, error)
"""
    _, denied, failed, invalid = shop(code, approve=lambda _: "No.").run("Go").text.split("\n")
    assert denied == "PermissionError refund: Not run. The user denied this call. Reason: No."
    assert failed.startswith(
        'RuntimeError 1 of 2 calls failed, first {"id":-1}: order: No such order.'
    )
    assert "invalid arguments" in invalid


def test_a_rewritten_script_does_not_repeat_a_write_unasked(shop, paid):
    first = "refund(id=1)\nprint('so far')\nprint(order(id=1)['total'])"
    agent = shop(first, "refund(id=1, amount=1)", approve=lambda _: True)
    assert agent.run("Go").pending[0].reason == "repeat" and len(paid) == 1
    told = echo(agent.model.requests[1])
    for part in (
        "Line 3 (print(order",
        "KeyError: total",
        "order returned {id: int",
        "so far",
        'refund {"id":1}: done',
    ):
        assert part in told


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("order(id=", "line 2|Line 2"),
        ("ordr(id=1)", "Line 2: Name `ordr`"),
        ("order(number=1)", "`number` does not match"),
        ("order(id='one')", "Expected `int`"),
        ("import pandas", "No module named 'pandas'"),
        ("import io", "The modules are"),
        ("def f(n): return refund(id=n)\nfor x in (f(n) for n in (2, 3)): break", "Use a for loop"),
        ("def f(n): return order(id=n)['id']\nmax([1, 2], key=f)", "cannot call a tool"),
        ("import sys\nsys.exit()", "no member `exit`"),
        ("any(refund(id=n) for n in (2, 3))", "Use a for loop"),
        ("await order(id=1)", "without await"),
        ("#" * sandbox.MAX_CODE, "100,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_sure_fault_is_found_before_any_of_it_runs(shop, paid, code, said):
    text = shop(f"refund(id=1)\n{code}", approve=lambda _: True).run("Go").text
    assert not paid and any(part in text for part in said.split("|")), text


def test_common_python_means_what_it_means_in_python(shop):
    code = """
from __future__ import annotations
ids = ["甲", 2]
print([str(id) for id in ids], {type: max for type, max in [(1, 2)]}, [help for help in ids], type(1))
print("乙", next(id for id in ids if id == 2), next((n for n in ids if not n), next(
    n for n in [7]
)))
print(sorted(["b", "A", "C"], key=str.lower), list(map(str.strip, [" a"])))
print(", ".join(map(str, [1, 2])), hasattr(ids, "nope"), format(1.5, ".2f"))
todo, rows = [1], iter("abcd")
for number, item in enumerate(todo, 1):
    if item < 3: todo.append(item + 1)
for letter, number in zip(rows, range(9)):
    if letter == "b": break
print(todo, list(rows))
import json, re as regex
from re import sub
print(regex.sub(r"([a-z])([A-Z])", r"\\1_\\2", "userName"), sub(r"(\\d+)-(\\d+)", r"\\1年\\2月\\t\\\\$", "中2027-1"))
print(regex.findall(r"[$]?\\d+$", "a 1 $12\\n"), regex.compile("(?P<x>a)", regex.I).subn(lambda m: m["x"] * 2, "文A a a", 2))
"""
    printed = []
    exec(code, {"print": lambda *values: printed.append(" ".join(map(str, values)))})
    assert shop(code).run("Go").text.split("\n") == printed


def test_arguments_are_values_whatever_names_the_script_takes(shop):
    code = """
type, list, dict, isinstance, prices = 1, 2, 3, 4, {"a": 5}
print(give(value=[prices.keys(), prices.values(), range(2), (1,), {2}]))
"""
    assert (
        shop(code, tools=[tool(lambda value: value, name="give")]).run("Go").text
        == "[['a'], [5], [0, 1], [1], [2]]"
    )


def test_every_module_that_the_model_is_told_of_is_there(shop):
    assert shop(f"import {checking.MODULES.replace(' ', ', ')}\nprint(1)").run("Go").text == "1"


def test_a_search_tells_what_a_tool_returns_and_a_typed_agent_gives_a_value():
    child = Agent(ScriptedModel(call("final_answer", answer=[7])), output=list[int])
    model = ScriptedModel(
        call("find_tools", query="order"),
        call("run_script", code="print(child(task='Go')[0])"),
        echo,
    )
    tools = [order, child.as_tool(name="child", description="Ask.")]
    result = Agent(model, tools, scripts=True, find_tools=True).run("Go")
    assert "order -> {id: int" in result.calls[0].text and result.text == "7"


def test_a_mere_doubt_of_the_checker_stops_nothing(shop):
    assert shop("import re\nprint(re.match('a', 'a').group(0))").run("Go").text == "a"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("try:\n  while True: pass\nexcept BaseException: pass", "can compute for"),
        ("x = 'a' * 10**11", "MemoryError"),
        ("print(open('/etc/hostname').read())", "no files"),
        ("import os\nprint(os.getenv('HOME'))", "no files"),
        ("while True: print('a' * 1000)", "can print"),
        ("while True: order(id=1)", "can make 50 calls"),
        ("import time\ntime.sleep(0.01)\ntime.sleep(61)", "can sleep"),
        ("def f(): f()\nf()", "RecursionError"),
        ("together(lambda: 1, [{}])", "Write together(tool"),
        ("order(id=float('nan'))", "JSON values"),
        ("order(id=lambda: 1)", "JSON values"),
        ("fs = [order]\ntry: max([1, 2], key=fs[0])\nexcept Exception: pass", "cannot call a tool"),
        ("f = [run_script]", "run_script"),
    ],
)
def test_a_script_that_goes_too_far_is_a_short_error(shop, code, said, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    monkeypatch.setattr(sandbox, "MAX_CALLS", 50)
    result = shop(code).run("Go")
    assert result.text.startswith("Error: ") and said in result.text and len(result.text) < 400


def test_a_replay_that_asks_for_something_else_is_stopped(shop, paid):
    paused = shop("order(1)\nrefund(id=1)\nrefund(id=2)").run("Go")
    paused.session.approve(paused.pending[0].id)
    changed = tool(lambda number: 1, name="order")  # so the same code now makes another call
    text = (
        shop().run(session=paused.session, tools=["refund", changed], approve=lambda _: True).text
    )
    assert "other calls than before" in text and paid == [(1, 1)]


def test_what_a_script_has_read_is_not_sent_unasked(shop):
    search = tool(lambda query: "found", name="search", effect="read", sends=True, public=True)
    code = "print(search(query='news'))\nsearch(query=str(order(id=4111)['id'] * 3))"
    (pending,) = shop(code, tools=[search]).run("Go").pending
    assert (pending.reason, pending.arguments) == ("sending", {"query": "12333"})


def test_it_goes_with_deps_hooks_agents_and_calls_that_run_elsewhere(shop):
    def who(context: Context):
        return context.deps

    child = Agent(ScriptedModel(call("who"), echo), [who]).as_tool(name="child", description="Ask.")
    tools = [who, child, tool(lambda: None, name="pick", elsewhere=True)]
    code = "print(who(), child(task='Who?'), pick()['colour'])"
    agent = shop(
        code, tools=tools, around_tool=lambda c, p: p(c) + "!" if c.name == "who" else p(c)
    )
    paused = agent.run("Go", deps="ann")
    paused.session.resolve(paused.pending[0].id, {"colour": "blue"})
    assert agent.run(session=paused.session).text == "ann! ann! blue"


def test_a_name_that_python_cannot_use_gets_another(shop):
    spec = {"name": "get-mail", "parameters": {"properties": {"from": {}}}}
    tools = [
        Tool.from_schema(spec, lambda **given: given),
        tool(lambda: 1, name="sum"),
        tool(lambda: 2, name="查询"),
    ]
    agent = shop("print(get_mail(**{'from': 'a'}), sum([sum_tool(), 查询()]))", tools=tools)
    assert agent.run("Go").text == "{'from': 'a'} 3"
    assert "sum is named sum_tool" in str(agent.model.requests[0]["tools"])
    with pytest.raises(UsageError, match="Rename"):
        shop(tools=[tool(lambda: 1, name="run_script")])


@pytest.mark.skipif(os.name == "nt", reason="looks for a process by its id")
def test_leaving_ends_the_scripts_process(shop, monkeypatch):
    processes, advance = [], sandbox.Sandbox.advance

    async def main():
        loop, looping = asyncio.get_running_loop(), asyncio.Event()

        def watched(self, answers):
            if answers:
                processes.append(self._process)
                loop.call_soon_threadsafe(looping.set)
            return advance(self, answers)

        monkeypatch.setattr(sandbox.Sandbox, "advance", watched)
        monkeypatch.setattr(sandbox, "MAX_SECONDS", 600)
        running = asyncio.create_task(shop("order(id=1)\nwhile True: pass").arun("Go"))
        await looping.wait()
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(main())
    with pytest.raises(ProcessLookupError):
        os.kill(processes[0], 0)


@pytest.mark.parametrize("tools", [[], [order]])
def test_a_guided_model_is_not_offered_scripts(tools):
    model = ScriptedModel(*["Hello."] * 9, guided=True)
    assert Agent(model, tools, scripts=True).run("Run a script for order 7").status == "done"
    assert "run_script" not in str(model.requests)


@pytest.mark.parametrize("value", ["", "(empty)", float("inf")])
def test_a_resolved_value_reaches_a_script_as_it_is(value, shop):
    tools = [tool(lambda: value, name="here"), tool(lambda: None, name="pick", elsewhere=True)]
    agent = shop("print([here(), pick()])", tools=tools)
    paused = agent.run("Go")
    paused.session.resolve(paused.pending[0].id, value)
    assert agent.run(session=paused.session).text == str([value] * 2)


def test_a_script_that_reaches_for_a_tool_it_lacks_gets_an_error(shop):
    assert "'absent' is not defined" in shop("eval('_th_tool')('absent')()").run("Go").text
