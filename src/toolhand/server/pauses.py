"""The stored sessions of a served agent's paused runs: whose each is, and how its questions end.

Invariants:
- A session's name is a secret, which only its chat and that chat's program are given.
- Once a chat has gone on without answering, nothing more runs in that session.
"""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from toolhand import Session
from toolhand.agent.closing import closing_results
from toolhand.server.guard import Refusal
from toolhand.session.facts import Decided, Ending, Fact
from toolhand.session.state import State

PREFIX = "served-"
ENDED = Ending("That question has ended, since the chat has gone on. Ask again in the chat.")
_NAME = re.compile(rf"{PREFIX}(\w{{32}})-(\w*)-(\w+)-(\w+)")


class Owner(NamedTuple):
    """Whom a pause was made for. Its name ends in salted digests of these, to outlive a restart."""

    keys: list[str]  # other than the server's token
    user: object
    system: object

    def new_name(self) -> str:
        salt = os.urandom(16).hex()
        return "-".join([PREFIX + salt, *self._digests(salt)])

    def may_post(self, name: str) -> bool:
        """Whether it brings the pause's key, if both have one."""
        found = _NAME.fullmatch(name)
        return not (found and found[2] and self.keys) or self._shares(name, 1)

    def may_end(self, name: str) -> bool:
        """Whether it is the pause's user. A new system prompt must not leave a question open."""
        return self._shares(name, 2)

    def may_read(self, name: str) -> bool:
        return self._shares(name, 3)

    def _shares(self, name: str, count: int) -> bool:
        found = _NAME.fullmatch(name)
        return bool(found and list(found.groups()[1:][:count]) == self._digests(found[1])[:count])

    def _digests(self, salt: str) -> list[str]:
        keys, *rest = (hashlib.sha256(ascii((salt, one)).encode()).hexdigest()[:8] for one in self)
        return [keys if self.keys else "", *rest]


class Pauses:
    def __init__(self, path: Path) -> None:
        self._path = path

    async def store(self, owner: Owner, facts: list[Fact]) -> str:
        stored = Session(self._path, owner.new_name())
        async with stored.aheld():
            stored.append(*facts)
        return stored.name

    async def find(self, name: str) -> Session | None:
        session = Session(self._path, name) if name.startswith(PREFIX) else None
        return session if session and await session.afacts() else None

    async def end(self, name: str) -> list[Fact]:
        """Close a session's waiting calls, as a new prompt would, and return all its facts."""
        if not (session := await self.find(name)):
            return []
        if not _is_over(session.state):
            async with session.aheld():
                if not _is_over(session.state):
                    session.append(*closing_results(session.state), ENDED)
        return await session.afacts()


def _is_over(state: State) -> bool:
    return bool(state.answer) or state.ending == ENDED.text


class TooLate(Refusal):
    """A decision cannot be followed. It is not a 409, after which a program tries again."""

    def __init__(self, message: str) -> None:
        super().__init__(410, message)


async def decide(session: Session, decision: Decided) -> None:
    """Record a decision. One that is neither in time nor a retry raises TooLate."""
    facts = await session.afacts()
    if decision.id in session.state.known_ids and (how := _conflict(facts, decision)):
        raise TooLate(f"That call was already {how}, so this answer changes nothing.")
    if ENDED in facts:
        raise TooLate(ENDED.text)
    await session.adecide(decision)


def _conflict(facts: list[Fact], later: Decided) -> str:
    """How a question was settled, if this decision neither repeats that nor can still undo it."""
    state, earlier, is_open, has_been_asked = State(), None, False, False
    for fact in facts:
        state.apply(fact)
        asked = next((one.progress for one in state.questions() if one.id == later.id), None)
        is_open, has_been_asked = bool(asked), has_been_asked or bool(asked)
        if asked and asked.decided and not (earlier and asked.decided.approved):
            earlier = asked.decided
    if earlier and not earlier.approved:
        return "refused, and did not run" if later.approved else ""
    if is_open or not has_been_asked:
        return ""
    if not earlier:
        return "given its result" if later.result is None and ENDED not in facts else ""
    is_same = later.approved and later.result is None and later.arguments == earlier.arguments
    return "" if is_same else "approved, and that cannot be taken back"
