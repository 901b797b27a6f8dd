"""Notices what a local server drops in silence, with a 200: the tools, or old messages."""

import re

from toolhand.messages import Request
from toolhand.model.endpoint import Endpoint
from toolhand.model.profile import Profile
from toolhand.model.protocol import Capabilities
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.quirks import Quirk
from toolhand.wire.reader import Reader

_LLAMA_CPP_BUILD = re.compile(r"b\d+-")
_MOST_ASKS = 3  # for Ollama's limit, which it never lists for a cloud model


class SilentLosses:
    def __init__(self, endpoint: Endpoint, server: Capabilities, profile: Profile) -> None:
        self._server, self._window = server, profile.window
        self._may_drop_tools = Quirk.PROMPTED not in profile.forbidden
        self._is_named_ollama = bool(endpoint.provider and endpoint.provider.name == "ollama")
        self._is_embedded, self._asks_left = not endpoint.url, _MOST_ASKS

    async def prepare(self) -> None:
        """Learn an embedded model's limit, which can be read before any request."""
        if self._is_embedded and self._asks_left:
            await self._learn_context()

    async def check_tools(self, body: bytes, reader: Reader) -> None:
        """Raise Failure if a reply with no call comes from a server that ignored the tools."""
        has_too_few_tokens = reader.usage.input_tokens < len(body) / 5
        if self._may_drop_tools and (
            has_too_few_tokens or _LLAMA_CPP_BUILD.match(reader.fingerprint)
        ):
            if await self._server.drops_tools():
                raise Failure.needing(Quirk.PROMPTED, "The server does not support tools")
            self._may_drop_tools = False

    async def check_history(self, request: Request, body: bytes, reader: Reader) -> None:
        """Raise Failure if Ollama cannot have seen all of the request."""
        window, counted = self._window, reader.usage.input_tokens
        is_ollama = reader.fingerprint == "fp_ollama" or self._is_named_ollama
        if is_ollama and self._asks_left:
            await self._learn_context()
        if not window.limit:
            return
        if is_ollama and max(window.size(request, body), counted + 1) >= window.limit:
            raise Failure(
                f"The context length is {window.limit} tokens, and Ollama drops what does not "
                "fit. Send less, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
                Kind.OVERFLOW,
            )
        window.calibrate(request, body, counted)

    async def _learn_context(self) -> None:
        self._asks_left -= 1
        if limit := await self._server.context():
            self._window.learn(limit)
            self._asks_left = 0
