"""Chunks that arrive together are read in bulk, which must change nothing."""

import json
import random

from replies import read

from toolhand import Text
from toolhand.wire.failure import Failure


def event(delta, choice=frozendict(), **fields):
    chunk = {"id": "c", "model": "m", "choices": [{"index": 0, "delta": delta, **choice}]}
    return b"data: %s\n\n" % json.dumps(chunk | fields).encode()


def more_of_call(index, arguments, **function):
    return {"tool_calls": [{"index": index, "function": {"arguments": arguments, **function}}]}


ODD = [
    event({"content": ""}),
    event({"reasoning_content": ""}),
    event({"reasoning": "so"}),
    event({"refusal": "no"}),
    event({"content": [{"text": "part"}]}),
    event({"content": "\ud83d"}) + event({"content": "\ude00"}),
    event({"content": "a"}, {"finish_reason": "length"}),
    event({"content": "a"}, {"error": {"message": "broken"}}),
    event({"content": "a"}, error={"message": "broken"}),
    event({}, {"message": {"content": "whole"}}),
    event({}, choices=[]),
    event(more_of_call(0, "")),
    event(more_of_call(None, "y")),
    event(more_of_call(7, "z")),
    event(more_of_call(2, "{}", name="now")),
    b'data: {"choices": [{"delta": {"content": "cut\n\n',
    b'data: [{"error": {"message": "broken"}}]\n\n',
]


def outcome(chunks):
    shown = []
    try:
        reply = read(chunks, emit=shown.append)
    except Failure as failure:
        return str(failure)
    return reply, "".join(delta.text for delta in shown if isinstance(delta, Text))


def test_chunks_that_come_together_give_the_same_reply_as_one_by_one():
    chance = random.Random(5)
    deltas = [{"reasoning_content": f"r{n}"} for n in range(90)]
    deltas += [{"content": f"t{n} "} for n in range(90)]
    deltas += [more_of_call(index, '{"text": "', name="save") for index in (0, 1)]
    deltas += [more_of_call(n // 20 % 2, str(n)) for n in range(200)]
    deltas += [more_of_call(index, '"}') for index in (0, 1)]
    for odd in [b"", *ODD * 6]:
        events = [*map(event, deltas), event({}, {"finish_reason": "tool_calls"})]
        events.insert(chance.randrange(len(events)), odd)
        assert outcome([b"".join(events)]) == outcome(events)
