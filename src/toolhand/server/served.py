"""An agent as an endpoint, in each of the APIs. Its tools run here."""

from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from toolhand import Agent, Context, Result, Session, UsageError
from toolhand.agent.instructions import Instructions, written
from toolhand.agent.work import spelt_date
from toolhand.messages import Reply, User
from toolhand.server import fronts, pauses, questions, relay
from toolhand.server.clocks import without_clock
from toolhand.server.credentials import Person, client_of, keys_of, names_its_chat
from toolhand.server.fronts import ClientRequest
from toolhand.server.guard import Refusal, application
from toolhand.server.interrupted import InterruptedTurns
from toolhand.server.listing import add_listing
from toolhand.server.mends import log_mends
from toolhand.server.pauses import Owner, Pauses, TooLate
from toolhand.server.questions import Question, Questions
from toolhand.server.recall import Bookmark, History, PlacedPrompt, Recall, is_private
from toolhand.server.writes import last_turn, turn_start, writes_in
from toolhand.session.decisions import approval, resolution
from toolhand.session.facts import Decided, Fact, Instructed
from toolhand.wire.chat.front import CHAT
from toolhand.wire.encoding import Json
from toolhand.wire.serving import Answer, Outcome

# A client tunes the sampling, and nothing else.
_SETTINGS = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "stop", "seed"}
_SETTINGS |= {"presence_penalty", "frequency_penalty", "reasoning_effort", "response_format"}
_SAID = {"role", "content", "tool_calls", "tool_call_id", "name", "tools"}
_MAX_PAUSES = 32  # the latest of a history's, which are read from the store


class _Decision(msgspec.Struct, forbid_unknown_fields=True):  # a misspelt edit must not approve
    id: str
    approve: bool | None = None
    reason: str = ""
    stream: bool = False
    arguments: dict[str, msgspec.Raw] | None = None  # as written, so that no number is rounded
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
    owner: Owner
    is_distinct: bool  # it names its user, or holds a session's name, so no other looks like it
    prompts: list[PlacedPrompt]  # the latest


def agent_server(agent: Agent, path: Path, token: str | None = None) -> web.Application:
    """The agent's web application. It stores paused conversations at `path`, and no others."""
    served, app = _Served(agent, path, token), application(token, may_retry=False)
    fronts.add_fronts(app, served.answer, served.count_tokens)
    add_listing(app, served.models)
    app.router.add_post("/v1/sessions/{name}/decisions", served.decide)
    return app


