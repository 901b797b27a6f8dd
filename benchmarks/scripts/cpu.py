"""Seconds of CPU for a script of many calls, with its engine: python benchmarks/scripts/cpu.py"""

import asyncio
import os
import tempfile

from toolhand import Agent, Session, tool
from toolhand.testing import ScriptedModel, call

ONE_BY_ONE = "print(sum({tool}(id=id)['id'] for id in range({count})))"
TOGETHER = "print(sum(r['id'] for r in together({tool}, [{{'id': n}} for n in range({count})])))"


@tool(effect="read")
def look(id: int):
    return {"id": id, "name": "Tea set"}


@tool(effect="write")
def pay(id: int):
    return {"id": id}


def run(agent):
    return agent.run("Go")


def arun(agent):
    return asyncio.run(agent.arun("Go"))


def stream(agent):
    return list(agent.stream("Go"))[-1]


def stored(agent):
    with tempfile.TemporaryDirectory() as folder:
        return agent.run("Go", session=Session(f"{folder}/chats.db"))


def seconds(code, name, count, way):
    model = ScriptedModel(call("run_script", code=code.format(tool=name, count=count)), "Done.")
    agent = Agent(model, [look, pay], scripts=True, approve=lambda _: True)
    before = sum(os.times()[:4])
    assert way(agent).calls[-1].text == str(sum(range(count)))
    return sum(os.times()[:4]) - before


CASES = {
    "Reads one by one, `run`": (ONE_BY_ONE, "look", run),
    "The same, `arun`": (ONE_BY_ONE, "look", arun),
    "The same, `stream`": (ONE_BY_ONE, "look", stream),
    "The same, in a SQLite session": (ONE_BY_ONE, "look", stored),
    "Reads together": (TOGETHER, "look", run),
    "Writes together, with `approve=`": (TOGETHER, "pay", run),
}

if __name__ == "__main__":
    seconds(ONE_BY_ONE, "look", 1, stored)  # imports
    for label, (code, name, way) in CASES.items():
        times = (f"{seconds(code, name, count, way):.2f}" for count in (1000, 10_000))
        print(f"| {label} | {' | '.join(times)} |", flush=True)
