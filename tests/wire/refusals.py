"""The endpoints' rules on schemas, size and parallel calls that the cases name."""

import json
import re

from endpoint import Raw, completion, refusal


def _schemas(value):
    if isinstance(value, dict):
        yield value
        value = [*value.get("properties", {}).values(), value.get("items"), value.get("anyOf"), value.get("prefixItems")]  # fmt: skip
    for part in value if isinstance(value, list) else ():
        yield from _schemas(part)


_SCHEMA_FLAWS = {
    "items_openai": (lambda s: s.get("type") == "array" and "items" not in s, "Invalid schema for function 'drop_pin': array schema missing items."),
    "string_enums": (lambda s: not all(isinstance(v, str) for v in s.get("enum", ())), "Invalid value at 'tools[0].function_declarations[10].parameters.properties[0].value.enum[0]' (TYPE_STRING)"),
    "anchored_patterns": (lambda s: "pattern" in s and s["pattern"][0] + s["pattern"][-1] != "^$", "JSON schema conversion failed:\nPattern must start with '^' and end with '$'"),
    "plain_property_keys": (lambda s: not all(re.fullmatch(r"[\w.-]+", k, re.A) for k in s.get("properties", ())), "tools.10.custom.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"),
    "required_arrays": (lambda s: s.get("type") == "object" and "required" not in s, "tools.function.parameters is not a valid moonshot flavored json schema, details: <At path 'required': required must be an array>"),
}  # fmt: skip
_OVERFLOWS = {
    "overflow_vllm": "This model's maximum context length is 6000 tokens.",
    "overflow_ds4": "Prompt has 8,410 tokens, but the configured context size is 6,000 tokens",
    "overflow_zai": "Prompt exceeds max length",
    "overflow_xai": "This model's maximum prompt length is 6000 but the request contains 8410 tokens.",
}
_ONE_CALL = {
    "one_call_a_turn": refusal("This model only supports single tool-calls at once!", 500),
    "one_call_a_turn_databricks": Raw({"message": "Multiple tool calls are not supported."}, 400),
}


def refusal_of(rule, request):
    functions = [tool["function"] for tool in request.get("tools", ())]
    is_long = len(json.dumps(request)) > 4 * 6000
    if rule in _SCHEMA_FLAWS:
        is_flawed, words = _SCHEMA_FLAWS[rule]
        schemas = _schemas([function.get("parameters") for function in functions])
        return any(map(is_flawed, schemas)) and refusal(words)
    if rule in _OVERFLOWS:
        return is_long and refusal(_OVERFLOWS[rule])
    if rule in _ONE_CALL:
        return any(m.get("tool_calls", [])[1:] for m in request["messages"]) and _ONE_CALL[rule]
    if rule == "overflow_as_finish_reason":
        return is_long and completion(request, "", "model_context_window_exceeded")
    assert rule == "described_tools"
    words = (
        "Value '' at 'toolConfig.tools.11.member.toolSpec.description' failed to satisfy constraint"
    )
    return not all(function.get("description") for function in functions) and refusal(words)
