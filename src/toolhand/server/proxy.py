"""Mends tool calls between any OpenAI client and any endpoint.

The client's tools become tools that need approval. The driver then sends bad calls back to the
model as usual, and pauses on good ones, which are handed to the client to run.
"""

import functools
import hashlib
import os
from dataclasses import replace
from typing import Any

import msgspec
from aiohttp import web

from toolhand import Agent, Model, Result, Session, Tool, UsageError
from toolhand.messages import Reply
from toolhand.model.endpoint import Endpoint
from toolhand.model.remote import Remote
from toolhand.model.retry import to_error
from toolhand.redact import secrets_in
from toolhand.server.completion import list_model, respond
from toolhand.server.guard import TOKEN_HEADER, application, bearer, read_chat
from toolhand.server.recall import Recall
from toolhand.session import exchange
from toolhand.session.facts import Asked, Fact
from toolhand.wire.chat.messages import write_call, write_reply
from toolhand.wire.encoding import Json
from toolhand.wire.failure import Failure

_OURS = ("model", "messages", "tools", "tool_choice", "stream", "stream_options")
_MAX_TURNS = 6


class Proxy:
    """The proxy for one endpoint. If that has no model or no key, each client gives its own."""

    def __init__(self, endpoint: Endpoint, token: str | None = None) -> None:
        self._endpoint, self._token, self._recall = endpoint, token, Recall()
        self._model = functools.lru_cache(256)(self._new_model)
        self._agent = functools.lru_cache(64)(self._new_agent)
        self.app = application(token)
        for prefix in ("/v1", ""):
            self.app.router.add_post(f"{prefix}/chat/completions", self._chat)
            self.app.router.add_get(prefix + "/{path:models}", self._forward)
            self.app.router.add_post(prefix + "/{path:embeddings|completions}", self._forward)

    def _key(self, request: web.Request) -> str:
        is_token = self._token and not request.headers.get(TOKEN_HEADER)
        return self._endpoint.key or (
            "" if is_token or bearer(request) == self._token else bearer(request)
        )

    def _new_model(self, name: str, key: str) -> Model:
        return Model(replace(self._endpoint, model=name, key=key))

    def _new_agent(self, name: str, key: str, specs: bytes) -> Agent:
        tools = [
            Tool.from_schema(spec, lambda **_: None, needs_approval=True)
            for spec in msgspec.json.decode(specs, type=list[dict[str, Any]])
        ]
        model = self._model(name, key)
        return Agent(model, tools, max_turns=_MAX_TURNS, compact=False, find_tools=False)

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        body = await read_chat(request)
        if not body.get("tools") and (
            body.get("n") not in (None, 1) or body.get("logprobs") or body.get("functions")
        ):
            return await self._forward(request)  # replies that only the endpoint can shape
        name = self._endpoint.model or body.get("model")
        if not name or not isinstance(name, str):
            raise UsageError("model is missing.")
        agent = self._agent(name, self._key(request), msgspec.json.encode(body.get("tools") or []))
        client = hashlib.sha256(f"{request.remote} {bearer(request)!a}".encode()).digest()
        session = Session()
        session.append(
            *self._recall.restore(client, exchange.from_messages(body["messages"], name))
        )
        session.state.reopen()  # the client decides when to ask
        fields = {k: v for k, v in body.items() if k not in _OURS and v is not None}
        options = {"tool_choice": body.get("tool_choice"), "extra_body": fields}
        conclude = functools.partial(self._conclude, client, len(session.facts))
        return await respond(request, body, agent, session, options, conclude)

    def _conclude(self, client: bytes, imported: int, result: Result) -> tuple[Json, Json]:
        facts: list[Fact] = [f for f in result.session.facts[imported:] if not isinstance(f, Asked)]
        reply = next(fact for fact in reversed(facts) if isinstance(fact, Reply))
        calls = {call.id: call for call in reply.calls}
        ids = {f"call_{os.urandom(12).hex()}": pending.id for pending in result.pending}
        if ids:
            self._recall.keep(client, facts, ids)
        written = [
            write_call(calls[ours], theirs, calls[ours].name) for theirs, ours in ids.items()
        ]
        return write_reply(reply.text, written, reply.reasoning), {}

    async def _forward(self, request: web.Request) -> web.StreamResponse:
        path = request.match_info.get("path", "chat/completions")
        if path == "models" and self._endpoint.model:
            return list_model(self._endpoint.model)
        if not self._endpoint.url:
            raise UsageError("The embedded model cannot do that.")
        endpoint = replace(self._endpoint, key=self._key(request))
        try:
            upstream = await Remote(endpoint, {}).open(request.method, path, await request.read())
        except Failure as failure:
            raise to_error(failure, endpoint, [endpoint.key, *secrets_in(endpoint.url)]) from None
        async with upstream:
            response = web.StreamResponse(headers={"Content-Type": upstream.content_type})
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
            return response
