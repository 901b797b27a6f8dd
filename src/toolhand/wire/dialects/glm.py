"""GLM: a name, then <arg_key> and <arg_value> pairs, inside <tool_call>."""

from .dialect import NAME, Dialect, Source, Written
from .tags import Parameters

_PARAMETERS = Parameters(
    call="<tool_call>",
    end="</tool_call>",
    opener=rf"<arg_key>\s*({NAME})\s*</arg_key>\s*<arg_value>",
    closer="</arg_value>",
)


def read(source: Source) -> list[Written]:
    return source.from_tags([(opener[1], text) for opener, text in _PARAMETERS.read(source)])


DIALECT = Dialect("glm", body=rf"({NAME})(?=\s*(?:<arg_key>|</tool_call>))", read=read)
