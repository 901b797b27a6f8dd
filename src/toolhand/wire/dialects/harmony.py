"""gpt-oss: channels for reasoning, calls and the answer. Some servers strip the tokens."""

from .dialect import NAME, Dialect, json_body

_START = r"(?:<\|start\|>assistant ?)?"
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_TO = rf"(?:<\|start\|>assistant|{_START}{_CHANNEL}|assistant(?:commentary)?|\Acommentary) ?to="
_FIRST_WORDS = ("commentary to=functions.", "analysis", "assistantcommentary to=functions.")
_BEGUN = "|".join(word[:size] for word in _FIRST_WORDS for size in range(2, len(word) + 1))

DIALECT = Dialect(
    "harmony",
    body=rf"{_TO}({NAME})(?:\s|{_CHANNEL}|<\|constrain\|>|json|code|<\|message\|>)*+",
    read=json_body,
    tag=rf"{_TO}functions\.",
    closer=r"<\|call\|>",
    noise=rf"{_START}<\|channel\|>(?:final|commentary) ?(?:<\|constrain\|>\w+)?<\|message\|>"
    r"|<\|(?:end|return)\|>(?=<\|start\|>|\s*\Z)|\Aassistantfinal",
    thought=(
        rf"{_START}<\|channel\|>analysis<\|message\|>"
        r"|\Aanalysis(?=[A-Z\u4e00-\u9fff][\s\S]*assistant(?:final|commentary))",
        r"<\|end\|>|assistantfinal|(?=assistantcommentary)",
    ),
    unfinished=r"<\|(?:start|channel|end)\|>(?:(?!<\|message\|>)[^\n]){0,160}"
    rf"|\A(?:[ac]|{_BEGUN}|analysis[A-Z\u4e00-\u9fff][\s\S]*)",
)
