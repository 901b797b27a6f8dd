"""Gemma 4 and FunctionGemma: call:name{key:value}, with tokens for quotes."""

from .dialect import NAME, Dialect, Source, Written


def read(source: Source) -> list[Written]:
    arguments = source.members(")") if source.skip("(") else source.arguments()
    return [(source.name, arguments)]


DIALECT = Dialect(
    "gemma",
    body=rf"call:({NAME})",
    read=read,
    opener=r"<\|tool_call>|<start_function_call>",
    closer=r"<tool_call\|>|<end_function_call>",
    noise=r"<(?:end_of_turn|turn\|)>\s*\Z",
    thought=(r"<\|channel>thought", r"<channel\|>"),
    unfinished=r"<\|channel>\w{0,6}",
)
