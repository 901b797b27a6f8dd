"""A run's settings, and all that it works with. docs/agents.md describes each setting."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from types import NoneType
from typing import Any, TypedDict
lazy import difflib

from msgspec import Struct, structs

from toolhand.agent.catalog import Catalog, Toolset
from toolhand.agent.hooks import Hook, as_hooks
from toolhand.agent.instructions import Instructions
from toolhand.errors import UsageError
from toolhand.function.output import NAME, Output, output_for
from toolhand.function.tool import Tool
from toolhand.messages import Offer
from toolhand.model.fallback import Fallback
from toolhand.model.keywords import request_fields
from toolhand.model.model import Model
from toolhand.session.session import Session
from toolhand.session.state import Pending
lazy from toolhand.agent.hooks.model import ModelCall
lazy from toolhand.agent.hooks.tool import ToolCall

type Verdict = bool | str | None
type Approver = Callable[[Pending], Verdict | Awaitable[Verdict]]
type ToolHook = Hook[ToolCall]
type ModelHook = Hook[ModelCall]

_NAME_IS_TAKEN = f"output= needs the name {NAME}. Rename that tool."


class Options(TypedDict, total=False):
    """The keywords of `Agent` and of each way to run it, for type checkers."""

    instructions: Instructions
    deps: object
    approve: Approver | None
    around_tool: ToolHook | Sequence[ToolHook] | None
    around_model: ModelHook | Sequence[ModelHook] | None
    max_turns: int
    max_repeats: int | None
    token_budget: int | None
    cost_budget: float | None
    parallel: bool
    today: bool
    compact: bool
    tool_choice: str | dict[str, Any] | None
    # The usual request fields. Any other is sent too, but a checker wants it in `extra_body`.
    temperature: float
    top_p: float
    max_tokens: int
    max_completion_tokens: int
    seed: int
    stop: str | list[str]
    presence_penalty: float
    frequency_penalty: float
    reasoning_effort: str
    parallel_tool_calls: bool
    response_format: dict[str, Any]
    user: str
    extra_body: dict[str, Any]


class RunOptions(Options, total=False):
    session: Session | None
    tools: Iterable[Any] | None  # in place of the agent's; a name stands for one of those
    attached: str | None  # text to go before the prompt, which is private and is not the user's


ASSIGNABLE = Options.__optional_keys__ | {"output"}
_KINDS: dict[str, tuple[Any, str]] = {
    "instructions": ((str, Callable, NoneType), "text, or a function that returns text"),
    "approve": ((Callable, NoneType), "a function of the waiting call"),
    "max_turns": (Number, "a number"),
    "max_repeats": (Number | None, "a number or None"),
    "token_budget": (Number | None, "a number"),
    "cost_budget": (Number | None, "a number"),
}


def check_attribute(name: str) -> None:
    """Refuse to assign what looks like an option, since that would do nothing."""
    if name in ("find_tools", "scripts"):
        raise UsageError(f"{name} cannot be assigned. Give it to Agent(…).")
    for meant in difflib.get_close_matches(name, ASSIGNABLE - {name}, 1, cutoff=0.9):
        raise UsageError(f"An agent has no option {name}. Did you mean {meant}?")


class Rules(Struct, frozen=True, kw_only=True):
    """The settings that the driver follows. Temporal stores them, so only add fields."""

    max_turns: int = 25
    parallel: bool = True
    today: bool = True
    token_budget: int | None = None
    cost_budget: float | None = None
    output: Any = None  # the answer's type
    max_repeats: int | None = 3  # rounds in a row with no new call or result


class Settings(Rules, frozen=True, kw_only=True):
    """The keywords of `Agent`, and of each way to run it."""

    instructions: Instructions = ""
    approve: Approver | None = None
    compact: bool = True
    tool_choice: str = "auto"
    deps: Any = None
    around_tool: tuple[ToolHook, ...] = ()
    around_model: tuple[ModelHook, ...] = ()


@dataclass(frozen=True, slots=True)
class Setup:
    models: Fallback
    catalog: Catalog
    toolset: Toolset
    offer: Offer  # the toolset's, with the tool for a typed answer
    settings: Settings
    fields: dict[str, Any]  # of the request
    output: Output | None = None
    outer: Setup | None = None  # of the run that this one is inside

    def __repr__(self) -> str:
        return "Setup(…)"  # deps may hold secrets

    @property
    def model(self) -> Model:
        """The one that is asked first, as things stand."""
        return self.models.in_order()[0]

    @property
    def secrets(self) -> list[str]:
        return self.models.secrets + self.outer.secrets if self.outer else self.models.secrets

    @property
    def approvers(self) -> list[Approver]:
        own = [self.settings.approve] if self.settings.approve else []
        return own + self.outer.approvers if self.outer else own

    @property
    def tools(self) -> dict[str, Tool[..., Any]]:
        return self.toolset.usable

    def updated(self) -> Setup:
        """The setup with the catalog's latest tools."""
        if (latest := self.catalog.latest) is self.toolset:
            return self
        return replace(self, toolset=latest, offer=_offer(latest, self.output))

    def within(self, outer: Setup) -> Setup:
        """The setup as a tool of another run, whose data, hooks and approver reach into it."""
        own, theirs = self.settings, outer.settings
        settings = structs.replace(
            own,
            deps=theirs.deps if own.deps is None else own.deps,
            around_tool=theirs.around_tool + own.around_tool,
            around_model=theirs.around_model + own.around_model,
            parallel=own.parallel and theirs.parallel,
        )
        return replace(self, settings=settings, outer=outer)

    def for_script(self) -> Setup:
        """The setup inside one of its scripts, which has limits of its own and no answer's type."""
        settings = structs.replace(
            self.settings,
            max_turns=2**31,
            token_budget=None,
            cost_budget=None,
            output=None,
            today=False,
        )
        return replace(self, settings=settings, output=None)

    def with_tools(self, items: Iterable[Any]) -> Setup:
        catalog = self.catalog.chosen(items)
        if self.output and NAME in catalog.latest.usable:
            raise UsageError(_NAME_IS_TAKEN)
        return replace(self, catalog=catalog).updated()

    def override(self, keywords: dict[str, Any]) -> Setup:
        """The setup with these keywords on top. Those that are not settings are request fields."""
        if not keywords:
            return self
        fields, output, offer = dict(keywords), self.output, self.offer
        changes = {name: fields.pop(name) for name in Settings.__struct_fields__ if name in fields}
        changes["tool_choice"] = self._choice(changes.get("tool_choice"))
        for name in changes.keys() & {"around_tool", "around_model"}:
            # Added to the agent's, so that a hook for one run cannot switch off a guard.
            changes[name] = getattr(self.settings, name) + as_hooks(name, changes[name])
        for name in changes.keys() & _KINDS.keys():
            if not isinstance(changes[name], _KINDS[name][0]):
                raise UsageError(f"{name} must be {_KINDS[name][1]}.")
        if changes.get("output") is None:
            changes.pop("output", None)
        elif NAME in self.tools:
            raise UsageError(_NAME_IS_TAKEN)
        else:
            output = output_for(changes["output"])
            offer = _offer(self.toolset, output)
        settings, fields = structs.replace(self.settings, **changes), request_fields(fields)
        return replace(
            self, settings=settings, fields=self.fields | fields, output=output, offer=offer
        )

    def _choice(self, choice: Any) -> str:
        choice = choice or self.settings.tool_choice
        name = choice.get("function", choice) if isinstance(choice, dict) else choice
        name = name.get("name") if isinstance(name, dict) else name
        if name not in ("auto", "none", "required") and name not in list(self.tools):
            raise UsageError(
                f'tool_choice must be "auto", "none", "required" or one of {list(self.tools)}.'
            )
        return str(name)


def _offer(toolset: Toolset, output: Output | None) -> Offer:
    return Offer([*toolset.offer.functions, output.spec]) if output else toolset.offer
