"""Give a language model hands: tool calls on any OpenAI-compatible endpoint."""

# Lazy, so that `toolhand --help` is quick.
lazy from toolhand.agent.agent import Agent
lazy from toolhand.agent.events import Event, Result, ToolFinished, ToolStarted
lazy from toolhand.errors import (
    ContextOverflow,
    EndpointError,
    LimitReached,
    OutcomeUnknown,
    SessionError,
    ToolError,
    ToolhandError,
    UsageError,
)
lazy from toolhand.function.tool import Tool, tool
lazy from toolhand.messages import Discard, Reasoning, Text
lazy from toolhand.messages.media import Media
lazy from toolhand.messages.usage import Usage
lazy from toolhand.model.model import Model
lazy from toolhand.session.session import Session
lazy from toolhand.session.state import Pending

__all__ = [
    "Agent", "ContextOverflow", "Discard", "EndpointError", "Event", "LimitReached", "Media",
    "Model", "OutcomeUnknown", "Pending", "Reasoning", "Result", "Session", "SessionError", "Text",
    "Tool", "ToolError", "ToolFinished", "ToolStarted", "ToolhandError", "Usage", "UsageError",
    "tool",
]  # fmt: skip
