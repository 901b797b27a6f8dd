"""Keeps the proxy's live conversations, so that a request costs only what is new in it.

Invariants:
- A conversation is only a cache: it holds what reading the client's whole history would give.
- It is used only for its own client, and only if the request begins with all of its items.
- A run works on a branch, so requests that share a history can be answered at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache
from msgspec import Raw

from toolhand.messages import Reply
from toolhand.server.credentials import Person
from toolhand.server.fronts import ClientRequest
from toolhand.server.recall import History, Recall
from toolhand.session.facts import Finished
from toolhand.session.session import Session
from toolhand.session.state import State

MAX_BYTES = 192 * 2**20
_REACH = 64  # the most new items that a request can have and still find its conversation
# What a conversation is taken to weigh: its body, its facts and their encoded form.
_COPIES, _ITEM_BYTES, _OWN_BYTES = 4, 1500, 4000


class Conversation:
    def __init__(self, history: History) -> None:
        self.history = history
        self.size = 0  # in bytes
        self._items: list[Raw] = []
        self._state = State()

    def go_on(self, asked: ClientRequest) -> bool:
        """Read what is new in a request, or return False if it does not continue this one."""
        if not self._begins(asked):
            return False
        new, facts = asked.messages(len(self._items)), self.history.facts
        if facts and new:  # anything else could belong to the last round
            is_open = isinstance(last := facts[-1], Reply) or (
                isinstance(last, Finished) and last.unknown
            )
            if is_open or new[0].get("role") != "assistant":
                return False
        folded = len(facts)
        self.history.add(asked, new)
        for fact in facts[folded:]:
            self._state.apply(fact)
        self._items = asked.items
        self.size = (asked.size + self.history.restored_bytes) * _COPIES
        self.size += len(facts) * _ITEM_BYTES + _OWN_BYTES
        return True

    @contextmanager
    def branch(self) -> Iterator[Session]:
        """A session for the next reply. What its requests encode of the history is kept."""
        length, state = len(self._state.messages), self._state.branch()
        yield Session.from_state(state)
        if length == len(self._state.messages):
            self._state.transcript.derived = state.transcript.beginning(length).derived

    def _begins(self, asked: ClientRequest) -> bool:
        """Whether a request begins with our items, though it may spell or mark them otherwise."""
        if asked.items[: len(self._items)] == self._items:
            return True
        pairs = enumerate(zip(self._items, asked.items, strict=False))
        return all(old == new or asked.read(at, old) == asked.read(at) for at, (old, new) in pairs)


class Conversations:
    def __init__(self) -> None:
        self._recall = Recall()
        self._live = LRUCache[object, Conversation](MAX_BYTES, lambda one: one.size)

    def follow(self, asked: ClientRequest, client: bytes, user: Person, model: str) -> Conversation:
        """The conversation that ends where the request does. It is kept for the next one."""

        def key(length: int) -> object:
            # Clients mark their latest items, and many conversations begin alike.
            landmark = asked.items[max(0, length - 6)] if length > 6 else b""
            return client, setting, model, asked.front.path, length, hash(bytes(landmark))

        length, setting = len(asked.items), hash((user, asked.system))
        keys = map(key, range(length, max(0, length - _REACH), -1))
        for found in (self._live.pop(one) for one in keys if one in self._live):
            if found.go_on(asked):
                break
        else:
            found = self.read(asked, client, user, model)
        if found.size <= MAX_BYTES:
            self._live[key(length)] = found
        return found

    def read(self, asked: ClientRequest, client: bytes, user: Person, model: str) -> Conversation:
        """A conversation made from the whole request."""
        conversation = Conversation(History(self._recall, client, (user, asked.system), model))
        conversation.go_on(asked)
        return conversation
