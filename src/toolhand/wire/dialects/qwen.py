"""<function=name> with <parameter=key> values (Qwen3-Coder, Seed), or with JSON (Llama 3.1)."""

import re

from .dialect import LAYOUT, NAME, Dialect, Source, Written, json_body
from .tags import Parameters

_PARAMETERS = Parameters(
    call="<function=",
    end="</function>|(?=</tool_call>)",
    opener=rf"""<parameter=["']?({NAME})["']?>""",
    closer=r"</parameter>",
)
# Llama drifts to name={…}>, name({…}) and name[{…}].
_JSON, _AFTER_JSON = re.compile(r"\s*[=,(\[]?(?=\{)"), re.compile(r"[)\]]?>?")


def read(source: Source) -> list[Written]:
    if source.take(_JSON):
        call = json_body(source)
        source.take(_AFTER_JSON)
        return call
    pairs = [(opener[1], LAYOUT.sub("", text)) for opener, text in _PARAMETERS.read(source)]
    return source.call([(key, source.typed(key, text)) for key, text in pairs])


DIALECT = Dialect(
    "qwen-xml",
    body=rf"""<function=["']?({NAME})["']?>?""",
    read=read,
    tag=r"<function=\S",
    closer="</function>",
)
