"""Remembers a served agent's turns that made a write and then ended with no answer.

The client has no reply to send back for such a turn, so the turn is found by the prompt that began
it. Without it, the model would not know of the write, and could make it again.

If the client has dropped that prompt, the turn is found by the reply before it. That needs proof
that the chat is the same: a chat id, or a reply that we gave to this user only once.
"""

from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from itertools import groupby
from operator import attrgetter

import msgspec
from cachetools import LRUCache, TTLCache
from msgspec.structs import replace

from toolhand.agent.closing import closing_results
from toolhand.messages import Reply
from toolhand.server.recall import MAX_BYTES, Bookmark, PlacedPrompt, is_private
from toolhand.server.writes import last_turn
from toolhand.session.facts import Fact, Finished, Inside
from toolhand.session.state import State
from toolhand.wire.encoding import encode

LIFETIME = 3600  # seconds
_MAX_REPLIES = 20_000
_WHY = "The turn was interrupted."
_decode = msgspec.json.Decoder(list[Fact]).decode


class InterruptedTurns:
    def __init__(self) -> None:
        # Each turn begins with its prompt, and is found by where that prompt ends.
        self._turns: MutableMapping[Bookmark, bytes] = TTLCache(MAX_BYTES, LIFETIME, getsizeof=len)
        self._ends_after: MutableMapping[object, list[Bookmark]] = TTLCache(_MAX_REPLIES, LIFETIME)
        self._times_given: MutableMapping[object, int] = LRUCache(_MAX_REPLIES)

    def count_reply(self, where: Bookmark, said: str) -> None:
        """Note a reply, since one that is given twice in one place may be in two chats."""
        key = where.key(said)
        self._times_given[key] = self._times_given.get(key, 0) + 1

    def keep(self, prompts: Sequence[PlacedPrompt], facts: list[Fact], is_distinct: bool) -> None:
        """Remember a session's last turn. A distinct chat cannot be taken for another user's."""
        last = prompts[-1]
        words = next((one for one in reversed(prompts) if one.prompt.role == "user"), last).prompt
        turn, state = last_turn(facts), State()
        for fact in turn:
            state.apply(fact)
        turn += closing_results(state, _WHY)
        data = encode([words, *turn])
        if len(data) > MAX_BYTES or (not is_distinct and any(map(is_private, turn))):
            data = encode([words, *_calls_alone(turn)])
        if len(data) > MAX_BYTES:
            return
        self._turns[last.end] = data
        if is_distinct:
            key = Bookmark.key(*last.after)
            others = [end for end in self._ends_after.get(key, ()) if end != last.end]
            self._ends_after[key] = [*filter(self._turns.__contains__, others), last.end]

    def restore(self, facts: list[Fact], prompts: Sequence[PlacedPrompt], has_id: bool) -> int:
        """Put each turn back in its place. It returns how many facts are as they were."""
        if not self._turns:
            return len(facts)
        turns = {id(one.prompt): turn for one in prompts if (turn := self._turns.get(one.end))}
        dropped, kept = self._dropped(prompts, has_id), len(facts)
        for position in reversed(range(len(facts)) if turns or dropped else ()):
            prompt, after = id(facts[position]), position + 1
            following = facts[after] if after < len(facts) else None
            has_its_calls = isinstance(following, Reply) and following.calls
            if prompt in turns and not has_its_calls:
                facts[after:after], kept = _decode(turns[prompt])[1:], after
            if prompt in dropped:
                facts[position:position], kept = dropped[prompt], position
        return kept

    def _dropped(self, prompts: Sequence[PlacedPrompt], has_id: bool) -> dict[int, list[Fact]]:
        """The turns whose prompts are gone, by the id of the prompt that has taken their place."""
        present, dropped = {one.end for one in prompts}, {}
        for after, alike in groupby(prompts, attrgetter("after")):
            key = Bookmark.key(*after)
            if has_id or self._times_given.get(key) == 1:
                gone = [end for end in self._ends_after.get(key, ()) if end not in present]
                if turns := list(filter(None, map(self._turns.get, gone))):
                    dropped[id(next(alike).prompt)] = [f for turn in turns for f in _decode(turn)]
        return dropped

    def forget(self, places: Iterable[Bookmark]) -> None:
        """Drop the turns of a chat that has its answer, so a new chat like it begins afresh."""
        for where in places:
            self._turns.pop(where, None)


def _calls_alone(turn: list[Fact]) -> Iterator[Fact]:
    """A turn's calls and how each ended, with no result, and no words that may quote one."""
    for fact in turn:
        if isinstance(fact, Finished):
            said = "It did not succeed." if fact.failed else "It succeeded."
            text = f"{said} Its result was not kept."
            yield Finished(fact.id, text, fact.failed, fact.unknown, origin="private")
        elif isinstance(fact, Inside):
            yield replace(fact, facts=list(_calls_alone(fact.facts)))
        elif not isinstance(fact, Reply):
            yield fact
        elif fact.calls:
            yield Reply(calls=fact.calls, model=fact.model)
