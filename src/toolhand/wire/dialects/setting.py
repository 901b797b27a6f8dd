"""What is known of a reply, besides its text."""

import re
from dataclasses import dataclass

from toolhand.messages import Request


@dataclass(slots=True)
class Setting:
    request: Request
    has_reasoning: bool = False  # in a field of its own, so the server has split it off
    has_calls: bool = False  # native ones, or the server says that there are some
    is_cut: bool = False

    def asks_for(self, tag: str) -> bool:
        return tag in self.request.system or tag in self.request.transcript.prompt_before()

    def is_about(self, tag: str) -> bool:
        """Whether the prompt has this tag, or its other half."""
        return tag.lstrip("</") in self.request.transcript.prompt_before()

    def names(self, tool: str) -> bool:
        """Whether the prompt spells out a tool's name, as one that asks for a sample must."""
        return tool in re.findall(r"\w+", self.request.transcript.prompt_before(), re.A)
