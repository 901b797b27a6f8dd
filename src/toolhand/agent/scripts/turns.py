"""A script in the model's place: each turn runs it as far as its next calls."""

import os
from datetime import datetime
from functools import partial

from toolhand.agent.calls import Vetted
from toolhand.agent.scripts import names, shapes
from toolhand.agent.scripts.calling import Wanted, value_of
from toolhand.agent.scripts.sandbox import Sandbox
from toolhand.agent.turn import TurnTaker
from toolhand.errors import ToolError
from toolhand.messages import MAX_CALLS, Call, Reply, User
from toolhand.session.facts import Scripted
from toolhand.session.state import Answered
from toolhand.support.text import clean
from toolhand.support.threads import in_thread, in_thread_to_the_end

_AT_ONCE = 32  # calls that run together. Those that may ask go in larger rounds, for one question.
_MAX_NOTICES = 20


class ScriptTurns(TurnTaker):
    _sandbox: Sandbox | None = None

    async def take(self) -> dict[str, Vetted]:
        """Store the script's next calls or, at its end, what it has printed."""
        sandbox = self._sandbox = self._sandbox or await self._open()
        try:
            wanted = await in_thread(partial(sandbox.advance, self._state.answers))
        except ToolError as error:
            raise ToolError(self._with_help(str(error), sandbox.printed)) from None
        if not wanted:
            printed = clean(sandbox.printed).removesuffix("\n") or "(It printed nothing.)"
            self._log.append(Reply("\n".join([*self._notices(), printed])))
            return {}
        reply = Reply(calls=self._calls(wanted))
        vetted = await self._check_calls(reply, "auto")
        self._log.append(reply)
        return vetted

    async def close(self) -> None:
        if self._sandbox:
            await in_thread_to_the_end(self._sandbox.close)

    async def _open(self) -> Sandbox:
        await self._refresh_tools()
        if not self._state.script:
            self._log.append(Scripted(datetime.now().astimezone(), int.from_bytes(os.urandom(6))))
        prompt, fixed = self._state.messages[0], self._state.script
        assert isinstance(prompt, User) and fixed
        return Sandbox(prompt.text, fixed, names.functions(self._setup.updated().toolset.given))

    def _calls(self, wanted: Wanted) -> list[Call]:
        tool, first = wanted.tool, len(self._state.answers) + 1
        may_ask = tool.needs_approval or tool.effect == "write" or tool.elsewhere
        chosen = wanted.arguments[: MAX_CALLS if may_ask else _AT_ONCE]
        return [Call(str(id), tool.name, arguments) for id, arguments in enumerate(chosen, first)]

    def _notices(self) -> list[str]:
        notices = list(dict.fromkeys(one.notice for one in self._state.answers if one.notice))
        # A script may have caught these and kept quiet, yet the model must not report success.
        notices += [
            f"[{one.name} {one.asked[:120]}: {one.text[:300]}]"
            for one in self._state.answers
            if one.outcome in ("denied", "unknown")
            or (one.outcome in ("failed", "refused") and self._is_write(one))
        ]
        more = len(notices) - _MAX_NOTICES
        return notices if more <= 0 else [*notices[:_MAX_NOTICES], f"[And {more} more.]"]

    def _is_write(self, answer: Answered) -> bool:
        tool = self._setup.tools.get(answer.name)
        return bool(tool and tool.effect == "write")

    def _with_help(self, fault: str, printed: str) -> str:
        """The fault, with what the model needs to write the script again."""
        latest = {one.name: one for one in self._state.answers if one.outcome == "done"}
        seen = [
            f"{name} returned {shapes.of_value(value_of(one))[:300]}"
            for name, one in latest.items()
        ]
        lines = [fault, *seen]
        tail = [f"It had printed:\n{printed[-600:].rstrip()}"] if printed else []
        return "\n".join([*lines, *self._notices(), *tail])
