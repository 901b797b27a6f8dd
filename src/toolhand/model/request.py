"""What is asked of a model, before it is put in one endpoint's format."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from toolhand.errors import UsageError
from toolhand.model.messages import Transcript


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


def check_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Request fields from keywords. `extra_body` is unpacked, as the official SDK does."""
    settings = {**settings, **(settings.get("extra_body") or {})}
    settings.pop("extra_body", None)
    for name, remedy in _OURS.items():
        if name in settings and (name, settings[name]) != ("n", 1):
            raise UsageError(f"{name} cannot be set here: {remedy}.")
    try:
        msgspec.json.encode(settings)
    except TypeError as error:
        raise UsageError(f"Request fields must be JSON: {error}.") from None
    return settings


_OURS = {
    "model": "name it in Agent(…) or Model(…)",
    "messages": "use a Session",
    "tools": "pass them to Agent(tools=…)",
    "stream": "call stream() or astream()",
    "n": "a conversation follows one reply",
    "api_key": "pass it to Model(…)",
    "base_url": "pass it to Model(…)",
    "headers": "pass them to Model(…)",
}
