"""Times search_files beside ripgrep, which must be on PATH: python benchmarks/search.py

Each figure is the best of three, with the files in the system's cache. Needs 200 MB of disk.
"""

import shutil
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

from toolhand.tools import Files

PATTERNS = ["ERROR", r"\w+Exception|timed out"]
CALM = "2027-01-04 09:00:{:02} INFO 华东 worker-{} served /api/orders/{} in {} ms\n"
FAULT = b"2027-01-04 09:00:00 ERROR IOException\n"
CASES = [(50, 1), (100, 1), (200, 1), (200, 10_000)]  # megabytes, files


def prepare(folder, megabytes, files):
    """Logs with one fault, at the very end."""
    calm = "".join(CALM.format(n % 60, n % 8, n * 7, n % 90) for n in range(275)).encode()
    for number in range(files):
        path = folder / f"{number // 100:03}" / f"{number:05}.log"
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            file.writelines([calm] * round(megabytes * 10**6 / files / len(calm)))
            file.write(FAULT if number == files - 1 else b"")


def seconds(search):
    if "IOException" not in search():
        sys.exit("A search missed the fault.")
    return min(timeit.repeat(search, number=1, repeat=3))


def main():
    if not shutil.which("rg"):
        sys.exit("Install ripgrep first, for example from conda-forge.")
    print(subprocess.check_output(["rg", "--version"], text=True).splitlines()[0])
    for megabytes, files in CASES:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), megabytes, files)
            for pattern in PATTERNS:
                ours = seconds(partial(Files(folder).search_files, pattern))
                command = ["rg", "--line-number", "--smart-case", pattern, folder]
                theirs = seconds(partial(subprocess.check_output, command, text=True))
                case = f"{megabytes} MB in {files} files, {pattern}"
                print(f"{case:50} search_files {ours:5.2f} s, ripgrep {theirs:5.2f} s")


if __name__ == "__main__":
    main()
