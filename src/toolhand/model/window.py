"""How much of a model's context a request takes, without its tokenizer."""

import string

from toolhand.messages import Message, Request, User
from toolhand.wire.encoding import Json, encode

_CHEAP = (string.ascii_letters + " ").encode()
_NOT_ASCII = bytes(range(128, 256))
MEDIA_TOKENS = 768  # as Ollama counts an image


class Window:
    def __init__(self, limit: int | None) -> None:
        self.limit = limit  # in tokens; learned when the user gave none
        self._scale = 1.0

    def tokens(self, text: bytes) -> float:
        """About how many tokens a text has. Digits and signs cost far more than letters."""
        dear = text.translate(None, _CHEAP)
        signs = len(dear.translate(None, _NOT_ASCII))
        return self._scale * ((len(text) - len(dear)) / 4.5 + (len(dear) - signs) / 3 + signs * 0.7)

    def size(self, request: Request, body: bytes) -> float:
        """About how many tokens a request has. An image's bytes are not text."""
        media = (
            MEDIA_TOKENS - self.tokens(encode(part))
            for part in media_in(request.transcript.messages)
        )
        return self.tokens(body) + sum(media)

    def calibrate(self, request: Request, body: bytes, counted: int) -> None:
        """Correct later estimates by the endpoint's count of a request that is all text."""
        scale = self._scale * counted / self.tokens(body)
        if 0.4 < scale < 3 and not media_in(
            request.transcript.messages
        ):  # any other scale is from no real count
            self._scale = scale

    def learn(self, limit: int) -> None:
        self.limit = min(limit, self.limit or limit)


def media_in(messages: list[Message]) -> list[Json]:
    prompts = (m.parts for m in messages if isinstance(m, User) and m.parts)
    return [part for parts in prompts for part in parts if part["type"] != "text"]
