"""How much of a model's context a request takes, without its tokenizer."""

import string

_CHEAP = (string.ascii_letters + " ").encode()
_NOT_ASCII = bytes(range(128, 256))


class Window:
    def __init__(self, limit: int | None) -> None:
        self.limit = limit  # in tokens; learned when the user gave none
        self._scale = 1.0

    def tokens(self, text: bytes) -> float:
        """Digits and punctuation cost far more tokens for their bytes than words do."""
        dear = text.translate(None, _CHEAP)
        signs = len(dear.translate(None, _NOT_ASCII))
        return self._scale * ((len(text) - len(dear)) / 4.5 + (len(dear) - signs) / 3 + signs * 0.7)

    def calibrate(self, body: bytes, counted: int) -> None:
        scale = self._scale * counted / self.tokens(body)
        if 0.4 < scale < 3:  # anything else is no real count
            self._scale = scale

    def learn(self, limit: int) -> None:
        self.limit = min(limit, self.limit or limit)
