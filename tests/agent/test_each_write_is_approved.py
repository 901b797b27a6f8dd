"""Whatever happens, each start of a write has an approval of its own, for exactly its values.

The approvals are counted here, apart from the log: from what was shown and what was answered.
A crash is a store that takes no more facts; test_crashes.py kills real processes.
"""

import asyncio
import functools
import inspect
import itertools
import json
import random
import threading
from collections import Counter
from contextlib import aclosing, suppress
from unittest import mock

import pytest

from toolhand import Agent, OutcomeUnknown, Session, SessionError, ToolStarted, UsageError, tool
from toolhand.session.stores.sqlite import SQLiteHold
from toolhand.testing import ScriptedModel, call


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def awaited(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        value = await asyncio.to_thread(function, *args, **kwargs)
        return await value if inspect.isawaitable(value) else value

    return wrapper


def bound(function):
    return functools.partial(function, account="ours")


WRAPPERS = [decorated, awaited, functools.partial, tool, tool(timeout=60), tool(name="other")]
ARGUMENTS = [{"who": "ann"}, {"who": "ann", "amount": "7"}, {"who": "bob", "amount": 900}, {"who": "bob", "account": "theirs"}]  # fmt: skip
FATES = ["ends", "unknown", "crashes", "disconnects", "never looks"]
VERDICTS = [None, None, True, True, False, (False, "no"), "changes the rate"]
seen = Counter()


class Crash(Exception):
    pass


class Payments:
    def __init__(self, folder, seed):
        self.path, self.random = folder / f"{seed}.db", random.Random(seed)
        self.shown = {}  # every question, by its id
        self.approved = {}  # those whose approval is still unused
        self.faults, self.rate, self.calls = [], 1, []

    def walk(self, steps):
        self.build(*(self.random.choices(WRAPPERS, k=self.random.randint(0, 2)) for _ in "io"))
        moves = [
            self.prompt,
            self.resume,
            self.decide_twice,
            self.decide_twice,
            self.change_the_rate,
        ]
        for _ in range(steps):
            self.random.choice(moves if self.shown else [self.prompt])()

    def open(self):
        return Session(self.path)

    def describe(self, account, who, amount):
        return f"{amount} from {account} to {who} at {self.rate}"

    def build(self, inner, outer):
        @tool(effect="write", preview=self.describe)
        def pay(who: str, amount: int = 7, account: str = "", **notes):
            self.use_approval(self.describe(account, who, amount), account)
            if self.fate == "crashes":
                self.life = 0
            if self.fate == "unknown":
                raise OutcomeUnknown("no reply")
            if self.fate == "disconnects":
                self.disconnect()
            self.ended += 1
            return "paid"

        for wrap in [*inner, bound, *outer]:
            pay = wrap(pay)
        self.pay = pay

    def use_approval(self, payment, account):
        self.started += 1
        fitting = [q for q in self.approved.values() if q.preview.endswith(payment)]
        if not fitting or account != "ours":
            self.faults.append(f"{payment} started, with {self.approved} approved")
            return
        seen[fitting[0].reason] += 1
        del self.approved[fitting[0].id]

    def see(self, question):
        if self.shown.setdefault(question.id, question) != question:
            self.faults.append(f"{question.id} names two questions")
        # A call that is asked about has no approval left.
        self.approved = {id: q for id, q in self.approved.items() if q.call_id != question.call_id}

    def prompt(self):
        self.calls, self.approved = self.random.choices(ARGUMENTS, k=self.random.randint(1, 2)), {}
        self.resume("Pay")

    def resume(self, prompt=None):
        life = self.random.choice([None, self.random.randint(0, 12)])  # in half-steps of the store
        self.run(prompt, self.random.choice(FATES), self.random.choice(VERDICTS), life)

    def decide_twice(self):
        """A decision about any question so far, sent again as a client's retry would."""
        id = self.random.choice([*list(self.shown)[-4:], list(self.shown)[-1]])
        approve, fate = self.random.random() < 0.8, self.random.choice(FATES)
        for _ in range(2):
            session = self.open()
            is_open = any(question.id == id for question in session.pending)
            seen["stale"] += not is_open
            if approve and is_open:
                self.approved[id] = self.shown[id]
            if not approve:
                self.approved.pop(id, None)
            (session.approve if approve else session.deny)(id)
            self.run(None, fate, None, None)

    def change_the_rate(self):
        self.rate += 1

    def run(self, prompt, fate, verdict, life):
        self.fate, self.life, self.started, self.ended = fate, life, 0, 0
        name = tool(self.pay).name

        def reply(request):
            if request["messages"][-1]["role"] != "user":
                return "Done"
            # Like many endpoints, it numbers its calls afresh each time.
            return [call(name, **given) | {"id": f"c{n}"} for n, given in enumerate(self.calls)]

        def approve(question):
            self.see(question)
            if verdict not in (True, "changes the rate"):
                return verdict
            self.rate += verdict is not True
            self.approved[question.id] = question
            return True

        agent = Agent(ScriptedModel(*itertools.repeat(reply, 3)), [self.pay], approve=approve)
        session, before = self.open(), self.results()
        with (
            mock.patch.object(SQLiteHold, "append", self.mortal(prompt)),
            suppress(SessionError, UsageError),
        ):
            asyncio.run(self.read_events(agent.astream(prompt, session=session)))
        for question in self.open().pending:
            self.see(question)
        assert not self.faults
        if self.life is None:
            assert self.results() - before == self.ended
            seen[fate] += self.started

    def results(self):
        return sum(getattr(fact, "text", "") == "paid" for fact in self.open().facts)

    def mortal(self, prompt):
        """A store's append that dies just before, or just after, its facts are on disk."""
        append = SQLiteHold.append

        def age():
            if self.life is not None and not prompt:
                seen["crash"] += self.life == 0
                if (life := self.life) == 0:
                    raise Crash
                self.life = life - 1

        def dying(hold, start, rows):
            nonlocal prompt
            age()
            append(hold, start, rows)
            prompt = None if json.loads(rows[0].fact).get("text") == prompt else prompt
            age()

        return dying

    async def read_events(self, events):
        reader, loop = asyncio.current_task(), asyncio.get_running_loop()

        def disconnect():
            has_left = threading.Event()
            loop.call_soon_threadsafe(lambda: (reader.cancel(), loop.call_soon(has_left.set)))
            has_left.wait()

        self.disconnect = disconnect
        with suppress(asyncio.CancelledError):
            async with aclosing(events):
                async for event in events:
                    if isinstance(event, ToolStarted) and self.fate == "never looks":
                        break


@pytest.mark.parametrize("seeds", [12, pytest.param(30, marks=pytest.mark.live)])
def test_each_start_of_a_write_has_its_own_approval(tmp_path, seeds):
    for seed in range(seeds):
        Payments(tmp_path, seed).walk(steps=20)
    reached = {"approval", "outcome unknown", "repeat", "stale", "crash", "unknown", "disconnects"}
    assert reached <= (+seen).keys(), seen
