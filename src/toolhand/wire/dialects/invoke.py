"""Tags with the names in attributes: DeepSeek's DSML, MiniMax, Muse, MiniCPM and Kimi K3."""

import re
from functools import lru_cache

from toolhand.support.lenient import loads

from . import elements
from .dialect import NAME, Dialect, Source, Thought, Written, json_body
from .tags import Parameters

_DSML = r"[|｜]{1,2} ?DSML ?[|｜]{1,2} ?"
_PREFIX = rf"(?:{_DSML}|\w{{1,12}}:)?"
_WRAPPER = rf"{_DSML}(?:function_|tool_)?calls>"
_CALL = f"{_PREFIX}(?:invoke|(?:function|tool)(?:_call|_use)?)"
_PARAMETER = f"{_PREFIX}(?:param(?:eter)?|arg(?:ument)?)"
_NAMED = rf"""name=["']?({NAME})["']?"""
_CDATA = re.compile(r"<!\[CDATA\[(.*)\]\]>", re.S)
_ELEMENT = re.compile(rf"\s*(?:{elements.MINIMAX}|<{NAME}>)")
_JSON = re.compile(r"\s*(?=\{)")

_OPEN, _CLOSE, _SEP = r"<\|open\|>", r"<\|close\|>", r"<\|sep\|>"
_K3_PARAMETERS = Parameters(
    call=f"{_OPEN}call tool=",
    end=f"{_CLOSE}call{_SEP}",
    opener=rf'{_OPEN}argument key="({NAME})"(?: type="(\w+)")?{_SEP}',
    closer=f"{_CLOSE}argument{_SEP}",
)
_K3_JSON = re.compile(f'{_OPEN}json type="object"{_SEP}')


def read(source: Source) -> list[Written]:
    parameters = _parameters_in(source.opening.rpartition("<")[2].rpartition(" name=")[0])
    if source.take(_JSON):
        call = json_body(source)
        parameters.take_end(source)
        return call
    if _ELEMENT.match(source.text, source.position):
        return elements.read_until(source, parameters.end)
    return _read_parameters(source, parameters)


@lru_cache(16)
def _parameters_in(element: str) -> Parameters:
    """The patterns for one element's name, so that a value may hold another family's tags."""
    name = f"{_PREFIX}{re.split('[|｜: ]', element)[-1]}"
    return Parameters(
        call=f"<{name} name=",
        end=f"</{name}>",
        opener=rf"""<{_PARAMETER} {_NAMED}(?: string="(true|false)")? ?>""",
        closer=f"</{_PARAMETER}>",
    )


def _read_k3(source: Source) -> list[Written]:
    return json_body(source) if source.take(_K3_JSON) else _read_parameters(source, _K3_PARAMETERS)


def _read_parameters(source: Source, parameters: Parameters) -> list[Written]:
    pairs = []
    for opener, text in parameters.read(source):
        key, stated_type = opener.groups()
        if stated_type:
            pairs.append((key, text if stated_type in ("true", "string") else loads(text)))
        elif "<param " in opener[0] and (section := _CDATA.fullmatch(text)):  # MiniCPM
            pairs.append((key, section[1]))
        else:
            pairs.append((key, source.typed(key, text)))
    return source.call(pairs)


DIALECT = Dialect(
    "invoke",
    body=f"(?:{elements.MINIMAX})?<{_CALL} {_NAMED} ?>",
    read=read,
    tag=f"(?:{elements.MINIMAX})?<{_CALL} name=",
    opener=f"<{_WRAPPER}|{elements.MINIMAX}<tool_call>",
    closer=f"</{_WRAPPER}|{elements.MINIMAX}</tool_call>",
    ending=r"\[e~\[",
    unfinished=r"\](?:<(?:\]\w{0,7}(?:\[(?:>(?:\[(?:<[^>]{0,40})?)?)?)?)?)?",
)
KIMI_K3 = Dialect(
    "kimi-k3",
    body=rf'{_OPEN}call tool="({NAME})"(?: index="\d+")?{_SEP}',
    read=_read_k3,
    tag=f"{_OPEN}call tool=",
    opener=f"{_OPEN}tools{_SEP}",
    closer=f"{_CLOSE}(?:tools|json|call)(?:{_SEP})?",
    header=f"{_OPEN}response{_SEP}",
    ending=rf"{_CLOSE}(?:response|message){_SEP}|<\|end_of_msg\|>",
    thoughts=[Thought(f"{_OPEN}think{_SEP}", f"{_CLOSE}think{_SEP}", may_be_open=True)],
    unfinished=rf"(?:{_OPEN}|{_CLOSE})[\w ]{{0,10}}(?:<[|\w]{{0,5}})?",
)
