"""Keeps a model's replies on disk, so that a run resumes and a step is never paid for twice."""

import hashlib
import re
import sqlite3
import tempfile
import time
from pathlib import Path

FILE = Path(tempfile.gettempdir(), "toolhand-generations.db")
_TODAY = re.compile(rb"Today is \w+, [\d-]+")


class Generations:
    """Stands in front of a model's transport. `seconds` adds up what each reply first took."""

    def __init__(self, model):
        self.inner, model.client.transport = model.client.transport, self
        self.place = model.endpoint.url or ""
        self.seconds = 0.0
        # CPU time does not depend on how many threads the embedded engine has, or shares.
        self.clock = time.perf_counter if self.place else time.process_time
        self.db = sqlite3.connect(FILE, timeout=60, isolation_level=None, check_same_thread=False)
        self.db.execute("create table if not exists replies (key primary key, reply, seconds)")

    async def post(self, path, body, receive):
        key = hashlib.sha256(self.place.encode() + _TODAY.sub(b"", body)).hexdigest()
        row = self.db.execute("select reply, seconds from replies where key = ?", [key]).fetchone()
        if not row:
            chunks, began = [], self.clock()
            await self.inner.post(path, body, chunks.append)
            row = b"".join(chunks), self.clock() - began
            self.db.execute("replace into replies values (?, ?, ?)", [key, *row])
        self.seconds += row[1]
        receive(row[0])
