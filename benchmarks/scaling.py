"""Times `toolhand batch`, here and on Temporal: python benchmarks/scaling.py

It needs Linux, and Temporal's command line on PATH.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from command import COMMAND, at
from endpoint import serve
from temporal_world import Fleet, temporal_server

from toolhand.testing import call


def model(request):
    return "Done." if request["messages"][-1]["role"] == "tool" else call("list_files")


def timed(label, folder, rows, *flags):
    file = folder / f"{label}-{rows}.txt"
    file.write_text("".join(f"第 {number} 行\n" for number in range(rows)), "utf-8")
    began = time.perf_counter()
    batch = subprocess.Popen(
        [*COMMAND, "batch", file, "--concurrency", "50", *flags], stderr=subprocess.DEVNULL
    )
    peak = 0  # not from getrusage, which counts this process's memory at the fork
    while batch.poll() is None:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{batch.pid}/status").read_text())
        peak = int(found[1]) if found else peak
        time.sleep(0.05)
    assert batch.returncode == 0
    rate = rows / (time.perf_counter() - began)
    print(f"| {label} | {rows:,} | {rate:.0f} | {peak / 1024:.0f} |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as name, serve(then=model) as endpoint:
        folder, os.environ["TOOLHAND_HOME"] = Path(name), name
        print("| Where | Rows | Conversations a second | Client's peak MiB |")
        for rows in (2000, 20_000):
            timed("here", folder, rows, *at(endpoint), "--root", name)
            for kept in (endpoint.requests, endpoint.bodies, endpoint.headers):
                kept.clear()
        with temporal_server(folder) as address, closing(Fleet(address, folder)) as fleet:
            for _ in range(3):
                fleet.start(endpoint)
            timed("Temporal", folder, 1000, *fleet.flags)


if __name__ == "__main__":
    main()
