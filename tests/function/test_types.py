"""Valid Python is a valid tool, and no check is lost."""

import json
import sys
import types
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Literal, NotRequired, TypedDict, Unpack

import msgspec
import pytest
from pydantic import BaseModel, Field

from toolhand import Tool, UsageError
from toolhand.errors import InvalidArguments
from toolhand.function.results import to_text

type Value = int | str | list[Value] | dict[str, Value]
type Positive = Annotated[int, msgspec.Meta(ge=1)]
type Term = int | Sum | Product | Negation


@dataclass
class Sum:
    of: list[Term]
    op: Literal["+"]


@dataclass
class Product:
    of: list[Term]
    op: Literal["*"] = "*"


class Negation(BaseModel):
    of: list[Term]
    op: Literal["-"]


def takes(kind):
    def function(x):
        return x

    function.__annotations__ = {"x": kind}
    return Tool(function)


def by_hand():
    reference = {"$ref": "#/$defs/v"}
    options = [
        {"type": "array", "items": reference, "maxItems": 0}, {"type": "array", "items": reference},
        {"type": "object", "additionalProperties": reference}, {"type": "integer"}, {"type": "string"},
    ]  # fmt: skip
    schema = {"properties": {"x": reference}, "required": ["x"], "$defs": {"v": {"anyOf": options}}}
    return Tool.from_schema({"name": "f", "parameters": schema}, lambda x: x)


def nested(leaf, wrap, times=30):
    for _ in range(times):
        leaf = wrap(leaf)
    return leaf


@pytest.mark.parametrize("make", [lambda: takes(Value), by_hand])
def test_recursive_types(make):
    one = make()
    for value in (1, "5", [], {"a": [1, "b", {}]}, nested(1, lambda v: {"a": [v, "b"]})):
        assert one.check(json.dumps({"x": value})).call() == value
    with pytest.raises(InvalidArguments, match=r"x\.a\[0\]\.a"):
        one.check(json.dumps({"x": nested(True, lambda v: {"a": [v]})}))


def test_a_broken_limit_deep_in_a_hand_written_union():
    reference = {"$ref": "#/$defs/v"}
    nodes = [
        {"type": "object", "properties": {"of": reference, "op": {"const": op}}} for op in "+*"
    ]
    definitions = {"v": {"anyOf": [{"type": "integer", "minimum": 1}, *nodes]}}
    schema = {"properties": {"x": reference}, "$defs": definitions}
    one = Tool.from_schema({"name": "f", "parameters": schema}, lambda x=1: x)
    with pytest.raises(InvalidArguments, match="breaks a limit"):
        one.check(json.dumps({"x": nested(0, lambda term: {"of": term, "op": "*"}, 14)}))


def test_a_deep_tree_of_tagged_classes():
    ops = iter("+*-" * 10)
    tree = nested(1, lambda term: {"of": [term], "op": next(ops)})
    built = takes(Term).check(json.dumps({"x": tree})).call()
    assert [type(built), type(built.of[0]), type(built.of[0].of[0])] == [Negation, Product, Sum]
    assert takes(Term).check('{"x": {"of": [1]}}').call() == Product([1])


SOURCE = """
from typing import TYPE_CHECKING, NotRequired, TypedDict, Unpack
from dataclasses import dataclass
from toolhand import Tool, tool
lazy from datetime import date
lazy from nowhere import Lost
if TYPE_CHECKING:
    from nowhere import Db

def find(db: Db, day: date, lost: list[Lost] | None = None) -> Db.Rows:
    return day

class Cart:
    @dataclass
    class Item:
        n: int

    @tool(effect="write")
    def add(self, item: Item) -> Cart:
        return item.n

def local():
    @dataclass
    class Point:
        x: int

    def plot(at: list[Point]) -> Db:
        return at[0].x

    return Tool(plot)

class Keys(TypedDict):
    day: NotRequired[date]

def keyed(**keys: Unpack[Keys]):
    return keys
"""


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_annotations_matter_only_where_the_model_sets_a_value(header, monkeypatch):
    module = types.ModuleType("annotated")
    monkeypatch.setitem(sys.modules, "annotated", module)
    exec(header + SOURCE, vars(module))
    bound = Tool(partial(module.find, "db", lost=None))
    assert bound.check('{"day": "2027-01-04"}').call() == date(2027, 1, 4)
    assert module.Cart().add.check('{"item": {"n": 1}}').call() == 1
    assert module.local().check('{"at": [{"x": 2}]}').call() == 2
    assert Tool(module.keyed).check("{}").call() == {}
    for name, function in {"db": module.find, "lost": partial(module.find, "db")}.items():
        with pytest.raises(UsageError, match=f"The type of '{name}' cannot be found"):
            Tool(function)


