"""A refused schema is sent again in a plainer form, and calls come back in the real one."""

import json
import random
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import httpx2
import jsonschema_rs
import pytest
from endpoint import Raw, refusal, serve
from listening import listening
from pydantic import Field

from toolhand import Agent, EndpointError, Tool, tool
from toolhand.messages import Call, Offer, Reply, Request, Transcript
from toolhand.model.endpoint import Endpoint
from toolhand.server.proxy import Proxy
from toolhand.testing import call
from toolhand.wire.plainer.tools import as_meant, as_sent
from toolhand.wire.quirks import Quirk

NAMES = ["id", "type", "items", "sort[by]", "sort(by)", "单号", "año", "$ref", "a.b", "1st", "", "k" * 70]  # fmt: skip
LEAVES = [
    ({"type": "string", "pattern": "[a-z]", "format": "uri", "title": "T"}, "a:1"),
    ({"type": "integer", "minimum": 1, "exclusiveMinimum": True, "default": 3}, 2),
    ({"enum": [1, 2.5, "x", True]}, 2.5),
    ({"type": "string", "enum": ["", "a"]}, ""),
    ({"const": "only"}, "only"),
    ({"type": ["string", "integer"]}, "5"),
    ({"description": "Anything."}, {"free": [1]}),
    ({"type": "object", "additionalProperties": {"type": "integer"}}, {"n": 1}),
    ({"type": "array"}, ["a", 1]),
    ({"$ref": "#/definitions/tree"}, {"子": [{"子": []}]}),
    ({"not": {"type": "null"}}, False),
    (True, "text"),
]
TREE = {"type": "object", "properties": {"子": {"type": "array", "items": {"$ref": "#/definitions/tree"}}}}  # fmt: skip


def any_object(rng, depth):
    fields = {name: any_value(rng, depth - 1) for name in rng.sample(NAMES, rng.randrange(4))}
    schema = {"type": "object", "properties": {name: one for name, (one, _) in fields.items()}}
    if required := [name for name in fields if rng.random() < 0.5]:
        schema["required"] = required
    return schema, {name: value for name, (_, value) in fields.items()}


def any_value(rng, depth):
    """A schema, and a value that fits it."""
    if depth <= 0 or rng.random() < 0.3:
        return rng.choice(LEAVES)
    (schema, value), (other, second) = any_value(rng, depth - 1), any_value(rng, depth - 1)
    return rng.choice([
        any_object(rng, depth),
        ({"type": "array", "items": schema, "minItems": 1}, [value]),
        ({"type": "array", "items": [schema, other], "maxItems": 2}, [value, second]),
        ({"anyOf": [other, schema, {"type": "null"}], "description": "Either."}, value),
        ({"allOf": [schema], "description": "Wrapped."}, value),
    ])  # fmt: skip


def any_tool(rng):
    schema, arguments = any_object(rng, 3)
    if rng.random() < 0.3:
        schema = {"anyOf": [schema, any_object(rng, 2)[0]]}
    spec = {"name": "f", "parameters": schema | {"definitions": {"tree": TREE}}}
    return Tool.from_schema(spec, lambda **_: None).spec, arguments


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for child in [*inner, *filter(None, [schema.get("items")])]:
        yield from nodes(child)


def assert_plain(node):
    """The rules of OpenAI, Claude, Gemini, Moonshot and llama.cpp together."""
    kind = node.get("type")
    allowed = {"string": {"enum"}, "array": {"items"}, "object": {"properties", "required"}, None: {"anyOf"}}  # fmt: skip
    assert node.keys() <= {"type", "description", *allowed.get(kind, ())}
    assert kind or all("type" in branch for branch in node["anyOf"])
    assert kind != "array" or node["items"]
    assert kind != "object" or set(node["required"]) <= node.get("properties", {}).keys()
    assert all(isinstance(value, str) and value for value in node.get("enum", ()))
    assert all(re.fullmatch(r"[A-Za-z_]\w{0,63}", key, re.A) for key in node.get("properties", ()))


@pytest.mark.parametrize("form", [Quirk.PLAIN_SCHEMAS, Quirk.FLAT_SCHEMAS])
def test_any_schema_has_a_form_that_every_endpoint_takes_and_its_calls_map_back(form):
    rng, quirks = random.Random(7), frozenset([form])
    for _ in range(400):
        spec, arguments = any_tool(rng)
        before, made = json.dumps(spec), Call("1", "f", json.dumps(arguments))
        request = Request(Transcript([Reply(calls=[made])]), Offer([spec]))
        sent = as_sent(request, quirks)
        (function,), calls = sent.offer.functions, sent.transcript.messages[0].calls
        assert function["description"] and json.dumps(spec) == before
        if schema := function.get("parameters"):
            assert schema["type"] == "object"
            for node in nodes(schema):
                assert_plain(node)
                if form is Quirk.FLAT_SCHEMAS:
                    assert node["type"] != "null"
                    assert node["type"] != "object" or node["properties"]
            respelt = json.loads(calls[0].arguments)
            assert jsonschema_rs.is_valid(schema, respelt)
            assert respelt.keys() <= schema["properties"].keys()
        assert json.loads(as_meant(calls, request, quirks)[0].arguments) == arguments


@pytest.mark.parametrize("keyword", ["properties", "anyOf", "allOf", "prefixItems"])
def test_references_that_multiply_stay_small(keyword):
    def level(number):
        twice = [{"$ref": f"#/$defs/{number + 1}"}] * 3
        return {keyword: dict(zip("abc", twice, strict=True)) if keyword == "properties" else twice}

    levels = {str(number): level(number) for number in range(300)} | {"300": {"type": "integer"}}
    schema = {"type": "object", "$defs": levels, "$ref": "#/$defs/0"}
    schema["properties"] = {"x": {"$ref": "#/$defs/0"}}
    request = Request(Transcript(), Offer([{"name": "f", "parameters": schema}]))
    sent = as_sent(request, frozenset([Quirk.PLAIN_SCHEMAS])).offer.functions
    assert len(json.dumps(sent)) < 20 * len(json.dumps(schema))


