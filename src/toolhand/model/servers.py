"""Asks llama-server and Ollama about their model, and notices what they drop in silence."""

import re

from toolhand.messages import Request
from toolhand.model.endpoint import Endpoint
from toolhand.model.profile import Profile
from toolhand.model.protocol import Capabilities
from toolhand.model.remote import Remote
from toolhand.support.patterns import compile_on_use
from toolhand.wire.encoding import Json, encode
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.images import latest_image
from toolhand.wire.quirks import Quirk
from toolhand.wire.reader import Reader

_LLAMA_CPP_BUILD = re.compile(r"b\d+-")
_MOST_ASKS = 3  # for Ollama's limit, which it never lists for a cloud model
_SIZE = compile_on_use(r"(?<![a-zA-Z\d.])(\d+(?:\.\d+)?)([bBmM])(?![a-zA-Z\d])")


class LocalServer(Capabilities):
    def __init__(self, remote: Remote, model: str) -> None:
        self._probe, self._model = remote.probe, model

    async def drops_tools(self) -> bool:
        """Whether llama-server ignores `tools`, as it does when the model's template has none."""
        props = await self._probe("/props", model=self._model)  # a router serves several
        abilities = props.get("chat_template_caps")
        return isinstance(abilities, dict) and abilities.get("supports_tools") is False

    async def is_blind(self) -> bool:
        """Whether llama-server or Ollama says that its model has no vision."""
        modalities = (await self._probe("/props", model=self._model)).get("modalities")
        if isinstance(modalities, dict):
            return modalities.get("vision") is False
        entry = await self._ollama_entry("/api/tags")
        if entry and "capabilities" not in entry:
            entry = await self._probe("/api/show", encode({"model": self._model}))
        abilities = entry.get("capabilities")
        return isinstance(abilities, list) and "vision" not in abilities

    async def context(self) -> int | None:
        """Ollama's limit, which it lists once the model is loaded."""
        limit = (await self._ollama_entry("/api/ps")).get("context_length")
        return limit if isinstance(limit, int) and limit > 0 else None

    async def size(self) -> float | None:
        """The size in the model's name, or else the one that the server gives."""
        if billions := _billions(self._model):
            return billions
        listed = entries(await self._probe("models"), "data")
        # A server of one model answers to any name, but a router lists all that it has.
        for entry in [one for one in listed if len(listed) == 1 or one.get("id") == self._model]:
            if isinstance(meta := entry.get("meta"), dict) and type(meta.get("n_params")) is int:
                return float(meta["n_params"] / 1e9)
        details = (await self._ollama_entry("/api/tags")).get("details")
        return _billions(str(details.get("parameter_size"))) if isinstance(details, dict) else None

    async def _ollama_entry(self, path: str) -> Json:
        names = (self._model.lower(), f"{self._model.lower()}:latest")
        listed = entries(await self._probe(path), "models")
        return next((entry for entry in listed if str(entry.get("name")).lower() in names), {})


def _billions(name: str) -> float:
    """The largest size named, since 30B-A3B is no small model."""
    sizes = [float(n) / (1000 if unit in "mM" else 1) for n, unit in _SIZE.findall(name)]
    return max((size for size in sizes if size > 0.05), default=0)  # 1M is a context length


def entries(listing: Json, key: str) -> list[Json]:
    listed = listing.get(key)
    return [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []


class SilentLosses:
    def __init__(self, endpoint: Endpoint, server: Capabilities, profile: Profile) -> None:
        self._server, self._profile, self._window = server, profile, profile.window
        self._may_drop_tools = Quirk.PROMPTED not in profile.forbidden
        self._may_be_blind = Quirk.NO_IMAGES not in profile.forbidden
        self._is_named_ollama = bool(endpoint.provider and endpoint.provider.name == "ollama")
        self._asks_left = _MOST_ASKS

    async def check_images(self, request: Request) -> None:
        """Raise Failure before an image goes to a server that says that it cannot see."""
        if self._may_be_blind and latest_image(request.transcript) is not None:
            if await self._server.is_blind():
                raise Failure.needing(Quirk.NO_IMAGES, "The model does not support images")
            self._may_be_blind = False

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
        if is_ollama:
            self._profile.assume(Quirk.ONE_SYSTEM)  # it would move later ones to the top
            await self.learn_context()
        if not window.limit:
            return
        if is_ollama and max(window.size(request, body), counted + 1) >= window.limit:
            raise Failure(
                f"The context length is {window.limit} tokens, and Ollama drops what does not "
                "fit. Send less, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
                Kind.OVERFLOW,
            )
        window.calibrate(request, body, counted)

    async def learn_context(self) -> None:
        if self._asks_left > 0:
            self._asks_left -= 1
            if limit := await self._server.context():
                self._window.learn(limit)
                self._asks_left = 0
