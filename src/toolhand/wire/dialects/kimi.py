"""Kimi: functions.name:0, then the arguments, between section tokens."""

from .dialect import NAME, Dialect, json_body

DIALECT = Dialect(
    "kimi",
    body=rf"({NAME})(?::\d+)?\s*<\|tool_call_argument_begin\|>",
    read=json_body,
    opener=r"<\|tool_calls?(?:_section)?_begin\|>",
    closer=r"<\|tool_calls?(?:_section)?_end\|>",
    thought=("◁think▷", "◁/think▷"),
    unfinished=r"◁[/\w]{0,6}",
)
