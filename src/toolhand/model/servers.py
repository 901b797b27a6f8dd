"""Finds what local servers drop in silence, with a 200. Hosted providers are never probed."""

import re

from toolhand.model.transport import Transport
from toolhand.wire.encoding import Json
from toolhand.wire.reader import Reader

SMALL = 4.5  # billions of parameters
_SIZE = re.compile(r"(?<![a-zA-Z\d.])(\d+(?:\.\d+)?)([bBmM])(?![a-zA-Z\d])")
_LLAMA_CPP_BUILD = re.compile(r"b\d+-")


def may_be_llama_server(reader: Reader, body: bytes) -> bool:
    too_few_tokens = reader.usage.input_tokens < len(body) / 5
    return too_few_tokens or bool(_LLAMA_CPP_BUILD.match(reader.fingerprint))


async def is_small(transport: Transport, model: str) -> bool:
    """By the size in its name, or else by what llama-server or Ollama says."""
    if billions := _billions(model):
        return billions <= SMALL
    for entry in _entries(await transport.probe("models"), "data"):
        if isinstance(meta := entry.get("meta"), dict) and isinstance(meta.get("n_params"), int):
            return bool(meta["n_params"] <= SMALL * 1e9)
    details = _ollama_entry(await transport.probe("/api/tags"), model).get("details")
    size = details.get("parameter_size") if isinstance(details, dict) else None
    return 0 < _billions(str(size)) <= SMALL


def _billions(name: str) -> float:
    """The largest size named, since 30B-A3B is no small model."""
    sizes = [float(n) / (1000 if unit in "mM" else 1) for n, unit in _SIZE.findall(name)]
    return max((size for size in sizes if size > 0.05), default=0)  # 1M is a context length


async def drops_tools(transport: Transport) -> bool:
    """llama-server ignores `tools` when the model's template has none."""
    abilities = (await transport.probe("/props")).get("chat_template_caps")
    return isinstance(abilities, dict) and abilities.get("supports_tools") is False


async def ollama_context(transport: Transport, model: str) -> int | None:
    """Ollama drops old messages past this limit. It lists the limit once the model is loaded."""
    limit = _ollama_entry(await transport.probe("/api/ps"), model).get("context_length")
    return limit if isinstance(limit, int) and limit > 0 else None


def _ollama_entry(listing: Json, model: str) -> Json:
    names = (model.lower(), f"{model.lower()}:latest")
    return next((e for e in _entries(listing, "models") if str(e.get("name")).lower() in names), {})


def _entries(listing: Json, key: str) -> list[Json]:
    listed = listing.get(key)
    return (
        [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    )
