"""Remembers what a client never sees or drops: reasoning, signatures and hidden rounds of calls.

Invariants:
- An entry is found only by the client that it was made for: by the random ids of its calls, or
  else by the user, the system prompt and the whole history that led to it.
- What the client has changed in a reply is kept as the client has it.
"""

from collections import deque
from typing import NamedTuple

import msgspec
from cachetools import LRUCache
from msgspec.structs import replace

from toolhand.messages import Call, Reply, User
from toolhand.messages.names import with_unique_ids
from toolhand.server import rounds
from toolhand.server.clocks import without_clock
from toolhand.server.fronts import ClientRequest, instructions_in, reading
from toolhand.session import exchange
from toolhand.session.facts import Fact, Finished, Inside, Started
from toolhand.wire.encoding import Json, encode
from toolhand.wire.serving import ADDED_TOOLS

MAX_BYTES = 2**26
_MAX_PROMPTS = 32
_OVERHEAD = 500  # bytes for an entry's key and its place in the store


class _Entry(msgspec.Struct):
    facts: list[Fact]
    said: str  # the text that the client was given
    ids: dict[str, str]  # the client's call ids, and the endpoint's
    start: int | None  # where the facts go, if they replace some that the client has


_decode = msgspec.json.Decoder(_Entry).decode
type _Stored = tuple[int, bytes]  # a hash of the work done, and the entry; empty if it is in doubt


class Recall:
    def __init__(self) -> None:
        self._entries = LRUCache[object, _Stored](MAX_BYTES, lambda one: len(one[1]) + _OVERHEAD)

    def keep(self, key: object, entry: _Entry) -> None:
        work, data = hash(tuple(map(_work_in, entry.facts))), encode(entry)
        if earlier := self._entries.get(key):
            # Two conversations look alike. If different things were done, neither gets them back.
            data = earlier[1] if earlier[0] == work else b""
        if len(data) + _OVERHEAD > MAX_BYTES:
            data = b""
        self._entries[key] = work, data

    def find(self, key: object) -> bytes:
        return self._entries.get(key, (0, b""))[1]


def is_private(fact: Fact) -> bool:
    """Whether it holds a private result, also one that a script or an inner agent has read."""
    if isinstance(fact, Inside):
        return any(map(is_private, fact.facts))
    return isinstance(fact, Finished) and fact.origin == "private"


def _work_in(fact: Fact) -> object:
    if isinstance(fact, Reply):
        return tuple((call.name, call.arguments) for call in fact.calls)
    return fact.text if isinstance(fact, Finished) else None


def _words(text: str) -> str:
    """A text less its line breaks, since a reply that was streamed in pieces is joined by them."""
    return text.replace("\n", "").strip()


class Bookmark(msgspec.Struct, frozen=True):
    """The end of one client's history, where the next reply goes."""

    recall: Recall
    client: bytes
    trail: int  # a hash of all that came before

    def key(self, text: str, call_id: str | None = None) -> object:
        """What a reply is known by: the mark in its calls' ids, or else its text in this place."""
        if call_id is not None:
            return self.client, rounds.mark_in(call_id)
        return self.client, self.trail, hash(_words(text))

    def keep(
        self, facts: list[Fact], said: str, ids: dict[str, str], start: int | None = None
    ) -> None:
        """Remember the facts behind a reply that the client is given as `said`, with `ids`."""
        self.recall.keep(self.key(said, next(iter(ids), None)), _Entry(facts, said, ids, start))


class PlacedPrompt(NamedTuple):
    prompt: User
    end: Bookmark
    after: tuple[Bookmark, str]  # the reply before it, or else the chat's start and no text


