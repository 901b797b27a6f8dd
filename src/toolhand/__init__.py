"""Give a language model hands: tool calls on any OpenAI-compatible endpoint."""

# Lazy, so that `toolhand --help` is quick.
lazy from toolhand.agent.agent import Agent
lazy from toolhand.agent.events import (
    Event,
    Partial,
    Result,
    ToolFinished,
    ToolProgress,
    ToolStarted,
)
lazy from toolhand.agent.hooks.model import ModelCall
lazy from toolhand.agent.hooks.tool import ToolCall
lazy from toolhand.errors import (
    ContextOverflow,
    EndpointError,
    EndRun,
    InputError,
    LimitReached,
    OutcomeUnknown,
    SessionBusy,
    SessionError,
    ToolError,
    ToolhandError,
    UsageError,
)
lazy from toolhand.function.context import Context
lazy from toolhand.function.tool import Tool, tool
lazy from toolhand.messages import Discard, Reasoning, Text
lazy from toolhand.messages.media import Media
lazy from toolhand.messages.usage import Usage
lazy from toolhand.model.model import Model
lazy from toolhand.session.session import Session
lazy from toolhand.session.state import Pending

__all__ = [
    "Agent", "Context", "ContextOverflow", "Discard", "EndRun", "EndpointError", "Event",
    "InputError", "LimitReached", "Media", "Model", "ModelCall", "OutcomeUnknown", "Partial",
    "Pending", "Reasoning", "Result", "Session", "SessionBusy", "SessionError", "Text", "Tool",
    "ToolCall", "ToolError", "ToolFinished", "ToolProgress", "ToolStarted", "ToolhandError",
    "Usage", "UsageError", "tool",
]  # fmt: skip
