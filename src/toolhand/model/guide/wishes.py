"""What a request wants done to the text that a file already has. When in doubt, the text stays."""

import re
from typing import Literal, cast

from toolhand.model.guide import addresses

type Wish = Literal["add", "change", "overwrite"]

_VERBS = {
    "overwrite": r"\boverwrite\b|replace (?:everything|the (?:whole|entire|content))"
    r"|覆盖(?!率)|清空",
    "add": r"\b(?:add|append|insert|put|save|write|copy|jot)\b"
    r"|[添追增]加|加[上入一到个进]|插入|写|保存",
    "change": r"\b(?:change|set|replace|update|rename|fix|correct|remove|delete|modify|edit|switch"
    r"|swap)\b|[改删]|[替换][成为换掉]|设[置为成]|调[到成为整]|更新|去掉",
}
_VERB = re.compile("|".join(f"(?P<{wish}>{verbs})" for wish, verbs in _VERBS.items()), re.I)
_NOT = re.compile(r"n['’]t\b|\b(?:not|never|without|instead|rather)\b|[不别勿]", re.I)
_SOURCE = r"(?:\b(?:from|of|copy|put) |从 ?){0}|{0} ?[里中]?的"
_MOST_FILES = 40
_QUOTED = re.compile("[“「『]")
_QUESTION = re.compile(
    r"(?:\A|[.?!] )\s*(?:what|which|who|when|where|why|how|is|are|does|did)\b|[什哪几吗]|多少", re.I
)


def wish_in(request: str) -> Wish | None:
    """The wish of the request's first verb. A later one may be part of the text to be written."""
    for address in addresses.written_in(request):
        request = request.replace(address, " ")
    for verb in _VERB.finditer(request):
        if not (verb["overwrite"] and _NOT.search(request, 0, verb.start())):
            return cast("Wish", verb.lastgroup)
    return None


def target_of(request: str) -> str | None:
    """The file that text is to go to, if a request names others for it to come from."""
    files = addresses.files_in(request)[:_MOST_FILES] if wish_in(request) == "add" else []
    others = [f for f in files if not re.search(_SOURCE.format(re.escape(f)), request, re.I)]
    return others[0] if len(others) == 1 < len(files) else None


def is_only_question(request: str) -> bool:
    return bool(_QUESTION.search(request)) and not wish_in(request)


def has_text_to_copy(request: str) -> bool:
    return bool(_QUOTED.search(request)) or (
        is_order_to_write(request) and wish_in(request) == "add"
    )


def is_order_to_write(request: str) -> bool:
    return bool(wish_in(request)) and not _QUESTION.search(request)
