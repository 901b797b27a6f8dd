"""Messages with a channel or a recipient: gpt-oss, whose tokens some servers strip, and Muse."""

from .dialect import NAME, Dialect, Thought

_START = r"<\|start\|>assistant"
_CHANNEL = r"<\|channel\|>(?:commentary|analysis)"
_MESSAGE = r"<\|message\|>"
_TO = rf"(?:(?:{_CHANNEL}|assistant(?:commentary)?|commentary) ?| )?to="

DIALECT = Dialect(
    "harmony",
    body=rf"{_TO}({NAME})(?:\s|{_CHANNEL}|<\|constrain\|>|json|code|{_MESSAGE})*+",
    tag=rf"{_TO}functions\.",
    closer=r"<\|call\|>",
    header=rf"{_START}|<\|channel\|>(?:final|commentary) ?(?:<\|constrain\|>\w+)?{_MESSAGE}"
    r"|\Aassistantfinal",
    ending=r"<\|(?:end|return)\|>",
    thoughts=[
        Thought(
            rf"<\|channel\|>analysis{_MESSAGE}"
            r"|\Aanalysis(?=[A-Z\u4e00-\u9fff][\s\S]*assistant(?:final|commentary))",
            r"<\|end\|>|assistantfinal|(?=assistantcommentary)",
        )
    ],
    first_words=[
        f"{start}to=functions." for start in ("", "commentary ", "assistantcommentary ", "analysis")
    ],
    unfinished=rf"<\|(?:start|channel|end)\|>(?:(?!{_MESSAGE})[^\n]){{0,160}}"
    r"|\Aanalysis[A-Z\u4e00-\u9fff][\s\S]*",
)
MUSE = Dialect(
    "muse",  # its calls are in the dialect "invoke"
    header=rf" ?to=(?!functions\.|self<){NAME}{_MESSAGE}",
    thoughts=[Thought(f" ?to=self{_MESSAGE}", r"<\|eom\|>")],
    unfinished=r"\A ?to=[\w.-]{0,128}(?:<[|\w]{0,9})?",
)
