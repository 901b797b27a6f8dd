"""An emoji whose halves come in two events is whole, in each API."""

import json

import pytest
from replies import OFFER

from toolhand.messages import Request, Transcript, User
from toolhand.wire.anthropic.reader import AnthropicReader
from toolhand.wire.chat.reader import ChatReader
from toolhand.wire.failure import Failure
from toolhand.wire.responses.reader import ResponsesReader


def chat(piece):
    return {"choices": [{"delta": {"content": piece, "reasoning_content": piece}}]}


def anthropic(piece):
    return {"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}}


def responses(piece):
    return {"type": "response.output_text.delta", "delta": piece}


def text_of(kind, event, pieces):
    reader = kind(Request(Transcript([User("Go.")]), OFFER), None)
    for data in [*(json.dumps(event(piece)) for piece in pieces), "[DONE]"]:
        reader.receive(f"data: {data}\n\n".encode())
    reader.close()
    return reader.reply().text


@pytest.mark.parametrize(
    ("pieces", "whole"),
    [
        (["a\ud83d", "\ude00b"], "a😀b"),
        (["\\\ud83d", "\ude00"], "\\😀"),
        (['\\\\"\ud83d', "", "\ude00\\ud83d"], '\\\\"😀\\ud83d'),
        (["\ud83d", "\ude00\ud83e", "\udd14"], "😀🤔"),
    ],
)
@pytest.mark.parametrize(
    ("kind", "event"),
    [(ChatReader, chat), (AnthropicReader, anthropic), (ResponsesReader, responses)],
)
def test_the_halves_are_rejoined(kind, event, pieces, whole):
    assert text_of(kind, event, pieces) == whole


@pytest.mark.parametrize(
    "pieces", [["\ude00"], ["\ud83d", "\ude00", "\ude01"], ["\ud83d", "\ud83e", "\ude00"]]
)
def test_a_half_is_never_guessed(pieces):
    with pytest.raises(Failure, match="unreadable"):
        text_of(ChatReader, chat, pieces)
