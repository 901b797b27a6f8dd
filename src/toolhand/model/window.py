"""How much of a model's context a request takes, without its tokenizer."""

import string

from toolhand.messages import Message, Request, ToolResults, User
from toolhand.messages.media import Image
from toolhand.wire.encoding import Json, encode
from toolhand.wire.images import image_part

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
        media = media_in(request.transcript.messages)
        parts = (image_part(one) if isinstance(one, Image) else one for one in media)
        return self.tokens(body) + sum(MEDIA_TOKENS - self.tokens(encode(part)) for part in parts)

    def calibrate(self, request: Request, body: bytes, counted: int) -> None:
        """Correct later estimates by the endpoint's count of a request that is all text."""
        scale = self._scale * counted / self.tokens(body)
        is_plausible = 0.4 < scale < 3  # any other scale is from no real count
        if is_plausible and not media_in(request.transcript.messages):
            self._scale = scale

    def learn(self, limit: int) -> None:
        self.limit = min(limit, self.limit or limit)


def media_in(messages: list[Message]) -> list[Image | Json]:
    """The images, and the imported parts that are not text."""
    found: list[Image | Json] = []
    for message in messages:
        if isinstance(message, User):
            found += message.images
            found += [part for part in message.parts or () if part["type"] != "text"]
        elif isinstance(message, ToolResults) and message.images:
            found += [image for images in message.images.values() for image in images]
    return found
