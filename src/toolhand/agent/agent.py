"""A model with tools, and the four ways to run it."""

import asyncio
import json
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from toolhand.agent import callers
from toolhand.agent.catalog import Catalog
from toolhand.agent.driver import Driver
from toolhand.agent.events import Event, Result
from toolhand.agent.host import Host, run_apart
from toolhand.agent.limits import Limits
from toolhand.agent.prompt import Prompt, make_prompt
from toolhand.agent.settings import Settings, Setup
from toolhand.agent.turn import TurnTaker
from toolhand.agent.work import LocalWork
from toolhand.errors import ToolhandError
from toolhand.function.tool import Tool
from toolhand.model.model import Model
from toolhand.session.session import Session
from toolhand.support import tracing


class Agent:
    """A model with tools. It holds no conversation, so it serves any number of them at once.

    The keywords are the fields of `Settings`, such as `instructions`, `approve` and `max_turns`.
    Any other, such as `temperature`, is a request field. Each way to run takes the same keywords.
    """

    def __init__(
        self,
        model: Model | str | None = None,
        tools: Iterable[Any] = (),
        *,
        find_tools: bool | None = None,
        **options: Any,
    ) -> None:
        self.model = model if isinstance(model, Model) else Model(model)
        catalog = Catalog(tools, find_tools)
        setup = Setup(self.model, catalog, catalog.latest, catalog.latest.offer, Settings(), {})
        self._setup = setup.override({"tool_choice": self.model.tool_choice, **options})

    @property
    def setup(self) -> Setup:
        self._setup = self._setup.updated()
        return self._setup

    @property
    def tools(self) -> dict[str, Tool[..., Any]]:
        """Its tools by name, with those of an MCP server as they were last listed."""
        return self.setup.toolset.given

    @property
    def instructions(self) -> str:
        return self.setup.settings.instructions

    def run(
        self, prompt: Prompt = None, *, session: Session | None = None, **options: Any
    ) -> Result:
        """Go on until there is an answer or a pause. With no prompt, resume the session.

        A prompt is text, or a list of text and `Media`.
        `attached` is text to go before the prompt, which is private and is not the user's words.
        """
        (result,) = callers.stream_blocking(
            *self._prepare(prompt, session, options), streaming=False
        )
        assert isinstance(result, Result)
        return result

    async def arun(
        self, prompt: Prompt = None, *, session: Session | None = None, **options: Any
    ) -> Result:
        drive, session = self._prepare(prompt, session, options)
        await callers.take_over(session, asyncio.current_task())
        return await run_apart(drive)

    def stream(
        self, prompt: Prompt = None, *, session: Session | None = None, **options: Any
    ) -> Generator[Event]:
        """Like `run`, yielding events. The last one is the `Result`."""
        return callers.stream_blocking(*self._prepare(prompt, session, options), streaming=True)

    def astream(
        self, prompt: Prompt = None, *, session: Session | None = None, **options: Any
    ) -> AsyncGenerator[Event]:
        return callers.stream_async(*self._prepare(prompt, session, options))

    def next_request(self, session: Session) -> dict[str, Any]:
        """The body that the endpoint would be sent for the session as it stands."""
        request = TurnTaker(self.setup, session, Host()).request()
        body: dict[str, Any] = json.loads(self.model.encode(request))
        return body

    def _prepare(
        self, prompt: Prompt, session: Session | None, options: dict[str, Any]
    ) -> tuple[callers.Drive, Session]:
        asked = make_prompt(prompt, options.pop("attached", None))
        setup, chosen = self.setup.override(options), session or Session()

        async def drive(host: Host) -> Result:
            try:
                with chosen.held(), tracing.span("invoke_agent", model=self.model, session=chosen):
                    work = LocalWork(setup, chosen, host)
                    limits = Limits(setup.settings, chosen.state)
                    return await Driver(limits, chosen, host, work).drive(asked)
            except ToolhandError as error:
                error.session = chosen
                raise

        return drive, chosen
