"""A name, then <arg_key> and <arg_value> pairs: GLM, Ling, Laguna, Hunyuan, LongCat and others."""

from .dialect import NAME, Dialect, Source, Written, closing, opening
from .tags import Parameters

_PARAMETERS = Parameters(
    call=opening("tool_call"),
    end=closing("tool_call"),
    opener=rf"{opening('arg_key')}\s*({NAME})\s*{closing('arg_key')}\s*"
    rf"(?:{opening('arg_type')}[^<]*{closing('arg_type')}\s*)?{opening('arg_value')}",
    closer=closing("arg_value"),
)


def read(source: Source) -> list[Written]:
    pairs = [(opener[1], text) for opener, text in _PARAMETERS.read(source)]
    return source.call([(key, source.typed(key, text)) for key, text in pairs])


DIALECT = Dialect(
    "glm",
    body=rf"({NAME})(?:{opening('tool_sep')}|(?=\s*(?:{opening('arg_key')}|{closing('tool_call')})))",
    read=read,
)
