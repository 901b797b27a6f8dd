"""Skipping a history that has come before gives what reading it would."""

import json
import random

import msgspec

from toolhand.server import bodies


def test_a_body_reads_the_same_whatever_came_before_it(monkeypatch):
    monkeypatch.setattr(bodies, "LONG", 8)
    chance, recent, history, skipped = random.Random(0), bodies.Bodies(), [], 0
    kinds = [{"a": 1}, {"a": [1, {"a": 1}]}, 1, 12, "1", [{"a": 1}], {"a": '"input": [1]'}]
    earlier = [None]
    for _ in range(1000):
        history = history[: chance.choice([0, -1, *[None] * 6])] + chance.choices(
            kinds, k=chance.randrange(3)
        )
        around = [chance.choice([history, history[-1:], *[None] * 8]) for _ in range(2)]
        body = {"before": around[0], "input": history, "after": around[1]}
        fields = recent.split(json.dumps(body).encode(), "input", b"ann")
        assert json.loads(msgspec.json.encode(fields)) == body
        skipped += bool(history) and fields["input"][0] is earlier[0]
        earlier = fields["input"] or [None]
    assert skipped > 200
