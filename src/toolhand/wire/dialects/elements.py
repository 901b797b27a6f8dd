"""Tags named after the tool or its parameters: <save><path>a</path></save>, and MiniMax M3."""

import re
from typing import Any

from toolhand.support.lenient import MAX_DEPTH, unique

from .dialect import LAYOUT, NAME, Dialect, Source, Written, allows, json_body, part_of, typed

MINIMAX = r"\]<\]minimax\[>\["  # M3 puts this token before each of its own tags
_PREFIX = re.compile(rf"\s*(?=({MINIMAX})?)")


def read(source: Source) -> list[Written]:
    if source.name not in source.tools:
        return []
    end = f"</{re.escape(source.name)}>"
    if source.peek() == "{":
        call = json_body(source)
        source.take(re.compile(rf"\s*{end}"))
        return call
    # A page may have an element named like a tool, but not with its parameters inside.
    names = "|".join(map(re.escape, source.properties()))
    if names and re.compile(f"<(?:{names})>").match(source.text, source.position):
        return read_until(source, end)
    return []


def read_until(source: Source, end: str) -> list[Written]:
    """Read a call whose parameters are elements, up to the closing tag `end`."""
    prefix = (source.take(_PREFIX) or source.fail("a parameter is missing"))[1] or ""
    return source.call(_children(source, prefix, end, source.schema(), 0))


def _children(
    source: Source, prefix: str, end: str, schema: Any, depth: int
) -> list[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        source.fail("it is nested too deeply")
    pairs, opener = [], re.compile(rf"\s*{re.escape(prefix)}<({NAME})>")
    ending = re.compile(rf"\s*{re.escape(prefix)}{end}")
    while not source.take(ending):
        key = (source.take(opener) or source.fail("a parameter or the closing tag is missing"))[1]
        inner, closer = part_of(schema, key), f"{prefix}</{key}>"
        is_list, is_object = allows(inner, "array"), allows(inner, "object")
        if source.text.startswith(closer, source.position) and (is_list or is_object):
            source.position += len(closer)
            value: Any = [] if is_list else {}
        elif (prefix or is_list or is_object) and opener.match(source.text, source.position):
            parts = _children(source, prefix, f"</{re.escape(key)}>", inner, depth + 1)
            is_list = is_list or (not is_object and all(name == "item" for name, _ in parts))
            value = [part for _, part in parts] if is_list else unique(parts)
        else:
            text = source.up_to(closer)
            value = typed(text if prefix else LAYOUT.sub("", text), inner)
        pairs.append((key, value))
    return pairs


DIALECT = Dialect(
    "elements",
    body=f"<({NAME})>",
    read=read,
    bare=rf"<{NAME}>\s{{0,40}}[<{{]",
    unfinished=rf"(?<![^\n\0])<{NAME}>\s{{0,40}}",
)
