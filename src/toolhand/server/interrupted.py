"""Remembers a served agent's turns that made a write and then ended with no answer.

The client has no reply to send back for such a turn, so the turn is found by the prompt that began
it. Without it, the model would not know of the write, and could make it again.
"""

from collections.abc import Iterable, Iterator, MutableMapping

import msgspec
from cachetools import TTLCache
from msgspec.structs import replace

from toolhand.agent.closing import closing_results
from toolhand.messages import Reply, User
from toolhand.server.recall import MAX_BYTES, Bookmark, is_private
from toolhand.server.writes import last_turn
from toolhand.session.facts import Fact, Finished, Inside
from toolhand.session.state import State
from toolhand.wire.encoding import encode

LIFETIME = 3600  # seconds
_WHY = "The turn was interrupted."
_decode = msgspec.json.Decoder(list[Fact]).decode


class InterruptedTurns:
    def __init__(self) -> None:
        self._turns: MutableMapping[Bookmark, bytes] = TTLCache(MAX_BYTES, LIFETIME, getsizeof=len)

    def keep(self, where: Bookmark, facts: list[Fact], with_private_results: bool) -> None:
        """Remember the last turn of a session's facts, whose prompt ends at `where`."""
        turn, state = last_turn(facts), State()
        for fact in turn:
            state.apply(fact)
        turn += closing_results(state, _WHY)
        data = encode(turn)
        if len(data) > MAX_BYTES or (not with_private_results and any(map(is_private, turn))):
            data = encode(list(_calls_alone(turn)))
        if len(data) <= MAX_BYTES:
            self._turns[where] = data

    def restore(self, facts: list[Fact], prompts: Iterable[tuple[User, Bookmark]]) -> int:
        """Put each turn back after its prompt. It returns how many facts are as they were."""
        turns = {id(prompt): turn for prompt, end in prompts if (turn := self._turns.get(end))}
        kept = len(facts)
        for position in reversed(range(1, len(facts) + 1) if turns else ()):
            following = facts[position] if position < len(facts) else None
            has_its_calls = isinstance(following, Reply) and following.calls
            if (turn := turns.get(id(facts[position - 1]))) and not has_its_calls:
                facts[position:position], kept = _decode(turn), position
        return kept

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
