"""Where the text in a conversation came from. It is folded from the log, not from the view."""

from typing import Literal

from msgspec import Struct

from toolhand.messages import Origin

_MAX_KEPT = 64_000  # characters of each kind. Forgetting older ones can only cause a question.


class Provenance(Struct, omit_defaults=True):
    # The most that the model has seen. It is private until a conversation is seen to begin.
    exposure: Literal["none", "outside", "private"] = "private"
    words: list[str] = []  # the user's own
    public: list[str] = []  # results, those of searches included
    searched: list[str] = []
    pieces_sent: int = 0  # unasked while private, since the user's last prompt

    def add_words(self, text: str) -> None:
        _keep(self.words, text[-_MAX_KEPT:])

    def add(self, origin: Origin, text: str = "") -> None:
        if origin == "private":
            self.exposure = "private"
        elif origin != "none" and self.exposure == "none":
            self.exposure = "outside"
        if origin in ("public", "search"):
            _keep(self.public, text)
        if origin == "search":
            _keep(self.searched, text)


def _keep(texts: list[str], text: str) -> None:
    if 0 < len(text) <= _MAX_KEPT:
        texts.append(text)
        del texts[:-200]
        while sum(map(len, texts)) > _MAX_KEPT:
            del texts[0]
