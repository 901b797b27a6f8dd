"""Mends tool calls between a client of any API and any endpoint.

The client's tools run elsewhere, as the planner sees it. So the driver sends bad calls back to the
model as usual, and pauses on good ones, which are handed to the client.
"""

import functools
from dataclasses import replace

import msgspec
from aiohttp import ClientResponse, web

from toolhand import EndpointError, Model, Result, UsageError
from toolhand.messages import Reply, User
from toolhand.model.endpoint import Endpoint
from toolhand.model.remote import Remote
from toolhand.model.retry import to_error
from toolhand.redact import secrets_in
from toolhand.server import fronts, relay, rounds
from toolhand.server.client_tools import Agents, Equipped
from toolhand.server.conversations import Conversation, Conversations
from toolhand.server.credentials import AZURE_HEADER, Person, client_of, keys_of
from toolhand.server.fronts import ClientRequest
from toolhand.server.guard import application
from toolhand.server.listing import add_listing
from toolhand.server.mends import log_mends
from toolhand.server.recall import Bookmark
from toolhand.session.facts import Fact, Finished
from toolhand.support import http
from toolhand.wire.anthropic.front import MESSAGES, cache_fields
from toolhand.wire.apis import api_for
from toolhand.wire.chat.front import CHAT
from toolhand.wire.encoding import Json, encode
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk
from toolhand.wire.relayed import Relayed, relaying
from toolhand.wire.serving import Outcome

type _Headers = tuple[tuple[str, str], ...]


class _Listing(msgspec.Struct):
    data: list[Json] | None


