"""What a request wants done to the text that a file already has. When in doubt, the text stays."""

import re
from typing import Literal

from toolhand.model.guide import addresses

type Wish = Literal["add", "change", "overwrite"]

_VERB = re.compile(
    r"(?P<add>\b(?:add|append|insert|put|save|write|copy|jot)\b|[添追增]加|加[上入一到个进]|插入|写[上入到进]|保存)"
    r"|\b(?:change|set|replace|update|rename|fix|correct|remove|delete|modify|edit|switch|swap)\b"
    r"|[改删]|[替换][成为换掉]|设[置为成]|调[到成为整]|更新|去掉",
    re.I,
)
_OVERWRITE = re.compile(
    r"overwrit|replace (?:everything|the (?:whole|entire|content))|覆盖|清空", re.I
)
_NOT = re.compile(r"(?:n't|\b(?:not|never|without)) (?:\w+ )?\Z|[不别勿]\w?\Z", re.I)
_FROM = re.compile(r"(?:\b(?:from|of) |从 ?)\Z", re.I)
_QUESTION = re.compile(
    r"\A\s*(?:what|which|who|when|where|why|how|is|are|does|did)\b|[什哪几吗]|多少", re.I
)


def wish_in(request: str) -> Wish | None:
    """The wish of the request's first verb. A later one may be part of the text to be written."""
    for address in addresses.written_in(request):
        request = request.replace(address, " ")
    if any(not _NOT.search(request[: m.start()][-30:]) for m in _OVERWRITE.finditer(request)):
        return "overwrite"
    verb = _VERB.search(request)
    return verb and ("add" if verb["add"] else "change")


def target_of(request: str) -> str | None:
    """The file that text is to go to, if a request names others for it to come from."""
    files = addresses.files_in(request)
    if len(files) < 2 or wish_in(request) != "add":
        return None
    if any(addresses.is_listed(file, request) for file in files):
        return None
    return next((f for f in reversed(files) if not _FROM.search(request.partition(f)[0])), None)


def is_order_to_write(request: str) -> bool:
    return bool(wish_in(request)) and not _QUESTION.search(request)
