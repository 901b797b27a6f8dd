"""A model with tools, and the four ways to run it."""

import asyncio
import json
from collections.abc import AsyncGenerator, Generator, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeForm, Unpack, overload

from msgspec import structs

from toolhand.agent import callers
from toolhand.agent.catalog import Catalog
from toolhand.agent.delegate import Delegate, refuse_wrapped
from toolhand.agent.driver import drive
from toolhand.agent.events import Event, Result, Streamed
from toolhand.agent.hooks import watcher
from toolhand.agent.host import Host, run_apart
from toolhand.agent.instructions import Instructions
from toolhand.agent.limits import Limits
from toolhand.agent.place import Place
from toolhand.agent.prompt import Prompt, make_prompt
from toolhand.agent.resuming import check_tools
from toolhand.agent.settings import (
    ASSIGNABLE,
    Options,
    RunOptions,
    Settings,
    Setup,
    check_attribute,
)
from toolhand.agent.turn import TurnTaker
from toolhand.agent.work import LocalWork
from toolhand.errors import ToolhandError, UsageError
from toolhand.function.context import occasion
from toolhand.function.options import ToolOptions
from toolhand.function.tool import Tool
from toolhand.messages import User
from toolhand.model.fallback import Fallback, Models
from toolhand.model.model import Model
from toolhand.session.session import Session
from toolhand.support.threads import blocking

NO_TYPE: Any = None  # mypy cannot read `City | int` as a `TypeForm[T] | None`


