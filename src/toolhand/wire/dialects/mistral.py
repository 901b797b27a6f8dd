"""Mistral: [TOOL_CALLS], then name[ARGS]{…} or, in older models, a JSON array."""

from .dialect import NAME, Dialect, json_body

DIALECT = Dialect(
    "mistral",
    body=rf"({NAME})\s*(?:(?:\[CALL_ID\]\w+)?\[ARGS\]|(?=\{{))",
    read=json_body,
    opener=r"\[TOOL_CALLS\]",
    thought=(r"\[THINK\]", r"\[/THINK\]"),
    unfinished=r"\[/?[A-Z_]{0,10}",
)
