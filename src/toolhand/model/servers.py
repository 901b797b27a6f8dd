"""Asks llama-server and Ollama about their model."""

import re

from toolhand.model.protocol import Capabilities
from toolhand.model.remote import Remote
from toolhand.wire.encoding import Json

_SIZE = re.compile(r"(?<![a-zA-Z\d.])(\d+(?:\.\d+)?)([bBmM])(?![a-zA-Z\d])")


class LocalServer(Capabilities):
    def __init__(self, remote: Remote, model: str) -> None:
        self._probe, self._model = remote.probe, model

    async def drops_tools(self) -> bool:
        """Whether llama-server ignores `tools`, as it does when the model's template has none."""
        abilities = (await self._probe("/props")).get("chat_template_caps")
        return isinstance(abilities, dict) and abilities.get("supports_tools") is False

    async def context(self) -> int | None:
        """Ollama's limit, which it lists once the model is loaded."""
        limit = (await self._ollama_entry("/api/ps")).get("context_length")
        return limit if isinstance(limit, int) and limit > 0 else None

    async def size(self) -> float | None:
        """The size in the model's name, or else the one that the server gives."""
        if billions := _billions(self._model):
            return billions
        for entry in entries(await self._probe("models"), "data"):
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
