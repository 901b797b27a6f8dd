"""A JSON object with a name and arguments: bare, fenced, or in tags as Hermes and Qwen write it."""

import re
from typing import Any

from toolhand.support.lenient import Unreadable, loads

from .dialect import NAME, Dialect, Source, Thought, Written, as_arguments, closing, opening

_NAMES = ("name", "tool", "tool_name", "function", "function_name", "action")
_ARGUMENTS = ("arguments", "parameters", "args", "params", "input", "tool_input", "action_input")
_ENVELOPES = ("tool_calls", "tool_call", "function_call", "function")
_LABELS = ("id", "type", "index", "tool_call_id")
_KEY = "|".join((*_NAMES, *_ARGUMENTS[:2], *_ENVELOPES, *_LABELS))
_NAMED = re.compile(rf"""["']name["']\s*:\s*["']({NAME})["']\s*,\s*["'](?:argu|para)""")
_TAGS = "tool_?calls?|function_?calls?|tools|tool_use|TOOL_?CALLS?"
_THINK = "think|think_fast(?:er)?"
# Tags that a prompt or a fine-tune teaches.
_OTHER_THOUGHTS = ("thinking", "thoughts?", "reasoning", "scratch_?pad", "antThinking")


def read(source: Source) -> list[Written]:
    if named := _NAMED.search(source.text, source.position, source.position + 300):
        source.name = named[1]
    start = source.position
    try:
        value = source.value()
    except Unreadable:
        written = source.text[start : source.position].rstrip()
        if not (written.endswith("}") and source.text.startswith("</tool_call>", source.position)):
            raise
        value = loads(written + "}")  # the tag shows that only the last brace is missing
    calls = _calls(value, source.wrapped)
    if source.wrapped and not calls:
        raise Unreadable('a call needs "name" and "arguments"')
    return calls


def _calls(value: Any, wrapped: bool) -> list[Written]:
    if isinstance(value, list):
        groups = [_calls(item, wrapped) for item in value]
        return [call for group in groups for call in group] if all(groups) else []
    if not isinstance(value, dict):
        return []
    keys = [key for key in value if key not in _LABELS]
    if len(keys) == 1 and keys[0] in _ENVELOPES and not isinstance(value[keys[0]], str):
        return _calls(value[keys[0]], wrapped)
    name = next((key for key in _NAMES if isinstance(value.get(key), str)), None)
    if name is None:  # Apertus has the name as the only key
        is_keyed = wrapped and len(value) == 1 and all(type(v) is dict for v in value.values())
        return list(value.items()) if is_keyed else []
    rest = [key for key in keys if key != name]
    if len(rest) == 1 and rest[0] in _ARGUMENTS:
        arguments = as_arguments(value[rest[0]])
        is_definition = arguments.get("type") == "object" and "properties" in arguments
        return [] if is_definition else [(value[name], arguments)]
    if {"description", "parameters"} <= set(rest):  # a tool's definition
        return []
    # Inside a wrapper the arguments may stand beside the name.
    return [(value[name], {k: v for k, v in value.items() if k != name})] if wrapped else []


DIALECT = Dialect(
    "json",
    body=r"(?=(?:\[\s*)?\{)",
    read=read,
    bare=rf"""(?:\[\s{{0,40}})?\{{\s{{0,40}}["'](?:{_KEY})["']""",
    opener=rf"{opening(_TAGS)}|```tool_call\b",
    closer=closing(_TAGS),
    ending=r"<\|(?:im_end|endoftext)\|>|<SPECIAL_12>|<[|｜]hy_eos[:\w]*[|｜]>",
    thoughts=[
        Thought(opening(_THINK), closing(_THINK), may_be_open=True),
        *(Thought(f"<{tag}>", f"</{tag}>") for tag in _OTHER_THOUGHTS),
        Thought(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    ],
    unfinished=r"""(?:\[\s{0,40})?\{\s{0,40}(?:["']\w{0,16})?|\[\s{0,40}""",
)
