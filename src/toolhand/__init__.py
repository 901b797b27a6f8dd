"""Give a language model hands: tool calls on any OpenAI-compatible endpoint."""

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
from toolhand.model.deltas import Discard, Reasoning, Text
from toolhand.model.model import Model
from toolhand.model.usage import Usage
from toolhand.session.session import Session
from toolhand.session.state import Pending

__all__ = [
    "Agent", "ContextOverflow", "Discard", "EndpointError", "Event", "LimitReached", "Model",
    "OutcomeUnknown", "Pending", "Reasoning", "Result", "Session", "SessionError", "Text", "Tool",
    "ToolError", "ToolFinished", "ToolStarted", "ToolhandError", "Usage", "UsageError", "tool",
]  # fmt: skip