class _Served:
    def __init__(self, agent: Agent, path: Path, token: str | None) -> None:
        self._agent, self._pauses, self._token = agent, Pauses(path), token
        self._recall, self._questions = Recall(), Questions()
        self._interrupted = InterruptedTurns()

    async def models(self, _: web.Request) -> list[Json]:
        return [{"id": self._agent.model.name}]

    async def answer(self, request: web.Request, asked: ClientRequest) -> web.StreamResponse:
        # Chat applications attach tools of their own to every turn, so those are only left out.
        if asked.choice.mode not in ("auto", "none"):
            raise UsageError("This server runs its own tools. For yours, use `toolhand proxy`.")
        user = Person.of(request, asked.body)
        history = self._history(request, asked, user)
        system = [without_clock(text) for text in (asked.system, *history.instructions)]
        owner, prompts = Owner(self._keys(request), user, system), list(history.prompts)
        is_distinct = any(user.names) or any(map(questions.session_in, history.facts))
        chat: _Chat | None
        if answered := self._questions.answered(history):
            question, (verdict, reason) = answered
            chat = _Chat(history.end, question.start, owner, is_distinct, prompts)
            try:
                decision = _Decision(question.id, verdict == "yes", reason)
                session = await self._decided(question.session, decision)
            except TooLate as error:
                session, chat = Session(), None
                session.append(User(verdict), Reply(str(error), ended=True))
        else:
            if history.facts and isinstance(last := history.facts[-1], Reply) and not last.calls:
                raise UsageError("The last message must be the user's.")
            start = await self._end_pauses(history, owner)
            kept = self._interrupted.restore(history.facts, prompts, names_its_chat(request))
            chat = _Chat(history.end, min(start, kept), owner, is_distinct, prompts)
            session = _session_of(asked, history)
        fields = {name: value for name, value in asked.chat_fields.items() if name in _SETTINGS}
        answer = asked.front.answer(self._agent.model.name, asked.body)
        return await self._respond(request, answer, session, fields, chat)

    async def count_tokens(self, request: web.Request, asked: ClientRequest) -> web.Response:
        history = self._history(request, asked, Person.of(request, asked.body))
        session = _session_of(asked, history)
        return await relay.count_tokens(self._agent, session, self._instructions(session))

    async def decide(self, request: web.Request) -> web.StreamResponse:
        decision = msgspec.json.decode(await request.read(), type=_Decision)
        name = request.match_info["name"]
        if not Owner(self._keys(request), None, None).may_post(name):
            raise Refusal(403, "That session was paused for another API key. Send that key.")
        session = await self._decided(name, decision)
        answer = CHAT.answer(self._agent.model.name, {"stream": decision.stream})
        return await self._respond(request, answer, session, {}, None)

    def _keys(self, request: web.Request) -> list[str]:
        return sorted(set(keys_of(request)) - {self._token})

    def _history(self, request: web.Request, asked: ClientRequest, user: Person) -> History:
        history = History(self._recall, client_of(request), (user, without_clock(asked.system)))
        messages = asked.messages()  # less the fields that a chat application has for itself
        history.add(asked, [{key: m[key] for key in _SAID & m.keys()} for m in messages])
        return history

    async def _end_pauses(self, history: History, owner: Owner) -> int:
        """End the questions in a history, and put what really happened in their place.

        It returns how many of the history's facts are as they were.
        """
        facts, places = history.facts, dict[str, list[int]]()
        for position, fact in enumerate(facts):
            if (name := questions.session_in(fact)) and owner.may_end(name):
                places.setdefault(name, []).append(position)
        kept = len(facts)
        for name, asked_at in list(reversed(places.items()))[:_MAX_PAUSES]:
            stored = await self._pauses.end(name)
            if stored and owner.may_read(name) and asked_at[-1] < kept:
                kept = turn_start(facts, asked_at[0])
                facts[kept:] = _rejoined(stored, facts[asked_at[-1] + 1 :])
        return kept

    def _instructions(self, session: Session) -> Instructions:
        agent = self._agent
        today = f"Today is {spelt_date(date.today())}." if agent.setup.settings.today else ""

        async def joined(context: Context) -> str:
            parts = await written(agent.instructions, context), session.state.instructions, today
            return "\n\n".join(filter(None, parts))

        return joined

    async def _decided(self, name: str, decision: _Decision) -> Session:
        """A paused session, with a decision recorded."""
        if not (session := await self._pauses.find(name)):
            raise Refusal(404, "There is no such session.")
        await pauses.decide(session, decision.made())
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
        earlier, is_answered = len(await session.afacts()), False

        async def conclude(result: Result) -> relay.Conclusion:
            outcome, remember = await self._conclude(chat, earlier, result)

            def note_answer(said: str) -> None:
                nonlocal is_answered
                is_answered = True
                remember(said)
                if chat and chat.is_distinct:
                    self._interrupted.count_reply(chat.end, said)

            return relay.Conclusion(outcome, note_answer)

        def aftermath() -> str:
            writes = self._writes(session.facts)
            return f"These calls have already run: {'; '.join(writes)}." if writes else ""

        run = relay.Run(self._agent, session, options, conclude, aftermath)
        try:
            return await relay.respond(request, answer, run)
        finally:
            # A pause's session is stored, and is found again by its question.
            is_lost = not (is_answered or session.name.startswith(pauses.PREFIX))
            if chat and chat.prompts and is_lost and self._writes(session.facts):
                self._interrupted.keep(chat.prompts, session.facts, chat.is_distinct)

    def _writes(self, facts: list[Fact]) -> list[str]:
        tools = self._agent.tools
        return writes_in(facts, {name for name, tool in tools.items() if tool.effect == "write"})

    async def _conclude(self, chat: _Chat | None, earlier: int, result: Result) -> relay.Conclusion:
        """The answer or the question, from a run on a session that had `earlier` facts."""
        facts, name = await result.session.afacts(), result.session.name
        log_mends(facts[earlier:])
        if result.status == "paused" and chat and not name.startswith(pauses.PREFIX):
            name = await self._pauses.store(chat.owner, facts)

        def remember(said: str) -> None:
            if chat and result.status == "done":
                self._interrupted.forget(one.end for one in chat.prompts)
                own: list[Fact] = [fact for fact in facts if not isinstance(fact, Instructed)]
                if chat.is_distinct or not any(map(is_private, own[chat.start :])):
                    chat.end.keep(own[chat.start :], said, {}, chat.start)
            elif chat and (first := result.pending[0]).reason != "elsewhere":
                self._questions.put(chat.end, Question(name, first.id, chat.start, outcome.text))

        outcome = Outcome(result.text, result.reasoning, [], result.cut, result.usage, {})
        if result.status == "paused":
            pause = {"status": "paused", "session": name, "pending": result.pending}
            text = questions.worded(name, result.pending, self._writes(facts))
            outcome = outcome._replace(text=text, fields={"toolhand": pause})
        return relay.Conclusion(outcome, remember)


def _rejoined(stored: list[Fact], later: list[Fact]) -> list[Fact]:
    """A stored session's own turn, and then what the client has after its last question."""
    turn = [fact for fact in last_turn(stored) if fact != pauses.ENDED]
    if isinstance(answer := turn[-1], Reply) and not answer.calls:
        at, shown = next(((n, f) for n, f in enumerate(later) if isinstance(f, Reply)), (0, None))
        if shown and not shown.calls and shown.text.strip().endswith(answer.text.strip()):
            return turn + later[at + 1 :]  # the client has that answer too
    return turn + later


def _session_of(asked: ClientRequest, history: History) -> Session:
    session = Session()
    session.append(*map(Instructed, filter(None, [asked.system, *history.instructions])))
    session.append(*history.facts)
    return session
