"""Reads what is typed at a question about a call, in English or Chinese."""

import re
import unicodedata
from typing import Literal, NamedTuple

_YES = {"y", "yes", "ok", "okay", "是", "是的", "好", "好的", "可以", "行", "同意", "确认", "批准"}
_ALWAYS = {"a", "always", "总是", "始终"}
_NO = {"n", "no", "不", "否", "不要", "不行", "不用", "不可以", "不同意", "别", "拒绝", "取消"}
_FORBIDS = ("不要", "不行", "不用", "不可以", "别")  # Chinese puts no space before the reason
_SEPARATOR = re.compile(r"[,，、.。!！:：;；]+\s*|\s+")


class Answer(NamedTuple):
    verdict: Literal["yes", "always", "no"]
    reason: str = ""


def read_answer(typed: str) -> Answer | None:
    """None if it is unclear. A yes must stand alone, since "yes, but…" asks for another call."""
    first, *rest = _SEPARATOR.split(typed.strip(), maxsplit=1)
    word, reason = unicodedata.normalize("NFKC", first).lower(), "".join(rest)
    if word in _NO:
        return Answer("no", reason)
    if word.startswith(_FORBIDS):
        return Answer("no", typed.strip())
    if reason or word not in _YES | _ALWAYS:
        return None
    return Answer("yes" if word in _YES else "always")


def is_each(typed: str) -> bool:
    """Whether the user wants to decide on several calls one by one."""
    return unicodedata.normalize("NFKC", typed).strip().lower() in ("e", "each", "逐个", "逐一")
