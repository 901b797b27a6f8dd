"""All that a run does outside its log. The driver decides, and this does it, in this process."""

import inspect
import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from typing import Any, Protocol

from toolhand.agent import calls, compaction
from toolhand.agent.host import Host
from toolhand.agent.planner import Needs
from toolhand.agent.settings import Setup
from toolhand.agent.turn import TurnTaker
from toolhand.errors import OutcomeUnknown, UsageError
from toolhand.function import occasion
from toolhand.messages import Call
from toolhand.session.facts import Asked, Decided, Finished, Reason
from toolhand.session.session import Session
from toolhand.session.state import Pending
from toolhand.support import tracing
from toolhand.support.text import clean
from toolhand.support.threads import in_thread


class Work(Protocol):
    def today(self) -> date: ...

    def follows(self, rule: str) -> bool:
        """Whether a rule applies. It does not in the replay of a history that is older than it."""

    async def take_turn(self) -> None:
        """Store the model's next reply."""

    async def needs(self) -> Mapping[str, Needs]:
        """What each open call needs before it can run."""

    def error(self, call: Call) -> BaseException | None:
        """Why the call was refused, or how it failed."""

    async def execute(self, call: Call) -> Finished:
        """Run the call. The fact is marked `unknown` if its side effect is in doubt."""

    async def question(self, call: Call, reason: Reason) -> Asked | None:
        """Make the question about a call, or refuse the call if its preview fails."""

    async def consult(self, pending: Pending) -> Decided | None:
        """Ask the agent's `approve` function."""

    async def parse(self, text: str) -> Any:
        """The answer as the output type, or InvalidArguments."""


@lru_cache(1)
def spelt_date(day: date) -> str:
    return f"{day:%A, %Y-%m-%d}"


class LocalWork:
    today = staticmethod(date.today)

    def __init__(self, setup: Setup, session: Session, host: Host) -> None:
        self._setup, self._state, self._host = setup, session.state, host
        self._turns, self._secrets = TurnTaker(setup, session, host), setup.model.secrets
        self._settings = setup.settings
        self._vetted: dict[str, calls.Vetted] = {}

    async def take_turn(self) -> None:
        self._vetted = await self._turns.take()

    def follows(self, rule: str) -> bool:
        return True

    async def needs(self) -> Mapping[str, Needs]:
        return {id: (await self.vet(p.call)).needs for id, p in self._state.open.items()}

    async def vet(self, call: Call) -> calls.Vetted:
        if call.id not in self._vetted:
            self._vetted[call.id] = await self._turns.vet(call)
        return self._vetted[call.id]

    def error(self, call: Call) -> BaseException | None:
        return vetted.error if (vetted := self._vetted.get(call.id)) else None

    async def execute(self, call: Call) -> Finished:
        vetted, began = await self.vet(call), time.perf_counter()
        now = occasion.Occasion(self._state.provenance.words)
        with (
            tracing.span("execute_tool", call=call, tool=vetted.tool) as traced,
            occasion.current.set(now),
        ):
            (text, images), error = await calls.execute(
                vetted, self._host, self._settings.parallel, self._secrets
            )
            traced.update(result=text, error=error)
        vetted.error, seconds = error, time.perf_counter() - began
        size = compaction.result_size(self._setup.model, text, len(self._state.open))
        shown, unknown = size if len(text) > size else None, isinstance(error, OutcomeUnknown)
        has_failed = error is not None
        origin = "private" if images or now.is_private else calls.origin_of(vetted, has_failed)
        return Finished(
            call.id, text, has_failed, unknown, seconds, shown, origin=origin, images=list(images)
        )

    async def question(self, call: Call, reason: Reason) -> Asked | None:
        checked = (await self.vet(call)).checked
        try:
            if checked and checked.preview_rule:
                run = in_thread if self._settings.parallel else self._host.on_callers_thread
                preview = await calls.awaited(await run(checked.preview))
                return Asked(call.id, reason, clean(preview))
        except Exception as error:
            if reason != "outcome unknown":
                self._vetted[call.id] = calls.refused(call, error, self._secrets)
                return None
        return Asked(call.id, reason)

    async def consult(self, pending: Pending) -> Decided | None:
        if not (approve := self._settings.approve):
            return None
        await self._host.caught_up()
        # The question may be older than the rule that protects its file.
        if (await self.vet(self._state.open[pending.call_id].call)).needs.is_protected:
            pending = replace(pending, is_protected=True)
        ask, is_async = partial(approve, pending), inspect.iscoroutinefunction(approve)
        answer: Any = ask() if is_async else await self._host.on_callers_thread(ask)
        match await calls.awaited(answer):
            case None:
                return None
            case bool(approved):
                return Decided(pending.call_id, approved)
            case str(reason):
                return Decided(pending.call_id, False, clean(reason))
            case other:
                raise UsageError(
                    f"approve= returned a value of type {type(other).__name__}, so {pending.name} "
                    "still waits. Return True to approve, False or a reason to deny, or None to "
                    "pause."
                )

    async def parse(self, text: str) -> Any:
        assert self._setup.output
        return self._setup.output.parse(text)