class Agent[T = Any]:
    """A model with tools. It holds no conversation, so it serves any number of them at once.

    A list of models is tried in order, after an outage. `output` is the answer's type, `T`.
    `scripts` lets the model call the tools from short programs.
    The other keywords are those of `Options`, and each way to run takes them too.
    """

    def __init__(
        self,
        model: Models = None,
        tools: Iterable[Any] = (),
        *,
        output: TypeForm[T] = NO_TYPE,
        find_tools: bool | None = None,
        scripts: bool = False,
        **options: Unpack[Options],
    ) -> None:
        models, catalog = Fallback(model), Catalog(tools, find_tools, scripts)
        setup = Setup(models, catalog, catalog.latest, catalog.latest.offer, Settings(), {})
        refuse_wrapped(setup)
        choice = models.models[0].tool_choice
        self._setup = setup.override({"tool_choice": choice, "output": output, **options})

    def __setattr__(self, name: str, value: Any) -> None:
        """Let an option be assigned. It holds for the runs that begin afterwards."""
        if name in ("around_tool", "around_model"):
            cleared = structs.replace(self._setup.settings, **{name: ()})
            name, value = "_setup", replace(self._setup, settings=cleared).override({name: value})
        elif name in ASSIGNABLE - {"instructions"}:
            name, value = "_setup", self._setup.override({name: value})
        elif not name.startswith("_"):
            check_attribute(name)
        super().__setattr__(name, value)

    @property
    def setup(self) -> Setup:
        if (setup := self._setup.updated()) is not self._setup:
            self._setup = setup
        return setup

    @property
    def model(self) -> Model:
        """Its model, or the first of them."""
        return self._setup.models.models[0]

    @model.setter
    def model(self, model: Models) -> None:
        self._setup = replace(self._setup, models=Fallback(model))

    @property
    def tools(self) -> dict[str, Tool[..., Any]]:
        """Its tools by name, with those of an MCP server as they were last listed."""
        return self.setup.toolset.given

    @property
    def instructions(self) -> Instructions:
        return self._setup.settings.instructions

    @instructions.setter
    def instructions(self, instructions: Instructions) -> None:
        self._setup = self._setup.override({"instructions": instructions})

    @overload
    def run(self, prompt: Prompt = None, **options: Unpack[RunOptions]) -> Result[T]: ...
    @overload
    def run[U](
        self, prompt: Prompt = None, *, output: TypeForm[U], **options: Unpack[RunOptions]
    ) -> Result[U]: ...
    def run(self, prompt: Prompt = None, **options: Any) -> Result:
        """Go on until there is an answer or a pause. With no prompt, resume the session.

        A prompt is text, or a list of text and `Media`.
        """
        prepared = self._prepare(prompt, options)
        (result,) = callers.stream_blocking(*prepared, streaming=False)
        assert isinstance(result, Result)
        return result

    @overload
    async def arun(self, prompt: Prompt = None, **options: Unpack[RunOptions]) -> Result[T]: ...
    @overload
    async def arun[U](
        self, prompt: Prompt = None, *, output: TypeForm[U], **options: Unpack[RunOptions]
    ) -> Result[U]: ...
    async def arun(self, prompt: Prompt = None, **options: Any) -> Result:
        run, session = self._prepare(prompt, options)
        await callers.take_over(session, asyncio.current_task())
        return await run_apart(run)

    @overload
    def stream(
        self, prompt: Prompt = None, **options: Unpack[RunOptions]
    ) -> Generator[Streamed | Result[T]]: ...
    @overload
    def stream[U](
        self, prompt: Prompt = None, *, output: TypeForm[U], **options: Unpack[RunOptions]
    ) -> Generator[Streamed | Result[U]]: ...
    def stream(self, prompt: Prompt = None, **options: Any) -> Generator[Event]:
        """Like `run`, yielding events. The last one is the `Result`."""
        prepared = self._prepare(prompt, options)
        return callers.stream_blocking(*prepared, streaming=True)

    @overload
    def astream(
        self, prompt: Prompt = None, **options: Unpack[RunOptions]
    ) -> AsyncGenerator[Streamed | Result[T]]: ...
    @overload
    def astream[U](
        self, prompt: Prompt = None, *, output: TypeForm[U], **options: Unpack[RunOptions]
    ) -> AsyncGenerator[Streamed | Result[U]]: ...
    def astream(self, prompt: Prompt = None, **options: Any) -> AsyncGenerator[Event]:
        return callers.stream_async(*self._prepare(prompt, options))

    def as_tool(self, **options: Unpack[ToolOptions]) -> Tool[[str], str]:
        """This agent as another's tool, which takes a `task`. It needs a name and a description."""
        if not (options.get("name") and options.get("description")):
            raise UsageError("as_tool needs name= and description=, by which the model chooses it.")
        if unused := options.keys() & {"timeout", "public", "elsewhere"}:
            raise UsageError(
                f"as_tool takes no {unused.pop()}=. Set that on the agent's own tools."
            )
        return Tool(Delegate(lambda: self.setup), **options)

    def next_request(self, session: Session, **options: Unpack[Options]) -> dict[str, Any]:
        """The body that the endpoint would be sent for the session as it stands, less any hook."""
        turns = TurnTaker(Place(self.setup.override({**options}), session, Host()))
        blocking(turns.settle_instructions())
        body: dict[str, Any] = json.loads(self.model.encode(turns.request()))
        return body

    def _prepare(self, prompt: Prompt, options: dict[str, Any]) -> tuple[callers.Drive, Session]:
        session = options.pop("session", None)
        if session is not None and not isinstance(session, Session):
            raise UsageError("session must be a Session, such as Session(path_or_url, name).")
        asked = make_prompt(prompt, options.pop("attached", None))
        setup, tools = self.setup, options.pop("tools", None)
        if tools is not None:
            setup = setup.with_tools(tools)
            refuse_wrapped(setup)
            options.setdefault("tool_choice", None)  # a forced tool may have been left out
            own = self.setup.catalog.latest.given
            lent = [n for n, one in setup.catalog.latest.given.items() if own.get(n) is not one]
            asked = asked and structs.replace(asked, lent=lent)
        setup = setup.override(options)
        chosen: Session = session or Session()
        if not session and (in_a_tool := occasion.get(None)):
            in_a_tool.left_waiting = [*in_a_tool.left_waiting, chosen]
        return partial(_run, setup, chosen, asked), chosen


async def _run(setup: Setup, session: Session, prompt: User | None, host: Host) -> Result:
    try:
        async with session.aheld():
            if prompt is None:
                await check_tools(session.state, setup.catalog)
            with watcher.around_run(setup.models.models[0], session):
                work = LocalWork(Place(setup, session, host))
                limits = Limits(setup.settings, session.state)
                return await drive(session, prompt, limits, host, work)
    except ToolhandError as error:
        error.session = session
        raise