class History:
    """A client's history as facts, with each reply of ours as the endpoint made it."""

    def __init__(self, recall: Recall, client: bytes, setting: object, model: str = "") -> None:
        """`setting` is whatever else tells the client's conversations apart."""
        self.facts: list[Fact] = []
        self.instructions: list[str] = []  # the system messages that it begins with
        self.tools: list[Json] = []  # those that it adds to the request's
        self.restored_bytes = 0
        self.last_reply: tuple[Bookmark, str] | None = None  # where it stands, and its text
        self.prompts = deque[PlacedPrompt](maxlen=_MAX_PROMPTS)  # the latest
        self._recall, self._client, self._model = recall, client, model
        self._trail = hash(setting)
        self._taken: set[str] = set()
        self._ids: dict[str, str] = {}  # of the latest reply's calls: as imported, and as kept

    @property
    def end(self) -> Bookmark:
        return Bookmark(self._recall, self._client, self._trail)

    def add(self, asked: ClientRequest, messages: list[Json]) -> None:
        """Go on with more messages. They must not begin in the middle of a round."""
        with reading(asked.front.history):
            for message in messages:
                if message["role"] == ADDED_TOOLS:
                    self.tools += message["tools"]
            said = [message for message in messages if message["role"] != ADDED_TOOLS]
            ordered = rounds.in_order(said, asked.front.joins_replies)
        facts = exchange.from_messages(ordered, self._model, verbatim=True)
        for fact in facts:
            if isinstance(fact, Reply):
                self._add_reply(fact)
            elif isinstance(fact, Started | Finished):
                self._add_progress(fact)
            elif isinstance(fact, User):
                self._add_prompt(fact, is_last=fact is facts[-1])

    def _add_prompt(self, prompt: User, is_last: bool) -> None:
        if prompt.role != "user" and not (self.facts or prompt.extra or is_last):
            self.instructions.append(instructions_in({"content": prompt.text}))
            self._trail = hash((self._trail, without_clock(self.instructions[-1])))
            return
        after = self.last_reply or (self.prompts[-1].after if self.prompts else (self.end, ""))
        self.facts.append(prompt)
        more = prompt.parts and encode(prompt.parts), str(prompt.extra.get("name"))
        text = prompt.text if prompt.role == "user" else without_clock(prompt.text)
        self._trail = hash((self._trail, text, more))
        self.prompts.append(PlacedPrompt(prompt, self.end, after))

    def _add_progress(self, fact: Started | Finished) -> None:
        fact.id = self._ids[fact.id]
        self.facts.append(fact)
        if isinstance(fact, Finished):
            self._trail = hash((self._trail, fact.text, *fact.images))

    def _add_reply(self, reply: Reply) -> None:
        self.last_reply = (end := self.end), reply.text
        data = self._recall.find(end.key(reply.text, reply.calls[0].id if reply.calls else None))
        if not (data and self._restore(_decode(data), reply)):
            data, ids = b"", [call.id for call in reply.calls]
            reply.calls = with_unique_ids(reply.calls, self._taken)
            self._ids = {id: call.id for id, call in zip(ids, reply.calls, strict=True)}
            self._taken.update(self._ids.values())
            self.facts.append(reply)
        self.restored_bytes += len(data)
        self._trail = hash((self._trail, reply.text.strip(), _work_in(reply), data))

    def _restore(self, entry: _Entry, theirs: Reply) -> bool:
        """Put an entry in place of the client's reply, unless that has become another reply."""
        replies = [fact for fact in entry.facts if isinstance(fact, Reply)]
        own = {call.id for reply in replies for call in reply.calls}
        replaced = [] if entry.start is None else self.facts[entry.start :]
        freed = {call.id for fact in replaced if isinstance(fact, Reply) for call in fact.calls}
        if not replies or not self._taken.isdisjoint(own - freed):
            return False
        if entry.ids.keys() != {call.id for call in theirs.calls}:
            return False
        ours, ran = replies[-1], {entry.ids[call.id]: call for call in theirs.calls}
        ours.calls = [_as_run(call, ran.get(call.id, call)) for call in ours.calls]
        if _words(theirs.text) not in ("", _words(entry.said)):
            ours.text = theirs.text
        elif theirs.text != ours.text:
            theirs.echo.pop("content", None)
        ours.echo |= {k: v for k, v in theirs.echo.items() if v and k not in ours.echo}
        self._taken |= own
        self._ids = entry.ids
        self.facts[len(self.facts) if entry.start is None else entry.start :] = entry.facts
        return True


def _as_run(ours: Call, theirs: Call) -> Call:
    """Our call in its own spelling, unless the client changed it before running it."""
    is_same = theirs.arguments == ours.arguments or (
        msgspec.json.decode(theirs.arguments) == msgspec.json.decode(ours.arguments)
    )
    arguments = ours.arguments if is_same else theirs.arguments
    return replace(ours, name=theirs.name, arguments=arguments)
