"""Times the parts whose cost must not grow with their input: python benchmarks/large_inputs.py

Each runs in a new process, so its peak memory includes Python and toolhand. Needs 1.5 GB of disk.
"""

import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from toolhand import Session
from toolhand.messages import Call, Offer, Reply, Request, Transcript, User
from toolhand.session.facts import Finished, Started
from toolhand.tools import Database, Files
from toolhand.wire.dialects.scanner import Scanner
from toolhand.wire.dialects.setting import Setting

MARKERS = ["<tool_call>", "<think>", "<function=f><parameter=a>", '{"name":', "[", "<", "`"]


def prepare(folder):
    block = "2027-01-04 华东 订单已发货 order shipped\n".encode() * 20_000
    with (folder / "big.log").open("wb") as file:
        while file.tell() < 2**30:
            file.write(block)
    with closing(sqlite3.connect(folder / "big.db")) as database:
        database.execute(
            "CREATE TABLE sales AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL "
            "SELECT i + 1 FROM n WHERE i < 10000000) SELECT i, '华东' AS region FROM n"
        )


def add_rounds(session, numbers):
    """Seconds for one append."""
    began = time.perf_counter()
    for number in numbers:
        session.append(Reply(calls=[Call(f"c{number}", "fetch", f'{{"page": {number}}}')]))
        session.append(Started(f"c{number}"))
        session.append(Finished(f"c{number}", "销售 sales " * 50))
    return (time.perf_counter() - began) / len(numbers) / 3


def appends(folder):
    session = Session(folder / "chats.db")
    with session.held():
        session.append(User("Go"))
        _, early, _, late = (
            add_rounds(session, range(*span))
            for span in [(3,), (3, 103), (103, 3333), (3333, 3433)]
        )
    return f"{early * 1000:.2f} ms each from 10 facts, {late * 1000:.2f} ms from 10,000"


def scan(marker, megabytes):
    request = Request(Transcript(), Offer([{"name": "f"}]))
    Scanner(Setting(request)).read(marker * (megabytes * 10**6 // len(marker)))


JOBS = {
    "a page in the middle of a 1 GB file": lambda f: len(Files(f).read_file("big.log", 2**29)),
    "select * on ten million rows": lambda f: len(
        Database(f / "big.db").query_database("select * from sales")
    ),
    "10,000 appends": appends,
    "opening that session": lambda f: len(Session(f / "chats.db").facts),
} | {
    f"{size} MB of {m}": lambda _, m=m, size=size: scan(m, size)
    for m in MARKERS
    for size in (1, 10)
}

if sys.argv[1:]:
    began = time.perf_counter()
    note = JOBS[sys.argv[1]](Path(sys.argv[2])) or ""
    took, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{sys.argv[1]:42} {took * 1000:7.0f} ms {peak / 1024:5.0f} MB  {note}")
else:
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        for job in JOBS:
            subprocess.run([sys.executable, __file__, job, folder], check=True)
