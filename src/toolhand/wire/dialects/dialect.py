"""What a family tells the scanner, and the pieces that families share."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from toolhand.messages.names import resolve
from toolhand.support.lenient import Cursor, Unreadable, loads_exact, read_arguments, unique

Schemas = Mapping[str, dict[str, Any]]
Written = tuple[str, dict[str, Any]]
NAME = r"[\w.-]{1,128}"

LAYOUT = re.compile(r"\A\r?\n|\n\Z")  # the line breaks that set a value apart from its tags
_FENCE = re.compile(r"\s*```(?:json)?")


class Source(Cursor):
    """A cursor in a reply, which knows the tools on offer."""

    def __init__(self, text: str, position: int, tools: Schemas) -> None:
        super().__init__(text, position)
        self.tools = tools
        self.name = ""  # the tool being read, for the report when reading fails
        self.opening = ""  # the text that began this call
        self.wrapped = False

    def arguments(self) -> dict[str, Any]:
        """Read a JSON object of arguments, fenced or not."""
        fenced = self.take(_FENCE)
        value = self.value()
        if fenced:
            self.take(_FENCE)
        return as_arguments(value)

    def up_to(self, closer: str) -> str:
        """Read raw text, and pass its closer."""
        start, end = self.position, self.text.find(closer, self.position)
        self.position = len(self.text) if end < 0 else end + len(closer)
        if end < 0:
            self.fail("a value is not closed")
        return self.text[start:end]

    def schema(self) -> dict[str, Any]:
        return self.tools.get(resolve(self.name, self.tools) or "", {})

    def properties(self) -> dict[str, Any]:
        return dict(self.schema().get("properties") or {})

    def typed(self, key: str, text: str) -> Any:
        return typed(text, self.properties().get(key))

    def call(self, pairs: list[tuple[str, Any]]) -> list[Written]:
        return [(self.name, unique(pairs))]


def json_body(source: Source) -> list[Written]:
    return [(source.name, source.arguments())]


class Thought(NamedTuple):
    """How reasoning opens and closes."""

    opener: str
    closer: str
    may_be_open: bool = False  # the template may put the opener in the prompt


class Dialect(NamedTuple):
    """One family's markers, as patterns without flags. Any body may be in any wrapper."""

    name: str
    body: str = ""  # how one call begins; its first group, if any, is the tool's name
    read: Callable[[Source], list[Written]] = json_body  # the rest; nothing if it is no call
    tag: str = ""  # a beginning that marks a call even with no wrapper
    bare: str = ""  # a beginning that may be a call, or ordinary text
    opener: str = ""  # wrappers before and after calls
    closer: str = ""
    header: str = ""  # tokens before and after a message, which mean nothing to a reader
    ending: str = ""
    thoughts: Sequence[Thought] = ()
    first_words: Sequence[str] = ()  # markers at the start of a reply that look like prose
    unfinished: str = ""  # the end of a stream so far, if it may still grow into a marker


def opening(names: str) -> str:
    """A tag's pattern, with any namespace, as in <seed:think> and <think:opensource>."""
    return rf"<(?:\w{{1,12}}[:|]|longcat_)?(?:{names})(?::\w{{1,16}})?>"


def closing(names: str) -> str:
    return f"</{opening(names)[1:]}"


def typed(text: str, schema: Any) -> Any:
    """A value that was bare text. Where its schema has a type, that is applied later."""
    if isinstance(schema, dict) and schema.keys() <= {"description", "default"}:
        with suppress(ValueError):
            return loads_exact(text)
    return text


def allows(schema: Any, kind: str) -> bool:
    return any(one.get("type") == kind for one in _options(schema))


def part_of(schema: Any, key: str) -> Any:
    """The schema of an array's items, or of an object's member."""
    for option in _options(schema):
        if part := option.get("items") or (option.get("properties") or {}).get(key):
            return part
    others = (option.get("additionalProperties") for option in _options(schema))
    return next((other for other in others if isinstance(other, dict)), {})


def _options(schema: Any) -> list[dict[str, Any]]:
    options = [schema, *(schema.get("anyOf") or ())] if isinstance(schema, dict) else []
    return [option for option in options if isinstance(option, dict)]


def as_arguments(value: Any) -> dict[str, Any]:
    if isinstance(value, str) and len(objects := read_arguments(value)) == 1:
        return objects[0]
    if value is None or value == []:
        return {}
    if not isinstance(value, dict):
        raise Unreadable("the arguments must be one JSON object")
    return value