class Filters(TypedDict):
    user: str
    year: NotRequired[Annotated[int, Field(ge=2000)]]


class Counts(TypedDict, total=False, extra_items=int):
    name: str


def unpacked(**given: Unpack[Filters]):
    return given


def extra(**given: Unpack[Counts]):
    return given


def counts(**given: int):
    return given


def days(n: float = 1, **given: date):
    return given


def untyped(day: date, **given):
    return given


@pytest.mark.parametrize(
    ("function", "good", "received", "bad", "reason"),
    [
        (unpacked, {"user": "a"}, {"user": "a"}, {}, "user is missing"),
        (unpacked, {"user": "a", "year": "2001"}, {"user": "a", "year": 2001}, {"user": "a", "year": 1}, "2000"),
        (partial(unpacked, user="a"), {}, {"user": "a"}, {"other": 1}, "other is not a parameter"),
        (extra, {"a": "1"}, {"a": 1}, {"a": "x"}, "a must be integer"),
        (counts, {"a": "1"}, {"a": 1}, {"a": "x"}, "a must be integer"),
        (days, {"n": 2, "a": "2027-01-04"}, {"a": date(2027, 1, 4)}, {"a": "soon"}, "^a: .*date"),
        (untyped, {"day": "2027-01-04", "**": [1.5]}, {"**": [1.5]}, {"day": "soon"}, "date"),
    ],
)  # fmt: skip
def test_keyword_arguments_keep_their_types(function, good, received, bad, reason):
    assert Tool(function).check(json.dumps(good)).call() == received
    with pytest.raises(InvalidArguments, match=reason):
        Tool(function).check(json.dumps(bad))


class Order(msgspec.Struct):
    n: Positive


@dataclass
class Line:
    n: Annotated[int, msgspec.Meta(ge=1)]


@pytest.mark.parametrize(
    ("kind", "template", "received"),
    [
        (Annotated[int, msgspec.Meta(ge=1)], "%d", 1), (list[Positive] | None, "[%d]", [1]),
        (Order, '{"n": %d}', Order(1)), (dict[int, Line], '{"7": {"n": %d}}', {7: Line(1)}),
    ],
)  # fmt: skip
def test_msgspec_types_keep_their_checks(kind, template, received):
    one = takes(kind)
    assert '"minimum": 1' in json.dumps(one.spec)
    assert one.check(f'{{"x": {template % 1}}}').call() == received
    with pytest.raises(InvalidArguments, match=">= 1"):
        one.check(f'{{"x": {template % 0}}}')


class Mixed(BaseModel):
    n: Annotated[int, msgspec.Meta(ge=1)]


class Chain(msgspec.Struct):
    next: Chain | None


@pytest.mark.parametrize("kind", [Mixed, Chain, Annotated[Positive, Field(le=5)], Order | Line])
def test_what_msgspec_cannot_check_is_refused(kind):
    with pytest.raises(UsageError, match=r"Use dataclasses and pydantic\.Field"):
        takes(kind)


@pytest.mark.parametrize("properties", [{}, {"a": {}}])
def test_a_schema_must_require_what_its_function_needs(properties):
    spec = {"name": "f", "parameters": {"properties": properties}}
    with pytest.raises(UsageError, match=r"needs 'a'.*required"):
        Tool.from_schema(spec, lambda a: a)
    assert Tool.from_schema(spec, partial(lambda a: a, 1)).check("{}").call() == 1


class Reading(BaseModel):
    level: float


class Ratio(float):
    pass


NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"a": [NAN, None, "null"]}, '{"a":[NaN,null,"null"]}'), ((INF, -INF, -NAN), "[Infinity,-Infinity,NaN]"),
        (Reading(level=NAN), '{"level":NaN}'), (Line(INF), '{"n":Infinity}'), ([Ratio(NAN)], "[NaN]"),
        ({"rows": iter([NAN, 1])}, '{"rows":[NaN,1]}'), ([2**70, {NAN}], f"[{2**70},[NaN]]"),
        ([frozendict(a=NAN), date(2027, 1, 4)], '[{"a":NaN},"2027-01-04"]'),
        (iter([None, 1e308]), "[null,1e308]"),
    ],
)  # fmt: skip
def test_a_number_that_is_not_finite_never_becomes_null(value, text):
    assert to_text(value) == text
