"""The list of models, in a shape that OpenAI's and Anthropic's clients both read."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from toolhand.server.fronts import PREFIXES
from toolhand.server.guard import Refusal, json_response
from toolhand.wire.encoding import Json

_DEFAULTS = {"object": "model", "created": 0, "owned_by": "toolhand"}
_DEFAULTS |= {"type": "model", "created_at": "1970-01-01T00:00:00Z"}


def add_listing(
    app: web.Application, listing: Callable[[web.Request], Awaitable[list[Json]]]
) -> None:
    async def entries(request: web.Request) -> list[Json]:
        models = await listing(request)
        return [_DEFAULTS | {"display_name": model.get("id")} | model for model in models]

    async def every(request: web.Request) -> web.Response:
        return json_response({"object": "list", "data": await entries(request), "has_more": False})

    async def one(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        for entry in await entries(request):
            if entry.get("id") == name:
                return json_response(entry)
        raise Refusal(404, f"There is no model {name[:200]!r}. See /v1/models.")

    for prefix in PREFIXES:
        app.router.add_get(f"{prefix}/models", every)
        app.router.add_get(prefix + "/models/{name:.+}", one)
