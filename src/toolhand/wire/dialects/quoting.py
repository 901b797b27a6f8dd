"""Tells a call that is made from one that is only shown, by the text around it."""

import re

_SIGN = re.compile(r"`+|~{3,}|\n[ \t]*>?")
_EXAMPLE = re.compile(
    r"for (?:example|instance)|e\.g\.|\b(?:an?|this|the) (?:example|sample)(?![./-]?\w)"
    r"|(?:example|sample|format|syntax|contains|says|reads|wrote)(?: is| call)?:\s*\Z"
    r"|looks? like(?: this|:)"
    r"|\b(?:I|you|it|one|model|call) (?:would|could|might)\b(?! like| be (?:happy|glad))"
    r"|\b(?:won't|will not|did not|didn't|not going to|shall I|should I|want me to)"
    r" (?:actually )?(?:run|call|execute|send|make|proceed)"
    r"|\b(?:show you (?:how|what|the (?:call|json|format))|demonstrate|illustrate)\b|演示|示范"
    r"|\bI (?:already |just )?(?:called|ran|made)\b"
    r"|例如|比如|示例|举例|例子|格式(?:如下|是|为)|像这样|内容如下|内容是[:：]\s*\Z"
    r"|(?:不会|没有|并未)(?:真的|实际)?(?:执行|调用)"
    r"|(?:是否|要我).{0,6}(?:执行|调用)|刚才.{0,4}调用",
    re.I,
)
_INTENT = re.compile(
    r"\b(?:let me|let's|I will|I'll|I need to|I am going to|I'm going to|calling|one moment)\b"
    r"|我来|让我|我将|我先|我会|我需要|我帮|我为|正在|马上|稍等",
    re.I,
)
_ONLY_SHOW = re.compile(
    r"(?:without|do not|don't|never) (?:actually )?(?:run|call|execut)|call (?:would )?looks? like"
    r"|(?:不要|别|不用|无需)(?:真的|实际)?(?:执行|调用|运行)|调用.{0,4}什么样",
    re.I,
)
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])(?=.)")
NEARBY = 200


class Quoting:
    """Follows Markdown's code fences, code spans and block quotes through a text."""

    def __init__(self) -> None:
        self._fence = self._span = ""
        self._block = False

    @property
    def inside(self) -> bool:
        return bool(self._fence or self._span or self._block)

    def advance(self, text: str, first: bool) -> None:
        for sign in _SIGN.findall("\n" + text if first else text):
            if sign[0] == "\n":
                self._span, self._block = "", sign[-1] == ">"
            elif self._fence:
                self._fence = "" if sign.startswith(self._fence) else self._fence
            elif self._span:
                self._span = "" if sign == self._span else self._span
            elif len(sign) >= 3:
                self._fence = sign
            else:
                self._span = sign


def is_shown(before: str, after: str, prompt: str) -> bool:
    """Whether the words beside a call present it as an example or a quotation."""
    line_before, line_after = before.rpartition("\n")[2], after.partition("\n")[0]
    is_indented_code = before.strip() and before.endswith(("\n\n    ", "\n\n\t"))
    if is_indented_code or line_before.endswith(('"', "'", "“", "「")):
        return True
    if line_before.strip()[-1:] not in ("", *".!。！") and line_after.strip():
        return True
    # "It might be raining. Let me check." is judged by its last sentence.
    last = _SENTENCE.split(before.strip())[-1]
    if _INTENT.search(last):
        before = last
    elif before.strip() and _ONLY_SHOW.search(prompt):
        return True
    return bool(_EXAMPLE.search(before) or _EXAMPLE.search(after))


def may_be_made(before: str, prompt: str) -> bool:
    """Whether text with no call markers can be a call: it opens the reply, or was announced."""
    return (not before.strip() or bool(_INTENT.search(before))) and not _ONLY_SHOW.search(prompt)
