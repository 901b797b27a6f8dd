"""Makes text fit to send, and fit for a person to judge."""

import re
from collections.abc import Callable

from toolhand.support.patterns import compile_on_use

# Unicode calls these printable, yet they draw nothing: fillers, joiners and variation selectors.
_BLANK = compile_on_use(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    r"\U000e0100-\U000e01ef]"
)
_LAYOUT = "\n\t\u3000"  # the last is the wide space of ordinary Chinese text


def clean(text: str) -> str:
    """The text without lone surrogates, which a file's name can hold and a request cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _python_escape(character: str) -> str:
    return ascii(character)[1:-1]


def reveal(text: str, spell: Callable[[str], str] = _python_escape) -> str:
    """The text with each invisible or control character written as an escape."""
    hidden = (c for c in set(text).difference(_LAYOUT) if not c.isprintable() or _BLANK.match(c))
    escapes = {ord(character): spell(character) for character in hidden}
    return text.translate(escapes) if escapes else text


def fence_for(text: str) -> str:
    """A Markdown code fence that nothing in the text can end."""
    return "`" * max((len(run) + 1 for run in re.findall("`{3,}", text)), default=3)
