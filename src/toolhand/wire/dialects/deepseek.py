"""DeepSeek's tokens. V3 puts the name after the separator, and V3.1 before it."""

from .dialect import NAME, Dialect, json_body


def _token(words: str) -> str:
    return f"<[|｜]{words.replace(' ', '[▁_ ]')}[|｜]>"


_SEPARATOR = _token("tool sep")

DIALECT = Dialect(
    "deepseek",
    body=rf"(?:function\s*{_SEPARATOR}\s*|(?={NAME}\s*{_SEPARATOR}))({NAME})\s*(?:{_SEPARATOR})?",
    read=json_body,
    opener=_token("tool calls? begin"),
    closer=_token("tool calls? end"),
    noise=_token("end of sentence") + r"\s*\Z",
)
