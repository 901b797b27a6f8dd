"""What tools are called inside a script."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from toolhand.function.tool import Tool
from toolhand.messages.names import safe_name

TOGETHER = "together"


def functions(tools: Mapping[str, Tool[..., Any]]) -> dict[str, Tool[..., Any]]:
    """The tools by their names as functions: the name that the model is sent, and their own."""
    named = {name: one for name, one in tools.items() if is_free(name)}
    for name, one in tools.items():
        if safe_name(name) != name or name not in named:
            spelt = re.sub(r"\W", "_", safe_name(name))
            while spelt in named or not is_free(spelt):
                spelt += "_tool"
            named[spelt] = one
    return named


def is_identifier(name: str) -> bool:
    is_as_parsed = unicodedata.is_normalized("NFKC", name)
    return name.isidentifier() and is_as_parsed and not keyword.iskeyword(name)


def is_free(name: str) -> bool:
    return is_identifier(name) and name != TOGETHER and not hasattr(builtins, name)
