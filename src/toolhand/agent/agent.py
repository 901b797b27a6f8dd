"""A model with tools, and the four ways to run it."""

import asyncio
import json
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from toolhand.agent import callers
from toolhand.agent.driver import Driver
from toolhand.agent.events import Event, Result
from toolhand.agent.host import Host, run_apart
from toolhand.agent.settings import Approve, Setup
from toolhand.agent.turn import Turns
from toolhand.agent.work import LocalWork
from toolhand.errors import ToolhandError, UsageError
from toolhand.function.collect import collect
from toolhand.function.finder import MAX_OFFERED, finder
from toolhand.messages.names import safe_name
from toolhand.messages.request import Offer
from toolhand.model.model import Model
from toolhand.session.session import Session
from toolhand.support import tracing


class Agent:
    """Holds no conversation, so one agent serves any number of them at once.

    Other keywords, such as `temperature` and `tool_choice`, are request fields. Each way to run
    takes the same keywords, for that run alone.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        tools: Iterable[Any] = (),
        *,
        instructions: str = "",
        output: Any = None,
        max_turns: int = 25,
        parallel: bool = True,
        approve: Approve | None = None,
        today: bool = True,
        token_budget: int | None = None,
        cost_budget: float | None = None,
        compact: bool = True,
        find_tools: bool | None = None,
        **settings: Any,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        self.tools = collect(tools)
        self.instructions, callable_tools, offered = instructions, self.tools, self.tools
        findable = {}
        if len(self.tools) > MAX_OFFERED if find_tools is None else find_tools:
            offered = collect([finder(self.tools)])
            callable_tools = collect([*offered.values(), *self.tools.values()])
            findable = {safe_name(name): tool.spec for name, tool in self.tools.items()}
        offer = Offer([tool.spec for tool in offered.values()])
        self.setup = Setup(
            self.model, callable_tools, offer, instructions, max_turns, parallel, approve, today,
            token_budget, cost_budget, compact, findable,
            frozenset(name for name, tool in callable_tools.items() if tool.effect == "read"),
        )  # fmt: skip
        fields = {"tool_choice": self.model.tool_choice, "output": output, **settings}
        self.setup = self.setup.override(fields)

    def run(
        self, prompt: str | None = None, *, session: Session | None = None, **options: Any
    ) -> Result:
        """Go on until there is an answer or a pause. With no prompt, resume the session."""
        (result,) = callers.stream_blocking(
            *self._prepare(prompt, session, options), streaming=False
        )
        assert isinstance(result, Result)
        return result

    async def arun(
        self, prompt: str | None = None, *, session: Session | None = None, **options: Any
    ) -> Result:
        drive, session = self._prepare(prompt, session, options)
        await callers.take_over(session, asyncio.current_task())
        return await run_apart(drive)

    def stream(
        self, prompt: str | None = None, *, session: Session | None = None, **options: Any
    ) -> Generator[Event]:
        """Like `run`, yielding events. The last one is the `Result`."""
        return callers.stream_blocking(*self._prepare(prompt, session, options), streaming=True)

    def astream(
        self, prompt: str | None = None, *, session: Session | None = None, **options: Any
    ) -> AsyncGenerator[Event]:
        return callers.stream_async(*self._prepare(prompt, session, options))

    def next_request(self, session: Session) -> dict[str, Any]:
        """The body that the endpoint would be sent for the session as it stands."""
        turns = Turns(self.setup, session, Host())
        turns.update_offer()
        body: dict[str, Any] = json.loads(
            self.model.encode(turns.request(), self.model.quirks, False)
        )
        return body

    def _prepare(
        self, prompt: str | None, session: Session | None, options: dict[str, Any]
    ) -> tuple[callers.Drive, Session]:
        check_prompt(prompt)
        setup, chosen = self.setup.override(options), session or Session()

        async def drive(host: Host) -> Result:
            try:
                with chosen.held(), tracing.span("invoke_agent", model=self.model, session=chosen):
                    work = LocalWork(setup, chosen, host)
                    return await Driver(setup, chosen, host, work).drive(prompt)
            except ToolhandError as error:
                error.session = chosen
                raise

        return drive, chosen


def check_prompt(prompt: object) -> None:
    if prompt is not None and not (isinstance(prompt, str) and prompt.strip()):
        raise UsageError(
            "The prompt must be some text. For a list of messages, use Session.from_messages."
        )
