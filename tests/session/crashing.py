"""The processes of test_crashes.py. Each is a fork, which saves importing 400 times."""

import json
import os
import random
import signal
import sys
import threading
from pathlib import Path

import toolhand.session.stores.sqlite
from toolhand import Agent, Model, Session
from toolhand.session.facts import Asked, Decided, Reply
from toolhand.tools import Database, Mail

WATCHED = (str(Path(toolhand.__file__).parent / "session"), "smtplib", "driver.py", "remote.py")


def job(number):
    mail = Mail(sender=f"trial{number}@example.com")
    agent = Agent(Model("m", base_url=sys.argv[1]), [Database("sales.db"), mail])
    session = Session(f"{number}.db")
    result = agent.run(None if session.facts else "发销售数据", session=session)
    while result.status == "paused":
        (call,) = result.pending
        is_risky = call.reason == "outcome unknown"
        (session.deny if is_risky and number % 2 else session.approve)(call.id)
        result = agent.run(session=session)


def traced_job(number, fatal_line):
    lines, append = 0, Session.append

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

    def witnessed(session, *facts):
        append(session, *facts)
        with open(f"{number}.seen", "a") as seen:
            seen.write("".join(f"{fact!a}\n" for fact in facts))

    Session.append = witnessed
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


forked(traced_job, -1, 0)
points = range(1, int(int(Path("lines").read_text()) * 0.99))
assert len(points) > 1900, "WATCHED no longer names the code that stores and runs calls"
for number, point in enumerate(random.Random(5).sample(points, int(sys.argv[2]))):
    Path(f"{number}.seen").touch()
    killed = forked(traced_job, number, point) == -signal.SIGKILL
    answered = forked(job, number) == 0
    seen, facts = Path(f"{number}.seen").read_text().splitlines(), Session(f"{number}.db").facts
    trial = {
        "sender": f"trial{number}@example.com",
        "killed": killed,
        "answered": answered,
        "stored": len(seen),
        "kept_every_fact": list(map(ascii, facts[: len(seen)])) == seen,
        "replies": sum(isinstance(f, Reply) for f in facts),
        "approvals": sum(isinstance(f, Decided) and f.approved for f in facts),
        "unknown": sum(isinstance(f, Asked) and f.reason == "outcome unknown" for f in facts),
    }
    print(json.dumps(trial), flush=True)
