"""Fuzzes the parsers: PYTHONPATH=tests python tests/model/fuzz.py SECONDS [SEED]"""

import faulthandler
import json
import random
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from endpoint import deltas_of, streamed
from replies import WRITERS, read

from toolhand import Discard, Text, Tool
from toolhand.errors import InvalidArguments
from toolhand.wire.failure import Failure

LINES = (Path(__file__).parent.parent / "wire/cases.jsonl").read_bytes().splitlines()
REPLIES = [reply for line in LINES for reply in json.loads(line)["replies"]]
TEXTS = [write({"path": "a", "text": "北京"}) for write in WRITERS.values()]
TEXTS += [text for reply in REPLIES if (text := reply.get("message", {}).get("content"))]
STREAMS = [
    "".join(reply.get("sse") or streamed(reply.get("deltas") or deltas_of(reply["message"])).body)
    for reply in REPLIES
    if "status" not in reply
]
SIGNS = [
    *"<>{}[]()\"'\\`\n,:=|0 ",
    "null",
    "true",
    "[]",
    "{}",
    "1e999",
    "-1",
    "\\ud83d",
    "```",
    "</think>",
    "<think>",
]


def save(path: str | None = None, text: list[float] | None = None, hour: int = 0, on: bool = True):
    pass


TOOL = Tool(save)


def mutated(text, chance):
    for _ in range(chance.randrange(5)):
        at, other = chance.randrange(len(text) + 1), chance.choice(TEXTS)
        start = chance.randrange(len(other))
        added = chance.choice(["", chance.choice(SIGNS), other, other[start : start + 30]])
        text = (
            text[:at]
            + added * chance.choice([1, 1, 1, 2, 200])
            + text[at + chance.choice([0, 0, 1, 9, 9999]) :]
        )
    return text


def outcome(chunks, emit=None):
    with suppress(Failure):
        return read(chunks, emit=emit, meant=True)
    return None


def check_one(chance):
    text = mutated(chance.choice(TEXTS), chance)
    native = {"function": {"name": "save", "arguments": text}}
    message = chance.choice(
        [{"content": text}, {"reasoning": text}, {"tool_calls": [native]}, None]
    )
    size = max(chance.choice([1, 7, 99]), len(text) // 300)
    body = (
        "".join(streamed(deltas_of(message, size)).body)
        if message
        else mutated(chance.choice(STREAMS), chance)
    )
    data = body.encode()
    cuts = sorted({0, len(data), *(chance.randrange(len(data) + 1) for _ in range(60))})
    deltas, shown = [], ""
    reply = outcome([data[a:b] for a, b in pairwise(cuts)], deltas.append)
    assert reply == outcome([data]), body
    for delta in deltas:
        shown = "" if isinstance(delta, Discard) else shown + delta.text * isinstance(delta, Text)
    assert not reply or shown.split() == reply.text.split(), body
    for call in reply.calls if reply else ():
        assert isinstance(json.loads(call.arguments), dict), body
        with suppress(InvalidArguments):
            TOOL.check(call.arguments)


if __name__ == "__main__":
    seed = int(sys.argv[2]) if sys.argv[2:] else 0
    end, count = time.monotonic() + float(sys.argv[1]), 0
    while time.monotonic() < end:
        faulthandler.dump_traceback_later(20, exit=True)  # a hang
        check_one(random.Random(f"{seed} {count}"))
        count += 1
    print(f"{count} inputs, no crash or hang")
