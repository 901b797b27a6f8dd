"""What is asked of a model, before it is put in one endpoint's format."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from toolhand.messages.messages import Transcript


class Offer:
    """The tools on offer, as OpenAI `function` dicts. They are encoded once for each format."""

    def __init__(self, functions: list[dict[str, Any]]) -> None:
        self.functions = functions
        self.schemas = {f["name"]: f.get("parameters") or {} for f in functions}
        self.encoded: dict[object, Any] = {}


@dataclass(slots=True)
class Request:
    transcript: Transcript
    offer: Offer
    system: str = ""
    choice: str = "auto"  # or "none", "required", or a tool's name
    settings: dict[str, Any] = field(default_factory=dict)
    reads: Collection[str] = ()  # the tools that change nothing
    schema: dict[str, Any] | None = None  # to decode under, where the endpoint can
    answer_tool: str = ""  # the one that takes a typed answer
    postscript: str = ""  # a last user message, which is no part of the history
