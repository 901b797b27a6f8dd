"""An agent as an endpoint, in each of the APIs. Its tools run here."""

import functools
import os
from datetime import date
from pathlib import Path

import msgspec
from aiohttp import web

from toolhand import Agent, Result, Session, UsageError
from toolhand.agent.work import spelt_date
from toolhand.messages import Reply
from toolhand.server import fronts, questions, relay
from toolhand.server.credentials import client_of
from toolhand.server.fronts import ClientRequest
from toolhand.server.guard import Refusal, application
from toolhand.server.listing import add_listing
from toolhand.server.mends import log_mends
from toolhand.server.questions import Question, Questions
from toolhand.server.recall import History, Place, Recall
from toolhand.session.facts import Instructed
from toolhand.support.threads import in_thread
from toolhand.wire.encoding import Json
from toolhand.wire.serving import Outcome

# A client tunes the sampling, and nothing else.
_SETTINGS = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed"}
_SETTINGS |= {"presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"}
_PREFIX = "served-"


class _Decision(msgspec.Struct):
    id: str
    approve: bool
    reason: str = ""
    stream: bool = False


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
            (name, id, start), (verdict, reason) = answered
            session = await self._decided(name, _Decision(id, verdict == "yes", reason))
        else:
            session, start = _session_of(asked, history), len(history.facts)
            if session.state.answer:
                raise UsageError("The last message must be the user's.")
        fields = asked.chat_fields
        options = {name: fields[name] for name in _SETTINGS & fields.keys()}
        options["instructions"] = self._instructions(session)
        conclude = functools.partial(self._conclude, history.end, start)
        answer = asked.front.answer(self._agent.model.name, asked.body)
        run = relay.Run(self._agent, session, options, conclude)
        return await relay.respond(request, answer, run)

    async def count_tokens(self, request: web.Request, asked: ClientRequest) -> web.Response:
        session = _session_of(asked, self._history(request, asked))
        return relay.count_tokens(self._agent, session, self._instructions(session))

    async def decide(self, request: web.Request) -> web.StreamResponse:
        decision = msgspec.json.decode(await request.read(), type=_Decision)
        session = await self._decided(request.match_info["name"], decision)
        options = {"instructions": self._instructions(session)}
        answer = fronts.CHAT.answer(self._agent.model.name, {"stream": decision.stream})
        run = relay.Run(self._agent, session, options, functools.partial(self._conclude, None, 0))
        return await relay.respond(request, answer, run)

    def _history(self, request: web.Request, asked: ClientRequest) -> History:
        metadata = asked.body.get("metadata")
        user = asked.body.get("user") or (isinstance(metadata, dict) and metadata.get("user_id"))
        history = History(self._recall, client_of(request, user or None))
        history.add(asked, asked.messages())
        return history

    def _instructions(self, session: Session) -> str:
        agent = self._agent
        today = f"Today is {spelt_date(date.today())}." if agent.setup.settings.today else ""
        return "\n\n".join(filter(None, [agent.instructions, session.state.instructions, today]))

    async def _decided(self, name: str, decision: _Decision) -> Session:
        """A paused session, with a decision recorded."""
        session = Session(self._path, name)
        if not name.startswith(_PREFIX) or not session.facts:
            raise Refusal(404, "There is no such session.")
        if decision.approve:
            session.approve(decision.id)
        else:
            session.deny(decision.id, decision.reason)
        return session

    async def _conclude(self, place: Place | None, start: int, result: Result) -> relay.Conclusion:
        """The answer or the question. `start` is how many facts the client's history gave."""
        facts = result.session.facts
        new = [fact for fact in facts if not isinstance(fact, Instructed)][start:]
        replies = [at for at, fact in enumerate(new) if isinstance(fact, Reply)]
        log_mends(new)
        if result.status == "done":
            outcome = Outcome(result.text, result.reasoning, [], result.cut, result.usage, {})
            return relay.Conclusion(
                outcome, lambda said: place and place.keep(new, said, {}, start)
            )
        name = result.session.name
        if not name.startswith(_PREFIX):
            stored = Session(self._path, name := _PREFIX + os.urandom(16).hex())
            with stored.held():
                stored.append(*facts)
        pause = {"toolhand": {"status": "paused", "session": name, "pending": result.pending}}
        outcome = Outcome(
            questions.worded(name, result.pending), "", [], False, result.usage, pause
        )
        question = Question(name, result.pending[0].id, start)
        return relay.Conclusion(
            outcome, lambda said: place and self._questions.put(place.key(said), question)
        )


def _session_of(asked: ClientRequest, history: History) -> Session:
    session = Session()
    session.append(*map(Instructed, filter(None, [asked.system, *history.instructions])))
    session.append(*history.facts)
    return session
