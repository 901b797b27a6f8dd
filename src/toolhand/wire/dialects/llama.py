"""Calls in Python's syntax, [name(key=value), …]: Llama 3.2 and 4, LFM, and Gemma 3."""

import re

from .dialect import NAME, Dialect, Source, Written

_CALL = re.compile(rf"\s*(print\()?({NAME})\(")


def read(source: Source) -> list[Written]:
    if not source.skip("["):
        return [_call(source)]
    calls = []
    while not source.skip("]"):
        calls.append(_call(source))
        source.skip(",")
    return calls


def _call(source: Source) -> Written:
    start = source.take(_CALL) or source.fail("a call is missing")
    source.name = start[2]
    arguments = source.members(")")
    if start[1] and not source.skip(")"):
        source.fail("a bracket is missing")
    return source.name, arguments


DIALECT = Dialect(
    "python",
    body=rf"(?=(?:\[\s*)?{NAME}\()",
    read=read,
    bare=rf"\[\s{{0,40}}{NAME}\(",
    opener=r"<\|(?:python_tag|python_start|tool_call_start)\|>|```tool_code\b",
    closer=r"<\|python_end\|>",
    ending=r"<\|eo[mt](?:_id)?\|>",
    unfinished=r"\[\s{0,40}[A-Za-z_][A-Za-z0-9_.-]{0,127}",
)
