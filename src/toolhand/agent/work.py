"""All that a run does outside its log. The driver decides, and this does it, in this process."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache, partial
from typing import Any, Protocol

import msgspec

from toolhand.agent import calls
from toolhand.agent.delegate import Delegate
from toolhand.agent.execution import Execution, Inside
from toolhand.agent.hooks import awaited
from toolhand.agent.place import Place
from toolhand.agent.planner import Needs
from toolhand.agent.settings import Approver, Rules
from toolhand.agent.turn import TurnTaker
from toolhand.errors import InvalidArguments, UsageError
from toolhand.function.context import occasion
from toolhand.messages import Call
from toolhand.session.facts import Asked, Decided, Edited, Finished, Reason
from toolhand.session.log import Log
from toolhand.session.state import Pending, Question
from toolhand.support.text import clean
from toolhand.support.threads import in_thread
lazy from toolhand.agent import edits
lazy from toolhand.agent.scripts.turns import ScriptTurns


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

    async def execute(self, call: Call, inside: Inside | None = None) -> Finished:
        """Run the call. The fact is marked `unknown` if its side effect is in doubt.

        A call that is a run of its own is run by `inside`, which may raise Suspended.
        """

    async def enter(self, call: Call, log: Log) -> tuple[Rules, Work]:
        """The rules and the work of the run inside a call, whose facts go to `log`."""

    async def close(self) -> None:
        """End the work that `enter` gave."""

    async def edit(self, call: Call, arguments: str) -> Edited:
        """Check the arguments that a person gave, or raise InvalidArguments."""

    async def question(self, call: Call, reason: Reason) -> Asked | None:
        """Make the question about a call, or refuse the call if its preview fails."""

    async def consult(self, call: Call) -> Decided | None:
        """Ask the agent's `approve` function."""

    async def parse(self, text: str) -> Any:
        """The answer as the output type, or InvalidArguments."""


@lru_cache(1)
def spelt_date(day: date) -> str:
    return f"{day:%A, %Y-%m-%d}"


class LocalWork:
    today = staticmethod(date.today)

    def __init__(self, place: Place, turns: type[TurnTaker] = TurnTaker) -> None:
        self._place, self._state, self._host = place, place.log.state, place.host
        self._turns, self._settings = turns(place), place.setup.settings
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

    async def execute(self, call: Call, inside: Inside | None = None) -> Finished:
        return await Execution(self._place, call, await self.vet(call)).run(inside)

    async def enter(self, call: Call, log: Log) -> tuple[Rules, LocalWork]:
        place, vetted = self._place, await self.vet(call)
        if not (vetted.tool and vetted.needs.has_inside):
            raise UsageError(f"This worker cannot run {call.name}. Give all the same agent.")
        if isinstance(delegate := vetted.tool.unwrapped, Delegate):
            setup, turns = delegate.setup().within(place.setup), TurnTaker
        else:
            setup, turns = place.setup.for_script(), ScriptTurns
        inner = Place(setup, log, place.host, (*place.within, call))
        return setup.settings, LocalWork(inner, turns)

    async def close(self) -> None:
        await self._turns.close()

    async def edit(self, call: Call, arguments: str) -> Edited:
        vetted = await self.vet(call)
        if vetted.tool:
            whole = edits.completed(vetted.tool, call.arguments, arguments)
            vetted = await self._turns.vet(msgspec.structs.replace(call, arguments=whole))
        if not vetted.checked:
            is_invalid = isinstance(vetted.error, InvalidArguments)
            raise InvalidArguments(str(vetted.error if is_invalid else vetted.needs.refusal))
        self._vetted[call.id] = vetted
        return Edited(call.id, vetted.checked.text, vetted.checked.normalised())

    async def question(self, call: Call, reason: Reason) -> Asked | None:
        checked = (await self.vet(call)).checked
        try:
            if checked and checked.preview_rule:
                run = in_thread if self._settings.parallel else self._host.on_callers_thread
                with occasion.set(self._place.occasion(call)):
                    preview = await awaited(await run(checked.preview))
                return Asked(call.id, reason, clean(preview))
        except Exception as error:
            if reason != "outcome unknown":
                self._vetted[call.id] = calls.refused(call, error, self._place.setup.secrets)
                return None
        return Asked(call.id, reason)

    async def consult(self, call: Call) -> Decided | None:
        for approve in self._place.setup.approvers:
            await self._host.caught_up()
            pending = Question(self._state.open[call.id], self._place.within).pending
            # The question may be older than the rule that protects its file.
            if (await self.vet(call)).needs.is_protected:
                pending = replace(pending, is_protected=True)
            if decision := _as_decision(call, await self._answer_of(approve, pending)):
                return decision
        return None

    async def _answer_of(self, approve: Approver, pending: Pending) -> object:
        ask, is_async = partial(approve, pending), inspect.iscoroutinefunction(approve)
        return await awaited(ask() if is_async else await self._host.on_callers_thread(ask))

    async def parse(self, text: str) -> Any:
        assert self._place.setup.output
        return self._place.setup.output.parse(text)


def _as_decision(call: Call, answer: object) -> Decided | None:
    match answer:
        case None:
            return None
        case bool(approved):
            return Decided(call.id, approved)
        case str(reason):
            return Decided(call.id, False, clean(reason))
    raise UsageError(
        f"approve= returned a value of type {type(answer).__name__}, so {call.name} still waits. "
        "Return True to approve, False or a reason to deny, or None to pause."
    )
