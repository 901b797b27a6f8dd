"""An agent as an endpoint, in each of the APIs. Its tools run here."""

import functools
import os
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from toolhand import Agent, Context, Result, Session, UsageError
from toolhand.agent.instructions import Instructions, written
from toolhand.agent.work import spelt_date
from toolhand.server import fronts, questions, relay
from toolhand.server.credentials import client_of
from toolhand.server.fronts import ClientRequest
from toolhand.server.guard import Refusal, application
from toolhand.server.listing import add_listing
from toolhand.server.mends import log_mends
from toolhand.server.questions import Question, Questions
from toolhand.server.recall import Bookmark, History, Recall
from toolhand.session.decisions import approval, resolution
from toolhand.session.facts import Decided, Fact, Instructed
from toolhand.wire.chat.front import CHAT
from toolhand.wire.encoding import Json
from toolhand.wire.serving import Answer, Outcome

# A client tunes the sampling, and nothing else.
_SETTINGS = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed"}
_SETTINGS |= {"presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"}
_SAID = {"role", "content", "tool_calls", "tool_call_id", "name", "tools"}
_PREFIX = "served-"


class _Decision(msgspec.Struct, forbid_unknown_fields=True):  # a misspelt edit must not approve
    id: str
    approve: bool | None = None
    reason: str = ""
    stream: bool = False
    arguments: Json | None = None
    result: Any = msgspec.UNSET

    def made(self) -> Decided:
        has_result = self.result is not msgspec.UNSET
        if has_result == (self.approve is not None) or (self.arguments and not self.approve):
            raise UsageError(
                'Give "approve", with any "arguments" if it is true, or else "result".'
            )
        if has_result:
            return resolution(self.id, self.result)
        return (
            approval(self.id, self.arguments)
            if self.approve
            else Decided(self.id, False, self.reason)
        )


class _Chat(NamedTuple):
    """Where a run stands in a client's conversation."""

    end: Bookmark
    start: int  # how many of its session's facts the client's history gave


def agent_server(agent: Agent, path: Path, token: str | None = None) -> web.Application:
    """The agent's web application. It stores paused conversations at `path`, and no others."""
    served, app = _Served(agent, path), application(token, may_retry=False)
    fronts.add_fronts(app, served.answer, served.count_tokens)
    add_listing(app, served.models)
    app.router.add_post("/v1/sessions/{name}/decisions", served.decide)
    return app


class _Served:
    def __init__(self, agent: Agent, path: Path) -> None:
        self._agent, self._path = agent, path
        self._recall, self._questions = Recall(), Questions()

    async def models(self, _: web.Request) -> list[Json]:
        return [{"id": self._agent.model.name}]

    async def answer(self, request: web.Request, asked: ClientRequest) -> web.StreamResponse:
        # Chat applications attach tools of their own to every turn, so those are only left out.
        if asked.choice.mode not in ("auto", "none"):
            raise UsageError("This server runs its own tools. For yours, use `toolhand proxy`.")
        history = self._history(request, asked)
        if answered := self._questions.answered(history):
            question, (verdict, reason) = answered
            decision = _Decision(question.id, verdict == "yes", reason)
            session, start = await self._decided(question.session, decision), question.start
        else:
            session, start = _session_of(asked, history), len(history.facts)
            if session.state.answer:
                raise UsageError("The last message must be the user's.")
        fields = {name: value for name, value in asked.chat_fields.items() if name in _SETTINGS}
        answer = asked.front.answer(self._agent.model.name, asked.body)
        return await self._respond(request, answer, session, fields, _Chat(history.end, start))

    async def count_tokens(self, request: web.Request, asked: ClientRequest) -> web.Response:
        session = _session_of(asked, self._history(request, asked))
        return await relay.count_tokens(self._agent, session, self._instructions(session))

    async def decide(self, request: web.Request) -> web.StreamResponse:
        decision = msgspec.json.decode(await request.read(), type=_Decision)
        session = await self._decided(request.match_info["name"], decision)
        answer = CHAT.answer(self._agent.model.name, {"stream": decision.stream})
        return await self._respond(request, answer, session, {}, None)

    def _history(self, request: web.Request, asked: ClientRequest) -> History:
        metadata = asked.body.get("metadata")
        user = asked.body.get("user") or (isinstance(metadata, dict) and metadata.get("user_id"))
        history = History(self._recall, client_of(request, user or None))
        messages = asked.messages()  # less the fields that a chat application has for itself
        history.add(asked, [{key: m[key] for key in _SAID & m.keys()} for m in messages])
        return history

    def _instructions(self, session: Session) -> Instructions:
        agent = self._agent
        today = f"Today is {spelt_date(date.today())}." if agent.setup.settings.today else ""

        async def joined(context: Context) -> str:
            parts = await written(agent.instructions, context), session.state.instructions, today
            return "\n\n".join(filter(None, parts))

        return joined

    async def _decided(self, name: str, decision: _Decision) -> Session:
        """A paused session, with a decision recorded."""
        session = Session(self._path, name) if name.startswith(_PREFIX) else None
        if not (session and await session.afacts()):
            raise Refusal(404, "There is no such session.")
        await session.adecide(decision.made())
        return session

    async def _respond(
        self,
        request: web.Request,
        answer: Answer,
        session: Session,
        fields: Json,
        chat: _Chat | None,
    ) -> web.StreamResponse:
        options = fields | {"instructions": self._instructions(session)}
        conclude = functools.partial(self._conclude, chat, len(await session.afacts()))
        return await relay.respond(
            request, answer, relay.Run(self._agent, session, options, conclude)
        )

    async def _conclude(self, chat: _Chat | None, earlier: int, result: Result) -> relay.Conclusion:
        """The answer or the question, from a run on a session that had `earlier` facts."""
        facts, name = await result.session.afacts(), result.session.name
        log_mends(facts[earlier:])
        if result.status == "paused" and not name.startswith(_PREFIX):
            name = await self._store(facts)

        def remember(said: str) -> None:
            if chat and result.status == "done":
                own: list[Fact] = [fact for fact in facts if not isinstance(fact, Instructed)]
                chat.end.keep(own[chat.start :], said, {}, chat.start)
            elif chat and (first := result.pending[0]).reason != "elsewhere":
                self._questions.put(chat.end, Question(name, first.id, chat.start, outcome.text))

        outcome = Outcome(result.text, result.reasoning, [], result.cut, result.usage, {})
        if result.status == "paused":
            pause = {"status": "paused", "session": name, "pending": result.pending}
            text = questions.worded(name, result.pending)
            outcome = outcome._replace(text=text, fields={"toolhand": pause})
        return relay.Conclusion(outcome, remember)

    async def _store(self, facts: list[Fact]) -> str:
        stored = Session(self._path, _PREFIX + os.urandom(16).hex())
        async with stored.aheld():
            stored.append(*facts)
        return stored.name


def _session_of(asked: ClientRequest, history: History) -> Session:
    session = Session()
    session.append(*map(Instructed, filter(None, [asked.system, *history.instructions])))
    session.append(*history.facts)
    return session
