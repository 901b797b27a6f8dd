import random

from toolhand.wire.failure import Failure
from toolhand.wire.sse import EventParser

PLAIN = b'data: {"n": 1}\n\n'
ODD = [
    b"data:[DONE] \n\n",
    b": ping\n\n",
    b"event: a\ndata: {}\n\n",
    b"data: {\ndata: }\n\n",
    b"data: {}\n",
    b"\n",
]
ODD += [b"data: {}\r\n\r\n", b"data:\n\n", b'event: error\ndata: {"error": "no"}\n\n']


def read(pieces):
    parser = EventParser()
    try:
        return [event for piece in pieces for event in parser.feed(piece)] + parser.finish()
    except Failure as failure:
        return str(failure)


def test_large_chunks_give_the_same_events_as_small_ones():
    chance = random.Random(3)
    for _ in range(200):
        events = [PLAIN] * 200
        for _ in range(chance.randrange(3)):
            events.insert(chance.randrange(201), chance.choice(ODD))
        stream = b"".join(events)
        cut = chance.randrange(1, len(stream))
        small = (stream[at : at + 97] for at in range(0, len(stream), 97))
        assert read([stream[:cut], stream[cut:]]) == read(small)
