"""Remembers what a proxy's client never sees or drops: reasoning, signatures and refused calls."""

from collections import OrderedDict

import msgspec
from msgspec.structs import replace

from toolhand.messages import Reply
from toolhand.session.facts import Fact, Finished, Started

MAX_BYTES = 2**26
_Key = tuple[bytes, frozenset[str]]


class _Entry(msgspec.Struct):
    facts: list[Fact]
    ids: dict[str, str]  # the client's call ids, and the endpoint's


class Recall:
    """A bounded store, keyed by a client's credentials and by ids that only it was given."""

    def __init__(self) -> None:
        self._entries: OrderedDict[_Key, bytes] = OrderedDict()
        self._size = 0

    def keep(self, client: bytes, facts: list[Fact], ids: dict[str, str]) -> None:
        data = self._entries[client, frozenset(ids)] = msgspec.json.encode(_Entry(facts, ids))
        self._size += len(data) + 500
        while self._size > MAX_BYTES:
            self._size -= len(self._entries.popitem(last=False)[1]) + 500

    def restore(self, client: bytes, facts: list[Fact]) -> list[Fact]:
        restored: list[Fact] = []
        taken = {call.id for fact in facts if isinstance(fact, Reply) for call in fact.calls}
        ids: dict[str, str] = {}
        for fact in facts:
            if isinstance(fact, Reply) and (entry := self._find(client, fact, taken)):
                restored += entry.facts
                ids = entry.ids
            elif isinstance(fact, Started | Finished) and fact.id in ids:
                restored.append(replace(fact, id=ids[fact.id]))
            else:
                restored.append(fact)
        return restored

    def _find(self, client: bytes, reply: Reply, taken: set[str]) -> _Entry | None:
        key = client, frozenset(call.id for call in reply.calls)
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        entry = msgspec.json.decode(self._entries[key], type=_Entry)
        replies = [fact for fact in entry.facts if isinstance(fact, Reply)]
        own = {call.id for one in replies for call in one.calls}
        if not taken.isdisjoint(own):
            return None
        taken.update(own)
        # The client may have edited the arguments before it ran them.
        ran = {entry.ids[call.id]: call.arguments for call in reply.calls}
        replies[-1].calls = [
            replace(c, arguments=ran.get(c.id, c.arguments)) for c in replies[-1].calls
        ]
        return entry
