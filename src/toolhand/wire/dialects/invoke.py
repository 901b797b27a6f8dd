"""<invoke name="…"> with <parameter name="…"> values: MiniMax, and DeepSeek's DSML."""

from toolhand.support.lenient import loads

from .dialect import NAME, Dialect, Source, Written
from .tags import Parameters

_DSML = r"[|｜]{1,2} ?DSML ?[|｜]{1,2} ?"
_PREFIX = rf"(?:{_DSML})?"
_WRAPPER = rf"(?:minimax:tool_call|{_DSML}(?:function_|tool_)?calls)>"
_PARAMETERS = Parameters(
    call=rf"<{_PREFIX}invoke name=",
    end=rf"</{_PREFIX}invoke>",
    opener=rf"""<{_PREFIX}parameter name=["']?({NAME})["']?(?: string="(true|false)")? ?>""",
    closer=rf"</{_PREFIX}parameter>",
)


def read(source: Source) -> list[Written]:
    pairs = [
        (opener[1], loads(text) if opener[2] == "false" else text)
        for opener, text in _PARAMETERS.read(source)
    ]
    return source.from_tags(pairs)


DIALECT = Dialect(
    "invoke",
    body=rf"""<{_PREFIX}invoke name=["']?({NAME})["']? ?>""",
    read=read,
    tag=rf"<{_PREFIX}invoke name=",
    opener=f"<{_WRAPPER}",
    closer=f"</{_WRAPPER}",
)
