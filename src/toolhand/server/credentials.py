"""Who a request is from, and which key it brings."""

import hashlib

from aiohttp import web

TOKEN_HEADER = "X-Toolhand-Token"
AZURE_HEADER = "api-key"


def keys_of(request: web.Request) -> list[str]:
    """Its API keys, from the headers that OpenAI, Anthropic and Azure use."""
    headers = request.headers
    bearer = headers.get("Authorization", "").partition(" ")[2]
    given = bearer, headers.get("x-api-key", ""), headers.get(AZURE_HEADER, "")
    return [key.strip() for key in given if key.strip()]


def client_of(request: web.Request, user: object = None) -> bytes:
    """A digest of its address and keys, and of the user that a chat application names."""
    named = user, request.headers.get("X-OpenWebUI-User-Id")
    return hashlib.sha256(ascii((request.remote, keys_of(request), named)).encode()).digest()
