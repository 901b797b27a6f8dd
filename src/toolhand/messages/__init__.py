"""The vocabulary that every layer shares. It is data only."""

from toolhand.messages.deltas import Delta, Discard, Emit, Reasoning, Text
from toolhand.messages.messages import (
    MAX_CALLS,
    Call,
    CallOutcome,
    CallResult,
    Message,
    Reply,
    ToolResults,
    Transcript,
    User,
    last_prompt,
)
from toolhand.messages.names import digest, resolve, safe_name, with_unique_ids
from toolhand.messages.request import Offer, Request
from toolhand.messages.usage import RequestUsage, Usage

__all__ = [
    "MAX_CALLS", "Call", "CallOutcome", "CallResult", "Delta", "Discard", "Emit", "Message",
    "Offer", "Reasoning", "Reply", "Request", "RequestUsage", "Text", "ToolResults", "Transcript",
    "Usage", "User", "digest", "last_prompt", "resolve", "safe_name", "with_unique_ids",
]  # fmt: skip
