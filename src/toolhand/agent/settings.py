"""What one run works with: the agent's settings, and the run's own on top."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from toolhand.errors import UsageError
from toolhand.function.output import NAME, Output, output_for
from toolhand.function.tool import Tool
from toolhand.messages.request import Offer
from toolhand.model.keywords import request_fields
from toolhand.model.model import Model
from toolhand.session.state import Pending

Verdict = bool | str | None
Approve = Callable[[Pending], Verdict | Awaitable[Verdict]]

_OPTIONS = (
    "instructions",
    "max_turns",
    "parallel",
    "approve",
    "today",
    "compact",
    "token_budget",
    "cost_budget",
)


class Rules(Protocol):
    """The settings that the driver itself follows."""

    @property
    def max_turns(self) -> int: ...
    @property
    def parallel(self) -> bool: ...
    @property
    def today(self) -> bool: ...
    @property
    def token_budget(self) -> int | None: ...
    @property
    def cost_budget(self) -> float | None: ...
    @property
    def output(self) -> object: ...


@dataclass(frozen=True, slots=True)
class Setup:
    model: Model
    tools: dict[str, Tool[..., Any]]
    offer: Offer
    instructions: str = ""
    max_turns: int = 25
    parallel: bool = True
    approve: Approve | None = None
    today: bool = True
    token_budget: int | None = None
    cost_budget: float | None = None
    compact: bool = True
    findable: Mapping[str, dict[str, Any]] = field(default_factory=dict)  # specs, by safe name
    reads: frozenset[str] = frozenset()
    output: Output | None = None
    choice: str = "auto"
    settings: dict[str, Any] = field(default_factory=dict)

    def override(self, keywords: dict[str, Any]) -> Setup:
        """Keywords that are not options of ours are request fields."""
        if not keywords:
            return self
        fields = dict(keywords)
        changes = {name: fields.pop(name) for name in _OPTIONS if name in fields}
        if (kind := fields.pop("output", None)) is not None:
            if NAME in self.tools:
                raise UsageError(f"output= needs the name {NAME}. Rename that tool.")
            changes["output"] = output = output_for(kind)
            changes["offer"] = Offer(
                [*(f for f in self.offer.functions if f["name"] != NAME), output.spec]
            )
        if choice := fields.pop("tool_choice", None):
            changes["choice"] = self._choice(choice)
        return replace(self, **changes, settings=self.settings | request_fields(fields))

    def _choice(self, choice: Any) -> str:
        name = choice.get("function", choice) if isinstance(choice, dict) else choice
        name = name.get("name") if isinstance(name, dict) else name
        if name not in ("auto", "none", "required", *self.tools):
            raise UsageError(
                f'tool_choice must be "auto", "none", "required" or one of {list(self.tools)}.'
            )
        return str(name)
