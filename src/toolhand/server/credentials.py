"""Who a request is from, and which key it brings."""

import hashlib
from typing import Any, NamedTuple

from aiohttp import web

TOKEN_HEADER = "X-Toolhand-Token"
AZURE_HEADER = "api-key"
_CHAT_HEADER = "X-OpenWebUI-Chat-Id"
_USER_HEADERS = ["X-OpenWebUI-User-Id", "X-OpenWebUI-User-Email", _CHAT_HEADER]
_USER_HEADERS += ["X-Forwarded-User", "X-Forwarded-Email"]
_GROUP_HEADERS = ["OpenAI-Organization", "OpenAI-Project"]


def keys_of(request: web.Request) -> list[str]:
    """Its API keys, from the headers that OpenAI, Anthropic and Azure use."""
    headers = request.headers
    bearer = headers.get("Authorization", "").partition(" ")[2]
    given = bearer, headers.get("x-api-key", ""), headers.get(AZURE_HEADER, "")
    return [key.strip() for key in given if key.strip()]


def client_of(request: web.Request) -> bytes:
    """A digest of its address and keys."""
    return hashlib.sha256(ascii((request.remote, keys_of(request))).encode()).digest()


def names_its_chat(request: web.Request) -> bool:
    """Whether it has an id of its own. Temporary chats share an id that begins "local"."""
    id = request.headers.get(_CHAT_HEADER, "")
    return bool(id) and not id.startswith("local")


class Person(NamedTuple):
    """What tells a client's users apart."""

    names: tuple[str, ...]  # each of one user, or empty
    groups: tuple[str, ...]  # these may be shared

    @classmethod
    def of(cls, request: web.Request, body: dict[str, Any]) -> Person:
        metadata, header = body.get("metadata"), request.headers.get
        in_metadata = isinstance(metadata, dict) and metadata.get("user_id")
        names = body.get("user"), body.get("safety_identifier"), in_metadata
        names_and_groups = (
            (*names, *map(header, _USER_HEADERS)),
            (body.get("prompt_cache_key"), *map(header, _GROUP_HEADERS)),
        )
        return cls(*(tuple(str(one or "") for one in some) for some in names_and_groups))
