"""Times query_tables on growing CSV files, beside the sqlite3 shell's import and the same query.

python benchmarks/tables.py
"""

import os
import random
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from toolhand.tools import Files

SQL = "SELECT city, SUM(amount) FROM sales GROUP BY city"
CITIES = ["北京", "上海", "广州", "深圳", "成都"]


def write_sales(path: Path, rows: int) -> None:
    chance = random.Random(0)
    with open(path, "w", encoding="utf-8") as file:
        file.write("id,city,day,amount\n")
        for number in range(rows):
            day = f"2024-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            file.write(f"{number:07},{chance.choice(CITIES)},{day},{chance.uniform(1, 5000):.2f}\n")


def cpu_seconds() -> float:
    """The time that this process and its children have used, which other work does not swell."""
    return sum(os.times()[:4])


def best_of_three(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = cpu_seconds()
        job()
        times.append(cpu_seconds() - start)
    return min(times)


def main() -> None:
    print("| Rows | Size | `query_tables` | `sqlite3` |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sales.csv")
        shell = ["sqlite3", ":memory:", ".import --csv sales.csv sales", SQL]
        for rows in (50_000, 250_000, 500_000):
            write_sales(path, rows)
            ours = best_of_three(partial(Files(folder).query_tables, [path.name], SQL))
            theirs = best_of_three(
                partial(subprocess.run, shell, cwd=folder, check=True, capture_output=True)
            )
            size = path.stat().st_size / 2**20
            print(f"| {rows:,} | {size:.1f} MB | {ours:.2f} s | {theirs:.2f} s |")


if __name__ == "__main__":
    main()
