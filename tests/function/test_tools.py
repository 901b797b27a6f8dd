import enum
import functools
import json
import sqlite3
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field

from toolhand import Agent, Tool, UsageError, tool
from toolhand.errors import InvalidArguments
from toolhand.function.results import to_text
from toolhand.testing import ScriptedModel, call


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Point:
    x: float
    title: str = ""


class Movie(TypedDict):
    name: str
    year: NotRequired[int]


class Node(BaseModel):
    value: int
    children: list[Node] = []


def takes(kind):
    def function(x):
        return x

    function.__annotations__ = {"x": kind}
    return Tool(function)


@pytest.mark.parametrize(
    ("kind", "written", "received"),
    [
        (float, "3", 3.0), (int, '"22"', 22), (int, "3.0", 3), (bool, '"False"', False),
        (int, "123456789012345678901234567890", 123456789012345678901234567890),
        (str, "1.10", "1.10"), (str, '"007"', "007"), (str, '"null"', "null"), (str, '" a "', " a "),
        (str | None, '"null"', None), (int | None, '"None"', None), (str | None, '"None"', "None"),
        (int | str, '"5"', "5"), (list[int], '"[1, 2]"', [1, 2]), (list[int], '["1"]', [1]),
        (list[str], '"a@b.c"', ["a@b.c"]), (Literal["a", "b"], '"A"', "a"), (Literal[1, 2], '"2"', 2),
        (Colour, '"red"', Colour.RED), (date, '"2027-01-04"', date(2027, 1, 4)),
        (Decimal, '"0.10"', Decimal("0.10")), (Point, '{"x": "1"}', Point(1.0)),
        (Point | None, '"{\\"x\\": 1}"', Point(1.0)), (list[Movie], '[{"name": "A"}]', [{"name": "A"}]),
        (Node, '{"value": 1, "children": [{"value": "2"}]}', Node(value=1, children=[Node(value=2)])),
        (dict[str, int], '{"a": "1"}', {"a": 1}), (tuple[int, str], '[1, "a"]', (1, "a")),
        (set[int], "[1]", {1}), (dict, '{"a": 1.50}', {"a": 1.5}), (list, "[1]", [1]),
    ],
)  # fmt: skip
def test_the_function_receives_typed_values(kind, written, received):
    value = takes(kind).check(f'{{"x": {written}}}').call()
    assert (value, type(value)) == (received, type(received))


@pytest.mark.parametrize(
    ("kind", "written", "reason"),
    [
        (int, "3.5", "x must be integer"), (int, "true", "x must be integer"),
        (int, '"1,000"', "integer"), (int, "null", "integer"), (bool, '"maybe"', "boolean"),
        (str, "null", "string"), (str, "[1]", "string"), (float, '"nan"', "number"),
        (list[str], '"a@b.c, d@e.f"', "array"), (list[str], '"[\\"a\\""', "array"),
        (Colour, '"green"', '"red","blue"'), (date, '"04/01/2027"', "date"),
        (Point, '{"x": 1, "z": 2}', "x.z is not a parameter"), (Movie, "{}", "x.name is missing"),
        (Annotated[int, Field(le=23)], "24", "23"),
    ],
)  # fmt: skip
def test_an_invalid_value_is_refused_with_the_reason(kind, written, reason):
    with pytest.raises(InvalidArguments, match=reason):
        takes(kind).check(f'{{"x": {written}}}')


def test_valid_arguments_keep_their_bytes():
    assert takes(float).check('{ "x" : 1.50 }').text == '{ "x" : 1.50 }'


def test_schemas_are_lean():
    def plot(
        title: Annotated[str, "Its name."], at: Point, json: int = Field(3, description="Size.")
    ):
        return title, at, json

    assert Tool(plot).parameters == {
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "Its name."},
            "at": {
                "type": "object",
                "properties": {"x": {"type": "number"}, "title": {"type": "string"}},
                "required": ["x"],
            },
            "json": {"type": "integer", "description": "Size."},
        },
        "required": ["title", "at"],
    }
    assert Tool(plot).check('{"title": "t", "at": {"x": 1}}').call() == ("t", Point(1), 3)
    assert list(takes(Node).parameters["$defs"]) == ["Node"]


