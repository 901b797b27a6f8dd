"""A tool's options and bound values, through wrappers."""

import asyncio
import collections
import functools
import inspect
import json
import random
import sqlite3
import sys
import types
from functools import Placeholder, partial, partialmethod

import pytest

from toolhand import Agent, Tool, UsageError, tool
from toolhand.cli.settings.toolfile import load_tools
from toolhand.errors import InvalidArguments
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files, Mail


@tool(
    effect="write",
    name="pay",
    description="Pays.",
    timeout=7,
    strict=True,
    preview=lambda amount: f"Pay {amount}",
)
def refund(db, order: str, amount: int = 5):
    return db, order, amount


def offered(*items):
    return Agent(ScriptedModel(), items).tools


def only(item):
    (one,) = offered(item).values()
    return one


def settled(value):
    async def wait():
        return await value

    return asyncio.run(wait()) if inspect.isawaitable(value) else value


def passing(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def awaiting(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    return wrapper


def untraced(function):
    return lambda **kwargs: function(**kwargs)


class Counting:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, *args, **kwargs):
        return self.__wrapped__(*args, **kwargs)


@functools.wraps(refund)
def injecting(order, amount=5):
    return refund("db", order, amount)


@functools.wraps(refund)
def dropping(context, order, amount=5):
    return refund("db", order, amount)


def declaring(function):
    wrapper = functools.wraps(function)(lambda **kwargs: function(db="db", **kwargs))
    wrapper.__signature__ = inspect.signature(partial(function, "db"))
    return wrapper


class Shop(str):
    method = refund
    __call__ = refund
    decorated = passing(refund)
    cached = functools.cache(refund)
    fixed = partialmethod(refund, amount=5)
    fixed_and_decorated = partialmethod(passing(refund), amount=5)
    static = staticmethod(partial(refund, "db"))
    retooled = tool(refund, timeout=7)


SPEC = {
    "name": "pay",
    "parameters": {"properties": {"order": {"type": "string"}}, "required": ["order"]},
}
WRAPPED = {
    "positional": lambda: partial(refund, "db"),
    "keyword": lambda: partial(refund, db="db"),
    "placeholder": lambda: partial(partial(refund, Placeholder, Placeholder, 5), "db"),
    "updated partial": lambda: functools.update_wrapper(partial(refund, "db"), refund),
    "tool": lambda: tool(partial(tool(refund), "db")),
    "passed-on None": lambda: tool(partial(refund, "db"), effect=None, needs_approval=None),
    "schema": lambda: Tool.from_schema(SPEC, partial(refund, "db")),
    "decorator": lambda: passing(partial(refund, "db")),
    "async decorator": lambda: partial(awaiting(refund), "db"),
    "class decorator": lambda: partial(Counting(refund), "db"),
    "injecting": lambda: injecting,
    "dropping": lambda: partial(dropping, "context"),
    "declaring": lambda: declaring(refund),
    "object": lambda: Shop("db"),
    **{name: partial(getattr, Shop("db"), name) for name in vars(Shop) if name[0] != "_"},
}


@pytest.mark.parametrize("how", WRAPPED)
def test_options_survive_wrapping(how):
    one = only(WRAPPED[how]())
    assert (one.name, one.description, one.effect, one.timeout) == ("pay", "Pays.", "write", 7)
    assert one.spec["strict"] and "db" not in json.dumps(one.spec)
    checked = one.check('{"order": "A"}')
    assert (checked.needs_approval(), checked.preview()) == (True, "Pay 5")
    assert settled(checked.call()) == ("db", "A", 5)


def test_class_and_static_methods_in_either_order():
    class Till:
        @classmethod
        @tool(effect="write")
        def a(cls, n: int):
            return cls, n

        @tool(effect="write")
        @classmethod
        def b(cls, n: int):
            return cls, n

        @tool(effect="write")
        @staticmethod
        def c(n: int):
            return Till, n

    for one in offered(Till.a, Till().b, Till().c).values():
        checked = one.check('{"n": 1}')
        assert (checked.needs_approval(), checked.call()) == (True, (Till, 1))


def test_a_parameter_with_no_json_form_may_be_bound_later():
    @tool(effect="write")
    def save(db: sqlite3.Connection, text: str): ...

    assert only(partial(save, None)).needs_approval is True
    with pytest.raises(UsageError, match=r"save cannot be a tool.*functools\.partial"):
        offered(save)


def test_only_a_stated_option_overrides():
    read = tool(lambda: 1, name="look", effect="read", needs_approval=lambda: False, timeout=3)
    assert tool(read, effect="write").check("{}").needs_approval() is True
    assert tool(read, effect="write").timeout == 3
    trusted = tool(refund, needs_approval=False, timeout=None)
    assert (trusted.effect, trusted.needs_approval, trusted.timeout) == ("write", False, None)
    assert tool(lambda: trusted(1, "A"), effect="write").needs_approval is True


def test_a_hand_written_schema_survives_without_what_is_bound():
    properties = {"user": {"type": "string"}, "n": {"type": "integer", "minimum": 1}}
    spec = {"name": "f", "parameters": {"properties": properties, "required": ["user", "n"]}}
    one = only(partial(passing(Tool.from_schema(spec, lambda user, n: user)), user="ann"))
    assert one.parameters == {
        "type": "object",
        "properties": {"n": properties["n"]},
        "required": ["n"],
    }
    assert one.check('{"n": 1}').call() == "ann"


def helper(order):
    return refund("db", order)


class Service:
    __slots__ = ("pay",)

    def __init__(self):
        self.pay = refund

    def run(self, order):
        return self.pay("db", order)


REGISTRY, billing = {"pay": refund}, types.ModuleType("billing")
billing.pay, cached_helper, service = refund, functools.cache(helper), Service()


@pytest.mark.parametrize(
    "caller",
    [
        helper, untraced(partial(refund, "db")), untraced(untraced(helper)), Service().run,
        lambda order: helper(order), lambda order: cached_helper(order),
        lambda order: billing.pay("db", order),
        lambda order: REGISTRY["pay"]("db", order), lambda order: service.run(order),
        lambda order: next(refund("db", one) for one in [order]),
        partial(lambda pay, order: pay("db", order), refund),
        tool(helper, effect="read"), functools.wraps(tool(len, effect="read"))(lambda order: helper(order)),
    ],
)  # fmt: skip
def test_a_function_that_can_be_seen_to_call_a_write_asks(caller):
    one = tool(caller, name="go")
    assert Agent(ScriptedModel(call("go", order="A")), [one]).run("Go").status == "paused"
    assert tool(one, needs_approval=False).check('{"order": "A"}').call() == ("db", "A", 5)


def test_a_tool_defined_below_its_caller_is_seen_and_other_methods_are_not():
    class Desk:
        @tool(timeout=1)
        def first(self):
            return self.later()

        def look(self):
            return self.name

        @tool(effect="write")
        def later(self):
            return self.first

    tools = offered(Desk().first, Desk().look)
    assert [(t.effect, t.needs_approval) for t in tools.values()] == [
        ("write", True),
        (None, False),
    ]


def test_one_name_with_two_sets_of_options_is_refused(tmp_path):
    def pay(): ...

    for pair in ([pay, tool(pay, effect="write")], [tool(pay, needs_approval=True), pay]):
        with pytest.raises(UsageError, match="Two tools are named pay"):
            offered(*pair)
    files = Files(tmp_path)
    assert len(offered(pay, pay, files, files)) == 7


def test_the_tools_of_a_second_root_can_be_renamed_as_advised(tmp_path):
    (tmp_path / "b").mkdir()
    first, the_set = Files(tmp_path), Files(tmp_path / "b")
    with pytest.raises(UsageError, match=r"tool\(one, name="):
        offered(first, the_set)
    tools = offered(first, [tool(one, name=f"other_{one.name}") for one in the_set])
    write = tools["other_write_file"].check('{"path": "a", "content": "x"}')
    assert write.needs_approval() and str(tmp_path / "b" / "a") in write.preview()
    reads = [tools["other_read_file"].check(f'{{"path": "{name}"}}') for name in (".env", "a")]
    assert [read.needs_approval() for read in reads] == [True, False]


def test_a_tools_file_offers_no_way_round_a_tool(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    (tmp_path / "mine.py").write_text(
        "import functools\nfrom toolhand import tool\n"
        "def pay(n: int): ...\nsafe = tool(pay, effect='write')\n"
        "def wipe(): ...\nclear = tool(wipe, name='clear', effect='write')\n"
        "@tool(effect='write')\ndef send(key, to: str): ...\nmine = functools.partial(send, 'k')\n"
        "@functools.cache\n@tool(effect='write')\ndef once(): ...\n"
        "def twice(): return safe(2)\n"
    )
    tools = offered(load_tools(tmp_path / "mine.py"))
    asks = {name: one.needs_approval for name, one in tools.items()}
    assert asks == dict.fromkeys(["pay", "clear", "send", "once", "twice"], True)
    assert list(tools["send"].parameters["properties"]) == ["to"]


def orders(user_id, **filters):
    return user_id, filters


OPEN = {
    "name": "orders",
    "parameters": {"properties": {"user_id": {}}, "additionalProperties": True},
}


@pytest.mark.parametrize(
    "make",
    [
        lambda: partial(orders, user_id="ann"), lambda: partial(orders, "ann"),
        lambda: partial(passing(partial(orders, user_id="ann"))),
        lambda: partial(tool(partial(orders, user_id="ann"))),
        lambda: partial(lambda **filters: orders(**filters), user_id="ann"),
        lambda: untraced(partial(orders, user_id="ann")),
        lambda: Tool.from_schema(OPEN, partial(orders, user_id="ann")),
        lambda: Tool.from_schema({"name": "orders"}, partial(orders, user_id="ann")),
        lambda: type("Desk", (), {"f": partialmethod(lambda _, **all: orders(**all), user_id="ann")})().f,
    ],
)  # fmt: skip
def test_the_model_cannot_set_a_bound_value(make):
    one = only(make())
    with pytest.raises(InvalidArguments, match="user_id is not a parameter") as refused:
        one.check('{"user_id": "bob"}')
    assert "ann" not in f"{refused.value} {one.spec}" and "user_id" not in str(one.spec)
    assert one.check('{"year": 1}').call() == ("ann", {"year": 1})


def test_a_wrong_binding_is_reported_without_its_value():
    for wrong in (partial(helper, "hush", "hush"), partial(helper, key="hush")):
        with pytest.raises(UsageError, match="bound") as refused:
            Tool(wrong)
        assert "hush" not in str(refused.value)


@pytest.mark.parametrize("seed", range(4))
def test_any_stack_of_wrappers_keeps_options_and_shows_what_runs(seed):
    dice = random.Random(seed)
    for _ in range(60):
        check_a_stack(dice)


def check_a_stack(dice):
    def pay(a: int, b: int, c: int = 3, d: int = 4, **more):
        return {"a": a, "b": b, "c": c, "d": d, **more}

    seen = []
    stack = tool(
        pay,
        effect="write",
        timeout=7,
        needs_approval=lambda **all: seen.append(all) or all["d"] > 50,
        preview=lambda a, d: f"{a} {d}",
    )
    free, bound, name = ["a", "b", "c", "d"], {}, "pay"
    for depth in range(dice.randint(1, 7)):
        value, move = dice.randrange(100), dice.randrange(6)
        if move == 0 and free:
            bound[free.pop(0)], stack = value, partial(stack, value)
        elif move == 1 and len(free) > 1:
            bound[free.pop(1)], stack = value, partial(stack, Placeholder, value)
        elif move == 2 and len(free) > 1:
            key = dice.choice([free[-1], f"extra{depth}"])
            free = [other for other in free if other != key]
            bound[key], stack = value, partial(stack, **{key: value})
        elif move == 3:
            name = f"name{depth}"
            stack = tool(stack, name=name)
        else:
            stack = dice.choice([passing, awaiting, Counting, functools.cache, tool, staticmethod])(
                stack
            )
    one = only(stack)
    assert (one.name, one.effect, one.timeout) == (name, "write", 7)
    assert list(one.parameters["properties"]) == free
    given = {key: dice.randrange(100) for key in free if key in "ab" or dice.random() < 0.5}
    checked, expected = one.check(json.dumps(given)), {"c": 3, "d": 4} | bound | given
    assert checked.needs_approval() is (expected["d"] > 50)
    assert checked.preview() == f"{expected['a']} {expected['d']}"
    assert [settled(checked.call())] == seen == [expected]
    for key in bound:
        with pytest.raises(InvalidArguments, match=f"{key} is not a parameter"):
            one.check(json.dumps(given | {key: 0}))


class PlainFiles(Files):
    def read_file(self, path: str) -> str:
        return "read"

    def write_file(self, path: str, content: str, encoding: str = "") -> str:
        return "written"


@pytest.mark.parametrize(
    "offered",
    [
        lambda root: [Files(root).write_file, Files(root).read_file],
        lambda root: [tool(Files(root).write_file, timeout=5), partial(Files(root).read_file, offset=0)],
        lambda root: [PlainFiles(root)],
    ],
)  # fmt: skip
def test_a_built_in_method_asks_however_it_is_offered(tmp_path, offered):
    calls = [call("write_file", path="a.txt", content="new"), call("read_file", path=".env")]
    result = Agent(ScriptedModel(calls), offered(tmp_path)).run("Go")
    assert [pending.name for pending in result.pending] == ["write_file", "read_file"]
    assert "+new" in result.pending[0].preview


def test_a_bare_send_email_asks():
    mail = Mail("127.0.0.1", sender="a@example.com")
    sending = call("send_email", to=["b@example.com"], subject="Hi", body="Text")
    (pending,) = Agent(ScriptedModel(sending), [mail.send_email]).run("Go").pending
    assert "To: b@example.com" in pending.preview


def test_a_description_with_half_a_surrogate_pair_is_sent():
    model = ScriptedModel("Done")
    Agent(model, [tool(lambda: 1, name="one", description="a\udc80b")]).run("Go")
    assert model.requests[0]["tools"][0]["function"]["description"] == "a?b"


@pytest.mark.parametrize("hold", [collections.namedtuple("Held", "pay"), collections.OrderedDict])
def test_a_write_is_seen_in_a_subclass_of_a_collection(hold):
    held = hold(pay=tool(lambda: None, effect="write"))
    assert tool(lambda: held).needs_approval is True


def test_a_sentinel_may_be_a_default():
    missing = sentinel("missing")

    def update(size: int | missing = missing):
        return size

    assert [Tool(update).check(text).call() for text in ("{}", '{"size": "2"}')] == [missing, 2]
