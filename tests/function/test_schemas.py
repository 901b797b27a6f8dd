"""The schema that a tool is first offered with, and the drafts that it may be written in."""

import json
from dataclasses import make_dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field

from toolhand import Tool, UsageError, tool
from toolhand.errors import InvalidArguments
from toolhand.function.output import Output

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def written(**schema):
    return Tool.from_schema({"name": "f", "parameters": schema}, lambda **values: values)


def offered(hint, **options):
    def f(x: hint):
        pass

    return tool(f, **options).spec["parameters"]


@pytest.mark.parametrize("declared", [{}, {"$schema": DRAFT_7}])
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({**INTEGER, "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({**INTEGER, "maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ({"type": "array", "items": [INTEGER, STRING], "additionalItems": False}, [1, "a"], [1, "a", 2]),
        ({"type": "array", "items": [INTEGER, {"$ref": "#/properties/x/items/0"}]}, [1, 2], [1, "a"]),
        ({"type": "object", "dependencies": {"a": ["b"], "c": {"required": ["d"]}}}, {"a": 1, "b": 1}, {"c": 1}),
        ({"properties": {"a": {"type": "any", "required": True}}, "id": "x"}, {"a": 1}, {}),
        ({**INTEGER, "divisibleBy": 2, "$id": "#/properties/x", "description": None}, 4, 3),
        ({**STRING, "enum": ["a"], "nullable": True}, None, "b"),
    ],
)  # fmt: skip
def test_an_older_draft_keeps_its_meaning(schema, good, bad, declared):
    made = written(properties={"x": schema}, required=["x"], **declared)
    assert made.check(json.dumps({"x": good})).call() == {"x": good}
    assert "$schema" not in made.spec["parameters"]
    with pytest.raises(InvalidArguments):
        made.check(json.dumps({"x": bad}))


def test_formats_are_still_checked_under_a_draft_that_checks_them():
    made = written(properties={"x": {**STRING, "format": "date"}}, **{"$schema": DRAFT_7})
    with pytest.raises(InvalidArguments, match="date"):
        made.check('{"x": "soon"}')


def test_a_branch_may_list_more_parameters():
    made = written(properties={"a": STRING}, oneOf=[{"properties": {"b": INTEGER}}])
    assert made.check('{"a": "x", "b": 1}').call() == {"a": "x", "b": 1}


@pytest.mark.parametrize(
    "broken",
    [{"anyOf": 5}, {"properties": {"x": 5}}, {"required": "x"}, json.loads('{"not":' * 900 + "{}" + "}" * 900)],
)  # fmt: skip
def test_a_broken_schema_is_a_usage_error(broken):
    with pytest.raises(UsageError, match="schema"):
        written(**broken)


def test_every_array_has_items():
    pair, mixed = (offered(h)["properties"]["x"] for h in (tuple[int, int], tuple[int, str]))
    assert pair == {"type": "array", "items": INTEGER, "minItems": 2, "maxItems": 2}
    assert mixed["items"] == {"anyOf": mixed["prefixItems"]} == {"anyOf": [INTEGER, STRING]}
    sent = written(properties={"x": {"type": "array"}, "y": True}).spec["parameters"]
    assert sent["properties"] == {"x": {"type": "array", "items": {}}, "y": {}}
    answer = Output(make_dataclass("Row", [("cells", tuple[int, str])])).spec["parameters"]
    assert "items" in answer["properties"]["cells"]


@pytest.mark.parametrize(
    ("hint", "keyword"),
    [(tuple[int, str], "prefixItems"), (Path, "format"), (date, "format"), (set[int], "uniqueItems"), (Annotated[str, Field(max_length=3)], "maxLength")],
)  # fmt: skip
def test_a_strict_tool_tells_in_words_what_endpoints_cannot_enforce(hint, keyword):
    sent = offered(hint, strict=True)["properties"]["x"]
    assert keyword not in sent and keyword in sent["description"]


def test_a_type_that_is_used_many_times_is_not_copied_without_end():
    hint = int
    for level in range(14):
        hint = make_dataclass(f"Level{level}", [("left", hint), ("right", hint)])
    assert len(json.dumps(offered(hint))) < 20_000
