"""The processes of test_crashes.py. Each is a fork, which saves importing 400 times.

Arguments: the endpoint, the number of kills, a key of AGENTS, and where sessions are kept.
A {} in that gives each trial a file of its own, so that some kills come while it is being made.
"""

import json
import os
import random
import signal
import sys
import threading
from pathlib import Path

import toolhand
from toolhand import Agent, Model, Session
from toolhand.session.facts import Asked, Decided, Inside, Reply, decode
from toolhand.session.stores.sqlite import SQLiteHold
from toolhand.tools import Database, Mail

ENDPOINT, KILLS, VARIANT, STORE = sys.argv[1:]
WATCHED = (str(Path(toolhand.__file__).parent / "session"), "smtplib", "driver.py", "remote.py")

if STORE.startswith("postgres"):
    from toolhand.session.stores.postgres import PostgresHold as Hold
else:
    Hold = SQLiteHold


def alone(model, tools):
    return Agent(model, tools)


def with_child(model, tools):
    clerk = Agent(model, tools).as_tool(name="clerk", description="Sends reports.")
    return Agent(model, [clerk])


def with_scripts(model, tools):
    return Agent(model, tools, scripts=True)


AGENTS = {"alone": alone, "child": with_child, "script": with_scripts}


def job(number):
    tools = [Database("sales.db"), Mail(sender=f"trial{number}@example.com")]
    agent = AGENTS[VARIANT](Model("m", base_url=ENDPOINT), tools)
    session = Session(STORE.format(number), str(number))
    result = agent.run(None if session.facts else "发销售数据", session=session)
    while result.status == "paused":
        (call,) = result.pending
        assert call.name == "send_email"
        is_risky = call.reason == "outcome unknown"
        (session.deny if is_risky and number % 2 else session.approve)(call.id)
        result = agent.run(session=session)
    assert not result.text.startswith("Error")


def traced_job(number, fatal_line):
    lines, append = 0, Hold.append

    def trace(frame, event, _):
        nonlocal lines
        if not any(part in frame.f_code.co_filename for part in WATCHED):
            return None
        # Resumptions and the read loop follow the network's timing, so their count would drift.
        if event != "line" or frame.f_code.co_name == "_pass_on":
            return trace
        lines += 1
        if lines == fatal_line:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    def witnessed(hold, start, rows):
        append(hold, start, rows)
        with open(f"{number}.seen", "ab") as seen:
            seen.write(b"".join(row.fact + b"\n" for row in rows))

    Hold.append = witnessed
    threading.settrace(trace)
    sys.settrace(trace)
    job(number)
    Path("lines").write_text(str(lines))


def forked(function, *arguments):
    if not (child := os.fork()):
        try:
            function(*arguments)
            os._exit(0)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def at_any_depth(facts):
    for fact in facts:
        yield from at_any_depth(fact.facts) if isinstance(fact, Inside) else [fact]


def trial(number, point):
    Path(f"{number}.seen").touch()
    killed = forked(traced_job, number, point) == -signal.SIGKILL
    answered = forked(job, number) == 0
    seen = list(map(decode, Path(f"{number}.seen").read_bytes().splitlines()))
    stored = Session(STORE.format(number), str(number)).facts
    facts = list(at_any_depth(stored))
    return {
        "sender": f"trial{number}@example.com",
        "killed": killed,
        "answered": answered,
        "stored": len(seen),
        "kept_every_fact": stored[: len(seen)] == seen,
        "replies": sum(isinstance(f, Reply) for f in facts),
        "approvals": sum(isinstance(f, Decided) and f.approved for f in facts),
        "unknown": sum(isinstance(f, Asked) and f.reason == "outcome unknown" for f in facts),
    }


Session.names(STORE.format("first"))  # makes any table, so that every trial runs the same lines
assert forked(traced_job, -1, 0) == 0
points = range(1, int(int(Path("lines").read_text()) * 0.97))
assert len(points) > 1900, "WATCHED no longer names the code that stores and runs calls"
for number, point in enumerate(random.Random(5).sample(points, int(KILLS))):
    print(json.dumps(trial(number, point)), flush=True)
