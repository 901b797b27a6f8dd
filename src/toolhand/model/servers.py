"""Finds what local servers drop in silence, with a 200. Hosted providers are never probed."""

import re

from toolhand.model.reader import Reader
from toolhand.model.transport import Transport

_LLAMA_CPP_BUILD = re.compile(r"b\d+-")


def may_be_llama_server(reader: Reader, body: bytes) -> bool:
    too_few_tokens = reader.usage.input_tokens < len(body) / 5
    return too_few_tokens or bool(_LLAMA_CPP_BUILD.match(reader.fingerprint))


async def drops_tools(transport: Transport) -> bool:
    """llama-server ignores `tools` when the model's template has none."""
    abilities = (await transport.probe("/props")).get("chat_template_caps")
    return isinstance(abilities, dict) and abilities.get("supports_tools") is False


async def ollama_context(transport: Transport, model: str) -> int | None:
    """Ollama drops old messages past this limit. It lists the limit once the model is loaded."""
    loaded = (await transport.probe("/api/ps")).get("models")
    for entry in loaded if isinstance(loaded, list) else ():
        names = (model.lower(), f"{model.lower()}:latest")
        if isinstance(entry, dict) and str(entry.get("name")).lower() in names:
            limit = entry.get("context_length")
            return limit if isinstance(limit, int) and limit > 0 else None
    return None
