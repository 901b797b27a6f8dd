"""A run's settings, and all that it works with. docs/agents.md describes each setting."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from msgspec import Struct, structs

from toolhand.agent.catalog import Catalog, Toolset
from toolhand.errors import UsageError
from toolhand.function.output import NAME, Output, output_for
from toolhand.function.tool import Tool
from toolhand.messages import Offer
from toolhand.model.keywords import request_fields
from toolhand.model.model import Model
from toolhand.session.state import Pending

type Verdict = bool | str | None


class Rules(Struct, frozen=True, kw_only=True):
    """The settings that the driver follows. Temporal stores them, so only add fields."""

    max_turns: int = 25
    parallel: bool = True
    today: bool = True
    token_budget: int | None = None
    cost_budget: float | None = None
    output: Any = None  # the answer's type


class Settings(Rules, frozen=True, kw_only=True):
    """The keywords of `Agent`, and of each way to run it."""

    instructions: str = ""
    approve: Callable[[Pending], Verdict | Awaitable[Verdict]] | None = None
    compact: bool = True
    tool_choice: str = "auto"


@dataclass(frozen=True, slots=True)
class Setup:
    model: Model
    catalog: Catalog
    toolset: Toolset
    offer: Offer  # the toolset's, with the tool for a typed answer
    settings: Settings
    fields: dict[str, Any]  # of the request
    output: Output | None = None

    @property
    def tools(self) -> dict[str, Tool[..., Any]]:
        return self.toolset.usable

    def updated(self) -> Setup:
        """The setup with the catalog's latest tools."""
        if (latest := self.catalog.latest) is self.toolset:
            return self
        return replace(self, toolset=latest, offer=_offer(latest, self.output))

    def override(self, keywords: dict[str, Any]) -> Setup:
        """The setup with these keywords on top. Those that are not settings are request fields."""
        if not keywords:
            return self
        fields, output, offer = dict(keywords), self.output, self.offer
        changes = {name: fields.pop(name) for name in Settings.__struct_fields__ if name in fields}
        changes["tool_choice"] = self._choice(changes.get("tool_choice"))
        if changes.get("output") is None:
            changes.pop("output", None)
        elif NAME in self.tools:
            raise UsageError(f"output= needs the name {NAME}. Rename that tool.")
        else:
            output = output_for(changes["output"])
            offer = _offer(self.toolset, output)
        settings, fields = structs.replace(self.settings, **changes), request_fields(fields)
        return replace(
            self, settings=settings, fields=self.fields | fields, output=output, offer=offer
        )

    def _choice(self, choice: Any) -> str:
        if not choice:
            return self.settings.tool_choice
        name = choice.get("function", choice) if isinstance(choice, dict) else choice
        name = name.get("name") if isinstance(name, dict) else name
        if name not in ("auto", "none", "required", *self.tools):
            raise UsageError(
                f'tool_choice must be "auto", "none", "required" or one of {list(self.tools)}.'
            )
        return str(name)


def _offer(toolset: Toolset, output: Output | None) -> Offer:
    return Offer([*toolset.offer.functions, output.spec]) if output else toolset.offer