class Proxy:
    """The proxy for one endpoint. If that has no model or no key, each client gives its own."""

    def __init__(self, endpoint: Endpoint, token: str | None = None) -> None:
        self._endpoint, self._token = endpoint, token
        self._conversations, self._agents = Conversations(), Agents()
        self._model = functools.lru_cache(256)(self._new_model)
        self.app = application(token, may_retry=True)
        fronts.add_fronts(self.app, self._answer, self._count_tokens)
        add_listing(self.app, self._models)
        for prefix in fronts.PREFIXES:
            self.app.router.add_post(prefix + "/{path:embeddings|completions}", self._forward_as_is)

    async def _answer(self, request: web.Request, asked: ClientRequest) -> web.StreamResponse:
        name, client = self._name(asked), client_of(request)
        if asked.front is CHAT and _only_the_endpoint_can_shape(asked.body):
            body = asked.body | {"model": name, "messages": asked.items}
            return await self._forward(request, asked.front.path, encode(body))
        conversation = self._conversations.follow(
            asked, client, Person.of(request, asked.body), name
        )
        equipped, instructions = self._prepare(request, asked, client, conversation)
        model = equipped.agent.model
        is_same_api = api_for(model.profile.shared).path == asked.front.path
        fields = asked.own_fields if is_same_api else asked.chat_fields
        if is_same_api and asked.front is MESSAGES:
            marked = asked.tools + encode(asked.body.get("system")), b"".join(asked.items)
            fields = cache_fields(*marked) | fields
        if not asked.choice.is_parallel:
            fields = fields | {"parallel_tool_calls": False}
        choice = asked.choice.mode if equipped.agent.tools or asked.choice.allowed else "auto"
        options = {"instructions": instructions, "tool_choice": choice, "extra_body": fields}
        answer = asked.front.answer(model.name, asked.body)
        answer.upstream = Relayed(asked.front.path)
        conclude = functools.partial(_conclude, equipped, conversation.history.end, answer.upstream)
        with conversation.branch() as session, relaying.set(answer.upstream):
            run = relay.Run(equipped.agent, session, options, conclude)
            return await relay.respond(request, answer, run)

    async def _count_tokens(self, request: web.Request, asked: ClientRequest) -> web.Response:
        client, user = client_of(request), Person.of(request, asked.body)
        conversation = self._conversations.read(asked, client, user, self._name(asked))
        equipped, instructions = self._prepare(request, asked, client, conversation)
        with conversation.branch() as session:
            return await relay.count_tokens(equipped.agent, session, instructions)

    def _name(self, asked: ClientRequest) -> str:
        name = self._endpoint.model or asked.body.get("model")
        if not name or not isinstance(name, str):
            raise UsageError("model is missing.")
        return name

    def _prepare(
        self, request: web.Request, asked: ClientRequest, client: bytes, conversation: Conversation
    ) -> tuple[Equipped, str]:
        """The agent for a request, and its instructions."""
        history, is_chat = conversation.history, asked.front is CHAT
        model = self._model(self._name(asked), *self._credentials(request), is_chat)
        instructions = "\n\n".join(filter(None, [asked.system, *history.instructions]))
        return self._agents.get(model, client, asked, history.tools), instructions

    def _credentials(self, request: web.Request) -> tuple[str, _Headers]:
        """The key and the headers for the endpoint. Our own token never goes there."""
        theirs = (key for key in keys_of(request) if key != self._token)
        key, headers = self._endpoint.key or next(theirs, ""), []
        if key and AZURE_HEADER in request.headers:
            headers.append((AZURE_HEADER, key))
        if features := request.headers.get("anthropic-beta"):
            headers.append(("anthropic-beta", features))
        return key, tuple(headers)

    def _new_model(self, name: str, key: str, headers: _Headers, is_chat: bool) -> Model:
        model = Model(replace(self._endpoint, model=name, key=key), headers=dict(headers))
        if not is_chat:  # such clients ask for these, whatever the model
            model.profile.forbidden -= {Quirk.NO_EFFORT, Quirk.NO_TOP_K}
        return model

    async def _models(self, request: web.Request) -> list[Json]:
        if self._endpoint.model:
            return [{"id": self._endpoint.model}]
        async with await self._open(request, "models", b"") as upstream:
            try:
                return msgspec.json.decode(await http.read(upstream), type=_Listing).data or []
            except msgspec.DecodeError:
                raise EndpointError("The endpoint lists no models. Check the base URL.") from None

    async def _forward_as_is(self, request: web.Request) -> web.StreamResponse:
        return await self._forward(request, request.match_info["path"], await request.read())

    async def _forward(self, request: web.Request, path: str, body: bytes) -> web.StreamResponse:
        async with await self._open(request, path, body) as upstream:
            response = web.StreamResponse(headers={"Content-Type": upstream.content_type})
            await response.prepare(request)
            async for chunk in upstream.content.iter_any():
                await response.write(chunk)
            return response

    async def _open(self, request: web.Request, path: str, body: bytes) -> ClientResponse:
        if not self._endpoint.url:
            raise UsageError("The embedded model cannot do that.")
        key, headers = self._credentials(request)
        endpoint = replace(self._endpoint, key=key)
        try:
            return await Remote(endpoint, dict(headers)).open("POST" if body else "GET", path, body)
        except Failure as failure:
            raise to_error(failure, endpoint, [key, *secrets_in(endpoint.url)]) from None


def _only_the_endpoint_can_shape(body: Json) -> bool:
    has_many = body.get("n", 1) != 1
    return bool(has_many or body.get("functions") or (body.get("logprobs") and "tools" not in body))


async def _conclude(
    equipped: Equipped, end: Bookmark, upstream: Relayed, result: Result
) -> relay.Conclusion:
    """Hand the client the calls that wait, under ids of its own."""
    facts: list[Fact] = [f for f in result.session.facts if isinstance(f, Reply | Finished | User)]
    log_mends(facts)
    reply = next(fact for fact in reversed(facts) if isinstance(fact, Reply))
    waiting = [pending.call_id for pending in result.pending]
    ids = dict(zip(rounds.new_ids(len(waiting)), waiting, strict=True))
    made = {call.id: call for call in reply.calls}
    calls = [
        (msgspec.structs.replace(made[ours], id=theirs), equipped.tools[made[ours].name])
        for theirs, ours in ids.items()
    ]
    outcome = Outcome(reply.text, reply.reasoning or "", calls, reply.cut, result.usage, {})
    outcome = outcome._replace(refusal=upstream.refusal, output=reply.echo.get("output"))
    return relay.Conclusion(outcome, lambda said: end.keep(facts, said, ids))