def test_every_kind_of_callable():
    class Shop:
        def method(self, a: int):
            return a

        @tool(effect="read")
        def decorated(self, a: "int"):  # noqa: UP037
            return a

        async def __call__(self, a: int):
            return a

    def secret(key, a: int, token=""):
        return a

    def untyped(a, *rest, **more):
        return a

    def positional(a: int, /, b: int = 1):
        return a

    shop, bound = Shop(), functools.partial(secret, "k", token="hush")
    tools = [
        shop.method,
        shop.decorated,
        shop,
        bound,
        untyped,
        positional,
        tool(lambda a: shop(a), name="wraps"),
    ]
    names = list(Agent(ScriptedModel(), tools).tools)
    model = ScriptedModel([call(name, a=7) for name in names], "Done")
    assert [c.text for c in Agent(model, tools).run("Go").calls] == ["7"] * 7
    assert "hush" not in json.dumps(model.requests) and "token" not in json.dumps(model.requests)
    assert shop.decorated(1) == 1


def test_a_hand_written_schema_with_a_refused_name():
    parameters = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    spec = {"type": "function", "function": {"name": "查.天气", "parameters": parameters}}

    def by_sent_name(**arguments):
        return lambda request: call(request["tools"][0]["function"]["name"], **arguments)

    model = ScriptedModel(by_sent_name(n=0), by_sent_name(m=1), by_sent_name(n="2"), "Done")
    result = Agent(model, [Tool.from_schema(spec, lambda n=1: n * 2)]).run("Go")
    assert [bool(c.error) for c in result.calls] == [True, True, False]
    assert (result.calls[-1].name, result.calls[-1].text) == ("查.天气", "4")
    assert model.requests[-1]["messages"][2]["tool_calls"][0]["function"]["name"].isascii()
    assert Tool.from_schema({"name": "now"}, lambda: 1).check("{}").call() == 1


def test_strict_mode_requires_everything_and_null_means_the_default():
    def alarm(hour: int, loud: bool = True):
        return loud

    strict = tool(alarm, strict=True)
    assert strict.spec["strict"] and strict.spec["parameters"]["required"] == ["hour", "loud"]
    assert strict.spec["parameters"]["additionalProperties"] is False
    assert strict.check('{"hour": 1, "loud": null}').call() is True


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: takes(sqlite3.Connection), "functools.partial"),
        (lambda: takes("Missing"), "top level"),
        (lambda: tool(print, effect="delete"), "effect"),
        (lambda: Agent(ScriptedModel(), [{"type": "function"}]), "from_schema"),
        (lambda: Agent(ScriptedModel(), [takes(int), takes(str)]), "Two tools"),
        (
            lambda: Tool.from_schema(
                {"name": "f", "parameters": {"properties": {"a": {}}}}, lambda: 1
            ),
            "'a'",
        ),
        (
            lambda: Tool.from_schema({"name": "f", "parameters": {"type": "str"}}, lambda: 1),
            "not valid",
        ),
    ],
)
def test_mistakes_name_their_remedy(make, advice):
    with pytest.raises(UsageError, match=advice):
        make()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("北京", "北京"), ({"城市": [1, None]}, '{"城市":[1,null]}'), (None, "null"), ("", "(empty)"),
        (date(2027, 1, 4), "2027-01-04"), (Decimal("1.10"), "1.10"), (Colour.RED, "red"),
        (Point(1), '{"x":1,"title":""}'), (Node(value=1), '{"value":1,"children":[]}'),
        (range(2), "[0,1]"), (PurePosixPath("a/b"), "a/b"), (b"\xff\x00", "(2 bytes of binary data)"),
        ({(1, 2): 3}, "{(1, 2): 3}"), ("a\udc80", "a?"), (float("inf"), "inf"),
    ],
)  # fmt: skip
def test_results_are_compact_text(value, text):
    assert to_text(value) == text


def test_plain_signatures_do_not_import_pydantic():
    program = "import sys, toolhand\ndef f(a: list[int], b: str | None = None): pass\n"
    program += "toolhand.Tool(f).check('{\"a\": [1]}'); print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"False"


def test_generators_give_all_their_items():
    def plain():
        yield from range(2)

    async def later():
        yield 1

    result = Agent(ScriptedModel([call("plain"), call("later")], "Done"), [plain, later]).run("Go")
    assert {c.name: c.text for c in result.calls} == {"plain": "[0,1]", "later": "[1]"}
