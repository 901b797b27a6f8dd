"""The names of the models that an endpoint serves."""

import asyncio
lazy import difflib

import msgspec

from toolhand import EndpointError, Model, UsageError
from toolhand.model.remote import Remote
from toolhand.model.retry import to_error
from toolhand.model.servers import entries
from toolhand.support import http
from toolhand.wire.failure import Failure, Kind

_SECONDS = 10


def listed(model: Model) -> list[str]:
    """What this model's endpoint lists, in order. It is empty if the endpoint has no list."""
    if not isinstance(remote := model.client.transport, Remote):
        return []
    try:
        return asyncio.run(_fetch(remote))
    except Failure as failure:
        if failure.status in (404, 405):
            return []
        raise to_error(failure, model.endpoint, model.secrets) from None


async def _fetch(remote: Remote) -> list[str]:
    try:
        async with asyncio.timeout(_SECONDS), await remote.open("GET", "models", b"") as response:
            listing = msgspec.json.decode(await http.read(response))
    except (TimeoutError, *http.ERRORS):
        raise Failure(f"No whole list came in {_SECONDS} s", Kind.UNREACHABLE) from None
    except msgspec.DecodeError:
        return []
    found = entries(listing if isinstance(listing, dict) else {"data": listing}, "data")
    return sorted({str(entry["id"]) for entry in found if entry.get("id")})


def confirm(model: Model) -> bool:
    """Whether the endpoint lists this model. Raise UsageError if it lists only others."""
    try:
        names = listed(model)
    except EndpointError:  # a key may be allowed to chat and not to list
        return False
    # Gemini lists models/NAME, Ollama NAME:latest, and OpenRouter takes NAME:nitro.
    known = {name.removeprefix("models/").removesuffix(":latest") for name in names} | set(names)
    if names and not known & {model.name, model.name.rpartition(":")[0] if _routes(model) else ""}:
        nearest = ", ".join(difflib.get_close_matches(model.name, names, 5, cutoff=0))
        raise UsageError(
            f"The endpoint does not list {model.name}, so the model is unchanged. The nearest "
            f"are: {nearest}. To use a name that is not listed, start toolhand with --model."
        )
    return bool(names)


def _routes(model: Model) -> bool:
    return bool((provider := model.endpoint.provider) and provider.name == "openrouter")
