"""Tools, calls and results as plain text, for an endpoint that has no native tools.

Each message is written from its own content alone, so a request still extends the last one.
Results are put in words, because small models copy any tag that they are shown.
"""

import json
import re
from typing import Any

from toolhand.messages.messages import Message, Reply, Results, User, last_prompt

_SPECIAL_TOKEN = re.compile(r"<(?=[|｜])")
_TICKS = re.compile("`{3,}")


def describe_tools(functions: list[dict[str, Any]]) -> str:
    """The text to append to the system message."""
    tools = "\n".join(map(signature, functions))
    return (
        "You are an assistant with tools. They really run, so you can do all that they do.\n"
        f"<tools>\n{tools}\n</tools>\n\n"
        "If you can answer from what you know, answer in plain text. "
        "When a tool fits the request, call it at once, by replying with only this:\n"
        '<tool_call>[{"name": "tool_name", "arguments": {"parameter": "value"}}]</tool_call>'
    )


def signature(function: dict[str, Any]) -> str:
    """Half the tokens of a JSON Schema, and small models do not mistake it for a call."""
    schema = function.get("parameters") or {}
    properties, required = schema.get("properties") or {}, schema.get("required") or ()
    listed = ", ".join(
        f"{k}{'' if k in required else '?'}: {_type(v)}" for k, v in properties.items()
    )
    notes = [
        f"  {k}: {v['description']}"
        for k, v in properties.items()
        if isinstance(v, dict) and "description" in v
    ]
    rest = {k: v for k, v in schema.items() if k not in ("type", "properties", "required") and v}
    notes += [f"  schema: {_json(rest)}"] if rest else []
    return "\n".join([f"- {function['name']}({listed}): {function.get('description', '')}", *notes])


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    schema = {key: value for key, value in schema.items() if key != "description"}
    if schema.keys() == {"anyOf"}:
        return " | ".join(map(_type, schema["anyOf"]))
    if schema.keys() - {"type"} == {"enum"}:
        return " | ".join(map(_json, schema["enum"]))
    return str(schema.get("type", "any")) if schema.keys() <= {"type"} else _json(schema)


def write_calls(calls: list[tuple[str, dict[str, Any]]]) -> str:
    """An assistant turn's calls, as the model was asked to write them."""
    listed = [{"name": name, "arguments": arguments} for name, arguments in calls]
    return f"<tool_call>{_json(listed)}</tool_call>"


def write_results(results: list[tuple[str, str]], question: str) -> str:
    """One round's (tool name, result) pairs as one user message."""
    asked = f": {question}" if len(question) <= 300 else "."
    return (
        f"{as_data(results)}\n\nCall a different tool only if something is still missing. "
        f"Otherwise use this data, quoting its values, to reply in plain text to my request{asked}"
    )


def answer_only(messages: list[Message]) -> list[Message]:
    """The conversation with no call in it to copy, and the results beside the question."""
    start, prompt = last_prompt(messages) or (0, User(""))
    rounds = (m.pairs for m in messages[start:] if isinstance(m, Results))
    results = list(dict.fromkeys((call.name, text) for pairs in rounds for call, text in pairs))
    asked = User(f"{as_data(results)}\n\nAnswer from this data, quoting its values: {prompt.text}")
    return [*without_calls(messages[:start]), asked if results else prompt]


def without_calls(messages: list[Message]) -> list[Message]:
    return [m for m in messages if isinstance(m, User) or (isinstance(m, Reply) and not m.calls)]


def imitates_a_call(text: str) -> bool:
    """A model with no tool to fit a question may fill in the form anyway."""
    return text.lstrip().startswith('[{"name"') and '"arguments"' in text


def as_data(results: list[tuple[str, str]]) -> str:
    return "\n\n".join(f"{name} returned this data:\n{fenced(text)}" for name, text in results)


def fenced(text: str) -> str:
    """A result cannot end its fence, or end its turn with a token such as <|im_end|>."""
    fence = "`" * max((len(ticks) + 1 for ticks in _TICKS.findall(text)), default=3)
    return f"{fence}\n{_SPECIAL_TOKEN.sub('&lt;', text)}\n{fence}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
