"""Give a language model hands: tool calls on any OpenAI-compatible endpoint."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolhand.agent.agent import Agent
    from toolhand.agent.events import Event, Result, ToolFinished, ToolStarted
    from toolhand.errors import (
        ContextOverflow,
        EndpointError,
        LimitReached,
        OutcomeUnknown,
        SessionError,
        ToolError,
        ToolhandError,
        UsageError,
    )
    from toolhand.function.tool import Tool, tool
    from toolhand.messages.deltas import Discard, Reasoning, Text
    from toolhand.messages.usage import Usage
    from toolhand.model.model import Model
    from toolhand.session.session import Session
    from toolhand.session.state import Pending

__all__ = [
    "Agent", "ContextOverflow", "Discard", "EndpointError", "Event", "LimitReached", "Model",
    "OutcomeUnknown", "Pending", "Reasoning", "Result", "Session", "SessionError", "Text", "Tool",
    "ToolError", "ToolFinished", "ToolStarted", "ToolhandError", "Usage", "UsageError", "tool",
]  # fmt: skip

_MODULES = (
    "errors", "function.tool", "messages.deltas", "messages.usage", "session.state",
    "session.session", "agent.events", "model.model", "agent.agent",
)  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name):
        """Imported on first use, lightest first, so that `toolhand --help` is quick."""
        for path in _MODULES if name in __all__ else ():
            if value := getattr(importlib.import_module(f"toolhand.{path}"), name, None):
                return globals().setdefault(name, value)
        raise AttributeError(f"module 'toolhand' has no attribute {name!r}")

    def __dir__():
        return __all__