def fan(速度: Literal[1, 2], label: Annotated[str, Field(pattern="^[a-z]")] = "a"):
    return f"{速度}{label}"


def add(a: Annotated[int, Field(ge=1)]):
    return a


def refuses(text, message, status=400):
    return lambda request: text in json.dumps(request.get("tools")) and refusal(message, status)


def properties_of(request):
    offered = request["tools"][0]
    return offered.get("function", offered)["parameters"]["properties"]


def first_key(request):
    return next(iter(properties_of(request)))


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("tools.0.custom.input_schema.properties: Property keys should match pattern", 400),
        ("Invalid schema for function 'fan': In context=('properties', 'token_limit')", 400),
        ("Invalid value at 'tools[0].function_declarations[0].parameters' (TYPE_STRING)", 400),
        ("JSON schema conversion failed: Pattern must start with '^' and end with '$'", 500),
        ("json: cannot unmarshal number into Go struct field .tools.function.parameters", 400),
        ("Failed to initialize samplers: failed to parse grammar", 400),
        ("Invalid tool schema: {'properties': {'response_format': {}, 'context_size': {}}}", 400),
        ("Request contains an invalid argument.", 400),
        ("API 调用参数有误，请检查文档。", 400),
    ],
)
def test_a_refusal_is_met_once_and_costs_no_other_agent_anything(message, status):
    def use(speed):
        return lambda request: call("fan", **{first_key(request): speed})

    rule = refuses('"pattern"', message, status)
    with serve(use(3), use(2), then="Done", rule=rule) as endpoint:
        model = endpoint.model()
        refused, ran = Agent(model, [fan]).run("Go").calls
        Agent(model, [add]).run("Go")
        Agent(model, [fan]).run("Go")
    assert "must be one of [1,2]" in refused.text and ran.text == "2a"
    *_, answered, other, again = endpoint.requests
    alias = first_key(again)
    assert properties_of(again) == {
        alias: {"type": "integer", "description": "(enum: [1,2]) (for 速度)"},
        "label": {"type": "string", "description": '(pattern: "^[a-z]")'},
    }
    past = answered["messages"][-2]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(past) == {alias: 2} and properties_of(other)["a"]["minimum"] == 1
    assert len(endpoint.paths) == len(endpoint.requests) + 1


def test_a_union_that_is_refused_too_becomes_text():
    def put(value: Any):
        return repr(value)

    def rule(request):
        return "type" not in properties_of(request)["value"] and refusal("schema has no type field")

    replies = call("put", value='{"a": [1]}'), call("put", value="dark"), "Done"
    with serve(*replies, rule=rule) as endpoint:
        agent = Agent(endpoint.model(), [put])
        assert [one.text for one in agent.run("Go").calls] == ["{'a': [1]}", "'dark'"]


def test_a_typed_answer_comes_back_under_its_real_names_on_the_responses_api():
    @dataclass
    class Parcel:
        单号: str

    def answer(request):
        arguments = json.dumps({first_key(request): "A1"})
        made = {"type": "function_call", "name": "final_answer", "arguments": arguments}
        return Raw({"output": [made]})

    def rule(request):
        return not first_key(request).isascii() and refusal("Property keys should match pattern")

    with serve(answer, rule=rule) as endpoint:
        assert Agent(endpoint.model(api="responses"), output=Parcel).run("Go").output == Parcel(
            "A1"
        )


def test_a_client_of_the_proxy_sees_only_its_own_names():
    spec = {"name": "find", "parameters": {"properties": {"sort[by]": {"type": "string"}}}}
    body = {"model": "m", "tools": [{"type": "function", "function": spec}]}
    body["messages"] = [{"role": "user", "content": "Go"}]

    def rule(request):
        return "[" in first_key(request) and refusal("Property keys should match pattern")

    with (
        serve(lambda request: call("find", **{first_key(request): "age"}), rule=rule) as endpoint,
        listening(Proxy(Endpoint("", endpoint.url, "")).app) as url,
    ):
        reply = httpx2.post(f"{url}/chat/completions", json=body).json()
    (made,) = reply["choices"][0]["message"]["tool_calls"]
    assert json.loads(made["function"]["arguments"]) == {"sort[by]": "age"}


def test_losing_strictness_warns():
    rule = refuses('"minimum"', "Invalid schema for function 'add'")
    with serve("Hi", rule=rule) as endpoint, pytest.warns(UserWarning, match="strict"):
        Agent(endpoint.model(), [tool(add, strict=True)]).run("Go")
    assert "strict" not in endpoint.requests[0]["tools"][0]["function"]


def test_a_description_that_is_too_long_moves_to_the_system_message():
    said = "Invalid 'tools[0].function.description': string too long. Expected maximum length 1024"
    with serve("Hi", rule=refuses("The end.", said)) as endpoint:
        Agent(endpoint.model(), [tool(add, description="Adds. " * 200 + "The end.")]).run("Go")
    (request,) = endpoint.requests
    assert (
        "The end." in request["messages"][0]["content"] and "minimum" in properties_of(request)["a"]
    )


def test_a_refused_response_format_is_not_blamed_on_the_tools():
    with serve(refusal("Invalid schema for response_format 'x'"), "trap") as endpoint:
        with pytest.raises(EndpointError, match="response_format"):
            Agent(endpoint.model(), [add]).run("Go")
        assert len(endpoint.paths) == 1
