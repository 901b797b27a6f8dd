"""An agent as a chat-completions endpoint. Its tools run here."""

import hashlib
import os
from collections import OrderedDict
from datetime import date
from pathlib import Path

import msgspec
from aiohttp import web

from toolhand import Agent, Context, Result, Session, UsageError
from toolhand.agent.instructions import written
from toolhand.agent.work import spelt_date
from toolhand.messages import Reply
from toolhand.server.completion import list_model, respond
from toolhand.server.guard import Refusal, application, read_chat
from toolhand.session import exchange
from toolhand.support.lenient import dumps
from toolhand.support.text import reveal
from toolhand.wire.chat.messages import write_reply
from toolhand.wire.encoding import Json
from toolhand.wire.prompted import fenced

# A client tunes the sampling, and nothing else.
_SETTINGS = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed"}
_SETTINGS |= {"presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"}
_PREFIX = "served-"
_MAX_REMEMBERED = 100_000


class _Decision(msgspec.Struct):
    id: str
    approve: bool
    reason: str = ""
    stream: bool = False


def agent_server(agent: Agent, path: Path, token: str | None = None) -> web.Application:
    """The agent's web application. It stores paused conversations at `path`, and no others."""

    # A client sends earlier answers back without the results that they came from.
    harmless: OrderedDict[bytes, None] = OrderedDict()  # digests of those that quote no private one

    def conclude(result: Result) -> tuple[Json, Json]:
        if result.status == "done" and result.session.state.provenance.exposure != "private":
            harmless[_digest(result.text)] = None
            if len(harmless) > _MAX_REMEMBERED:
                harmless.popitem(last=False)
        return _conclude(path, result)

    async def models(_: web.Request) -> web.Response:
        return list_model(agent.model.name)

    async def chat(request: web.Request) -> web.StreamResponse:
        body = await read_chat(request)
        if body.get("tools"):
            raise UsageError("This server runs its own tools. For yours, use `toolhand proxy`.")
        session, facts = Session(), exchange.from_messages(body["messages"])
        for fact in facts:
            if isinstance(fact, Reply) and not fact.calls and _digest(fact.text) in harmless:
                fact.origin = "outside"
        session.append(*facts)
        if session.state.answer:
            raise UsageError("The last message must be the user's.")
        settings = {name: body[name] for name in _SETTINGS & body.keys() if body[name] is not None}
        options = instructions(session) | settings
        return await respond(request, body, agent, session, options, conclude)

    async def decide(request: web.Request) -> web.StreamResponse:
        decision = msgspec.json.decode(await request.read(), type=_Decision)
        name = request.match_info["name"]
        if not name.startswith(_PREFIX) or not (session := Session(path, name)).facts:
            raise Refusal(404, "There is no such session.")
        if decision.approve:
            session.approve(decision.id)
        else:
            session.deny(decision.id, decision.reason)
        body = {"stream": decision.stream}
        return await respond(request, body, agent, session, instructions(session), conclude)

    def instructions(session: Session) -> Json:
        today = f"Today is {spelt_date(date.today())}." if agent.setup.settings.today else ""

        async def joined(context: Context) -> str:
            parts = await written(agent.instructions, context), session.state.instructions, today
            return "\n\n".join(filter(None, parts))

        return {"instructions": joined}

    app = application(token)
    app.router.add_get("/v1/models", models)
    app.router.add_post("/v1/chat/completions", chat)
    app.router.add_post("/v1/sessions/{name}/decisions", decide)
    return app


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.strip().encode(), digest_size=16).digest()


def _conclude(path: Path, result: Result) -> tuple[Json, Json]:
    if result.status == "done":
        return write_reply(result.text, reasoning=result.reasoning), {}
    name = result.session.name
    if not name.startswith(_PREFIX):
        stored = Session(path, name := _PREFIX + os.urandom(16).hex())
        with stored.held():
            stored.append(*result.session.facts)
    waiting = "\n".join(
        f"{p.id} {p.name} ({p.reason}): {dumps(p.arguments)} {p.why}".strip()
        for p in result.pending
    )
    text = (
        f"Paused. These calls wait for a decision:\n\n{fenced(reveal(waiting))}\n\n"
        f'POST {{"id": "…", "approve": true}} to /v1/sessions/{name}/decisions to go on.'
    )
    pause = {"status": "paused", "session": name, "pending": result.pending}
    return write_reply(text), {"toolhand": pause}
