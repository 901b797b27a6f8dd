"""Measures toolhand beside its peers, each in its own environment. Needs Linux and uv.

python benchmarks/overhead/run.py [--clients toolhand sdk] [--only TEXT] [--chart FILE.svg]
python benchmarks/overhead/run.py --wide     toolhand alone: each interface, and 10 times the size
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from workloads import DEFAULTS, WORKLOADS

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = Path(tempfile.gettempdir(), "toolhand-benchmark")
PACKAGES = {
    "toolhand": [str(HERE.parent.parent)],
    "floor": ["aiohttp", "msgspec"],
    "sdk": ["openai"],
    "agno": ["agno", "openai"],
    "pydantic_ai": ["pydantic-ai-slim[openai]"],
    "openai_agents": ["openai-agents"],
    "langchain": ["langchain", "langchain-openai"],
}
QUIET = {"AGNO_TELEMETRY": "false", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
# A workload, the size that is multiplied by ten, and any change to it.
WIDE = {
    "100 tools": ("1 call, 100 tools", "tools", {}),
    "100 rounds": ("100 rounds of 2 KB", "rounds", {}),
    "5,000 chunks": ("5,000 chunks at once", "chunks", {}),
    "200 KB of arguments": ("200 KB of arguments", "argument_bytes", {}),
    "the same as text": ("200 KB of arguments", "argument_bytes", {"dialect": True}),
    "500 at once": ("500 at once", "at_once", {}),
}


def install(client):
    folder = ENVIRONMENTS / client
    subprocess.run(
        ["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True
    )
    options = ["-q", "--compile-bytecode", "--reinstall-package", "toolhand", "-p", folder]
    subprocess.run(["uv", "pip", "install", *options, *PACKAGES[client]], check=True)
    name = "toolhand" if client == "toolhand" else PACKAGES[client][0].split("[")[0]
    shown = subprocess.check_output(
        ["uv", "pip", "show", "-p", folder, name], text=True, stderr=subprocess.DEVNULL
    )
    return f"{name} {shown.split()[3]}"


def measure(client, url, script):
    """Median CPU ms, median wall ms and peak MiB."""
    python = ENVIRONMENTS / ("toolhand" if client.startswith("toolhand") else client) / "bin/python"
    samples = []
    for _ in range(1 if script["repeats"] else 3):
        began = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            command = [python, HERE / "measure.py", client, url, json.dumps(script)]
            found = json.loads(subprocess.check_output(command, cwd=folder, env=os.environ | QUIET))
        samples += found["samples"] or [(found["cpu"], time.perf_counter() - began)]
    return *(median(column) * 1000 for column in zip(*samples, strict=True)), found["peak"]


@contextmanager
def started(command, stream="stdout", **options):
    with subprocess.Popen(command, text=True, **{stream: subprocess.PIPE}, **options) as process:
        try:
            line = next(
                line for line in getattr(process, stream) if line.startswith(("http", "Listening"))
            )
            yield process, line.split()[-1]
        finally:
            process.terminate()


def table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, values in rows:
        cells = [v if isinstance(v, str) else f"{v:,.{1 if v < 20 else 0}f}" for v in values]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def compare(url, names, only, chart):
    found, sizes = {}, {}
    for workload in (name for name in WORKLOADS if only in name):
        script, runs = DEFAULTS | WORKLOADS[workload], {client: [] for client in names}
        # The machine's speed drifts, so the three whose ratios count take turns.
        for client in names[:3] * 4 + names:
            few = {"repeats": min(script["repeats"], 1 if script["repeats"] < 10 else 10)}
            runs[client].append(measure(client, url, script | ({} if client in names[:3] else few)))
            with urllib.request.urlopen(f"{url}/size") as reply:
                sizes.setdefault(workload, {})[client] = json.load(reply)
        found[workload] = [list(map(median, zip(*run, strict=True))) for run in runs.values()]
    cpu = [(w, [*(r[0] for r in row), *ratios(names, row)]) for w, row in found.items()]
    table("CPU ms", [*names, "times the floor", "less than the cheapest peer"], cpu)
    for column, title in (1, "Wall ms"), (2, "Peak MiB"):
        table(title, names, [(w, [r[column] for r in row]) for w, row in found.items()])
    table(
        "Bytes in the first request (in its tools)",
        names,
        [(w, s.values()) for w, s in sizes.items() if "tools" in w],
    )
    if chart:
        Path(chart).write_text(draw(names, found), "utf-8")


def ratios(names, row):
    cpu = {name: figures[0] for name, figures in zip(names, row, strict=True)}
    ours, floor = cpu.pop("toolhand"), cpu.pop("floor", None)
    return f"{ours / floor:.2f}" if floor else "", f"{min(cpu.values()) / ours:.1f}" if cpu else ""


def draw(names, found):
    colours = ["#1a9850", "#777777", "#4575b4", "#e08214", "#c51b7d", "#8073ac", "#8c510a"]

    def x(ratio):
        return 190 + 190 * math.log10(ratio)

    height = 70 + 26 * len(found)
    parts = [f'<rect width="760" height="{height}" fill="white"/>']
    for ratio in (1, 3, 10, 30, 100, 300):
        parts.append(f'<path d="M{x(ratio):.0f} 32V{height - 30}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(ratio) - 8:.0f}" y="{height - 14}">{ratio}×</text>')
    parts.append(f'<text x="8" y="{height - 14}">CPU, toolhand = 1</text>')
    for number, name in enumerate(names):
        parts.append(
            f'<text x="{20 + 105 * number}" y="20" fill="{colours[number]}">● {name}</text>'
        )
    for line, (workload, row) in enumerate(found.items()):
        parts.append(f'<text x="8" y="{52 + 26 * line}">{workload}</text>')
        for colour, (cpu, *_) in zip(colours, row, strict=False):
            place = f'cx="{x(cpu / row[0][0]):.0f}" cy="{48 + 26 * line}"'
            parts.append(f'<circle {place} r="5" fill="{colour}" opacity=".8"/>')
    size = f'viewBox="0 0 760 {height}" font-family="sans-serif" font-size="13"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>\n' + "\n".join(parts) + "\n</svg>\n"


def cpu_of(process):
    with open(f"/proc/{process.pid}/stat") as stat:
        return (
            sum(map(int, stat.read().rpartition(")")[2].split()[11:13]))
            * 1000
            / os.sysconf("SC_CLK_TCK")
        )


def wide(url):
    command = str(ENVIRONMENTS / "toolhand/bin/toolhand")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (home / "config.toml").write_text("max_turns = 2000")
        variables = os.environ | {"TOOLHAND_HOME": str(home)}
        model = ["--model", "m", "--base-url", url]
        tools = ["--tools", str(HERE / "cli_tools.py")]
        proxy, proxy_url = stack.enter_context(
            started([command, "proxy", *model, "--port=0"], "stderr", env=variables)
        )
        server, server_url = stack.enter_context(
            started([command, "serve", *model, *tools, "--port=0"], "stderr", env=variables)
        )

        def by_proxy(script):
            before = cpu_of(proxy)
            measure("toolhand", proxy_url, script)
            return (cpu_of(proxy) - before) / (script["repeats"] + 1)

        def by_server(script):
            before = cpu_of(server)
            body = {
                "messages": [{"role": "user", "content": json.dumps(script)}],
                "stream": script["stream"],
            }
            request = urllib.request.Request(
                f"{server_url}/chat/completions",
                json.dumps(body).encode(),
                {"Content-Type": "application/json"},
            )
            with urllib.request.urlopen(request) as reply:
                assert b'"stop"' in reply.read()
            return cpu_of(server) - before

        def by_command(script):
            before = os.times()
            ask = [command, "ask", json.dumps(script), *model, *tools]
            subprocess.run(
                ask, env=variables, check=True, capture_output=True, stdin=subprocess.DEVNULL
            )
            return (sum(os.times()[2:4]) - sum(before[2:4])) * 1000

        ways = {
            "async": lambda script: measure("toolhand", url, script)[0],
            "sync": lambda script: measure("toolhand_sync", url, script)[0],
            "stored": lambda script: measure("toolhand_stored", url, script)[0],
            "proxy": by_proxy,
            "serve": by_server,
            "ask": by_command,
        }
        unfit = {
            "at_once": ("sync", "stored", "proxy", "serve", "ask"),
            "rounds": ("proxy",),  # see ../proxy.py
            "tools": ("proxy", "serve", "ask"),
        }

        def rows():
            for name, (workload, size, change) in WIDE.items():
                for factor in (1, 10):
                    script = DEFAULTS | WORKLOADS[workload] | change | {"repeats": 1}
                    script[size] *= factor
                    row = [
                        "" if way in unfit.get(size, ()) else run(script)
                        for way, run in ways.items()
                    ]
                    yield name if factor == 1 else "× 10", row

        table("CPU ms", ways, rows())
        one = DEFAULTS | {"rounds": 0, "repeats": 500}
        direct, through = (measure("sdk", address, one)[1] for address in (url, proxy_url))
        print(f"\nThe proxy adds {through - direct:.2f} ms to a request at the median.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--clients", nargs="+", default=list(PACKAGES), choices=PACKAGES)
    parser.add_argument("--only", default="")
    parser.add_argument("--chart")
    parser.add_argument("--wide", action="store_true")
    given = parser.parse_args()
    print(", ".join(map(install, ["toolhand", "sdk"] if given.wide else given.clients)))
    with started([ENVIRONMENTS / "toolhand/bin/python", "-W", "ignore", HERE / "server.py"]) as (
        _,
        url,
    ):
        if given.wide:
            wide(url)
        else:
            compare(url, given.clients, given.only, given.chart)
