"""What a call would send: each value that the model made up, and whom it picks to get them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from toolhand.function.options import ANY_ARGUMENT, recipient_names
from toolhand.function.tool import Tool
from toolhand.support.lenient import dumps, loads


class Outgoing(NamedTuple):
    values: list[str]
    recipients: list[str]


def outgoing(tool: Tool[..., Any], arguments: str) -> Outgoing:
    found, properties = Outgoing([], []), tool.parameters["properties"]
    for name, value in loads(arguments).items():
        if name not in properties:
            found.values.append(name)
        if not _is_a_set_choice(value, properties.get(name), tool.shape.defaults.get(name)):
            picks = tool.sends == ANY_ARGUMENT or name in recipient_names(tool.sends)
            kept = found.recipients if picks else found.values
            kept += _texts(value, dumps(tool.parameters))
    return found


def spelt(value: Any) -> str:
    """A JSON value as text, with 5.0 as 5."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else dumps(value)


def _is_a_set_choice(value: Any, schema: Any, default: Any) -> bool:
    """Whether the program wrote this value, and the model only picked it."""
    if isinstance(value, bool) or value in (None, "", [], {}):
        return True
    if type(default) in (str, int, float) and spelt(value) == spelt(default):
        return True
    options = [schema, *schema.get("anyOf", ())] if isinstance(schema, dict) else []
    return any(value in one.get("enum", ()) for one in options if isinstance(one, dict))


def _texts(value: Any, schema: str) -> Iterator[str]:
    """Every part of a value that can carry data. In a list, even a flag or an empty list can."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            if f"{dumps(key)}:{{" not in schema:
                yield key
            yield from _texts(item, schema)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _texts(item, schema)
    else:
        yield spelt(value)


class Verdict(NamedTuple):
    """Whether a call may send unasked."""

    why: str = ""  # it must ask; empty if it need not
    pieces: int = 0  # how many it uses up if it goes unasked
