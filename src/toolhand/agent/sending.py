"""The rule for calls that send. It is pure, and docs/privacy.md states it for users.

It goes by where each value came from, and never by what it looks like, so no encoding hides a
secret. A choice among allowed pieces can still spell one, so the pieces are few.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from toolhand.function.outgoing import Outgoing, Verdict, spelt
from toolhand.session.provenance import Provenance
from toolhand.support.lenient import loads_exact
from toolhand.support.values import leaves

MAX_IN_A_CALL, MAX_FOR_A_PROMPT = 4, 12  # pieces
_MAX_CUTS = 60  # a longer value is one piece, or else asks
_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"  # and Hangul, whose words take endings
_LETTER = rf"[^\W{_HAN}]"  # of a script that has spaces
_CUT = re.compile(rf", |[ ，、]|(?<=[{_HAN}])(?=.)|(?=[{_HAN}])(?<=.)")
_SCHEME = re.compile("https?://")
# What may not touch an address, since it would then be part of another.
_BEFORE, _AFTER = r"(?<![A-Za-z0-9@./_+%=-])", r"(?![A-Za-z0-9@/_%=&~-]|[.:?#+][A-Za-z0-9])"
_PRIVATE = "This conversation holds private data"
_NOT_OWN = f"{_PRIVATE}, and this sends more than your own words and whole public values."


def judge(call: Outgoing, known: Provenance, sent_beside: int = 0) -> Verdict:
    """Whether a call must ask. `sent_beside` counts the pieces of calls that start with it."""
    if known.exposure == "none":
        return Verdict()
    words = "\n".join(known.words)
    strangers = [one for one in call.recipients if not _is_vouched_for(one, words, known.searched)]
    if strangers:
        return Verdict(
            f"It goes to {', '.join(strangers)}, which you did not name and no search returned. "
            "Something that the model read may have chosen that."
        )
    if known.exposure != "private":
        return Verdict()
    if len(call.values) > MAX_IN_A_CALL:
        return Verdict(_NOT_OWN)
    public = tuple(known.public)
    pieces = len(call.recipients) + sum(_pieces(v, words, public) for v in call.values)
    if pieces > MAX_IN_A_CALL:
        return Verdict(_NOT_OWN)
    if known.pieces_sent + sent_beside + max(pieces, 1) > MAX_FOR_A_PROMPT:
        return Verdict(f"{_PRIVATE}, and many small calls in a row could spell it out.")
    return Verdict(pieces=max(pieces, 1))


def _is_vouched_for(recipient: str, words: str, searched: list[str]) -> bool:
    if any(recipient in _values_in(result) for result in searched):
        return True
    # People leave out the scheme and the last slash, and models add them.
    for form in {recipient, _SCHEME.sub("", recipient, count=1)}:
        if (bare := form.removesuffix("/")) and bare.lower() in words.lower():
            pattern = f"{_BEFORE}{re.escape(bare)}/?{_AFTER}"
            if re.search(pattern, words) or re.search(pattern, words.lower()):
                return True
    return False


@lru_cache(512)  # the planner asks again at each step
def _pieces(value: str, words: str, public: tuple[str, ...]) -> int:
    """Into how few allowed pieces a value can be cut. If it cannot, more than a call may have."""

    def is_allowed(piece: str) -> bool:
        return any(piece in _values_in(result) for result in public) or _was_said(piece, words)

    if is_allowed(value):
        return 1
    cuts = [cut.span() for cut in _CUT.finditer(value[:2000])]
    start = count = 0
    while len(cuts) <= _MAX_CUTS and count < MAX_IN_A_CALL:
        ends = [(len(value), len(value)), *(cut for cut in reversed(cuts) if cut[0] > start)]
        longest = next((cut for cut in ends if is_allowed(value[start : cut[0]])), None)
        if not longest:
            break
        start, count = longest[1], count + 1
        if longest[0] == len(value):
            return count
    return MAX_IN_A_CALL + 1


def _was_said(piece: str, words: str) -> bool:
    """Whether the user wrote these whole words, in a row."""
    if not piece or piece != piece.strip() or re.fullmatch(rf"[\W{_HAN}]", piece):
        return False
    piece, words = piece.replace("’", "'"), words.replace("’", "'")
    if piece.lower() not in words.lower():
        return False
    # Letter case can carry a bit for each letter, so only the usual cases pass.
    for word in re.findall(f"{_LETTER}+", piece):
        if word not in (word.lower(), word.upper(), word.capitalize()) and word not in words:
            return False
    before = f"(?<!{_LETTER})" if re.match(_LETTER, piece[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, piece[-1]) else ""
    return bool(re.search(f"{before}{re.escape(piece)}{after}", words, re.I))


@lru_cache(256)
def _values_in(result: str) -> frozenset[str]:
    """The whole values of a JSON result, or else the result itself."""
    try:
        return frozenset(_spellings(loads_exact(result)))
    except ValueError:
        return frozenset([result.strip()])


def _spellings(value: Any) -> Iterator[str]:
    for leaf in leaves(value):
        yield spelt(leaf)
        if type(leaf) is float:  # models round coordinates
            yield from (spelt(round(leaf, places)) for places in range(1, 5))
