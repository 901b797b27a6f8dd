"""What a family tells the scanner, and the pieces that families share."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from toolhand.messages.names import resolve
from toolhand.support.lenient import Cursor, Unreadable, loads_exact, read_arguments, unique

Schemas = Mapping[str, dict[str, Any]]
Written = tuple[str, dict[str, Any]]
NAME = r"[\w.-]{1,128}"

_FENCE = re.compile(r"\s*```(?:json)?")


class Source(Cursor):
    """A cursor in a reply, which knows the tools on offer."""

    def __init__(self, text: str, position: int, tools: Schemas) -> None:
        super().__init__(text, position)
        self.tools = tools
        self.name = ""  # the tool being read, for the report when reading fails
        self.wrapped = False

    def arguments(self) -> dict[str, Any]:
        """Read a JSON object of arguments, fenced or not."""
        fenced = self.take(_FENCE)
        value = self.value()
        if fenced:
            self.take(_FENCE)
        return as_arguments(value)

    def properties(self) -> dict[str, Any]:
        schema = self.tools.get(resolve(self.name, self.tools) or "", {})
        return dict(schema.get("properties") or {})

    def from_tags(self, pairs: list[tuple[str, Any]]) -> list[Written]:
        """A call whose values were bare text. Its schema types them later, where it has types."""
        arguments, properties = unique(pairs), self.properties()
        for key, value in arguments.items():
            schema = properties.get(key)
            if isinstance(schema, dict) and schema.keys() <= {"description", "default"}:
                with suppress(ValueError, TypeError):
                    arguments[key] = loads_exact(value)
        return [(self.name, arguments)]


class Dialect(NamedTuple):
    """One family's markers, as patterns without flags. Any body may be in any wrapper."""

    name: str
    body: str  # how one call begins; its first group, if any, is the tool's name
    read: Callable[[Source], list[Written]]  # the rest of the call; nothing if it is no call
    tag: str = ""  # a beginning that marks a call even with no wrapper
    bare: str = ""  # a beginning that may be a call, or ordinary text
    opener: str = ""  # wrappers before and after calls
    closer: str = ""
    noise: str = ""  # tokens that mean nothing to a reader
    thought: tuple[str, str] | None = None  # how reasoning opens and closes
    unfinished: str = ""  # an ending that may still grow into one of the above


def json_body(source: Source) -> list[Written]:
    return [(source.name, source.arguments())]


def as_arguments(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and len(objects := read_arguments(value)) == 1:
        return objects[0]
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise Unreadable("the arguments must be one JSON object")
    return value
