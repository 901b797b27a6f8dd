"""What is measured, and the tools that every client is given."""

import time

WORD = "销售 up "
DEFAULTS = {
    "tools": 5, "tool": "fetch", "rounds": 1, "calls": 1, "chunks": 10, "argument_bytes": 0,
    "stream": False, "dialect": False, "gap": 0, "latency": 0, "at_once": 1, "repeats": 3,
}  # fmt: skip
WORKLOADS = {
    "new process": {"repeats": 0},
    "1 call, 5 tools": {"repeats": 200},
    "1 call, 100 tools": {"tools": 100, "repeats": 40},
    "100 rounds of 2 KB": {"rounds": 100},
    "5,000 chunks at once": {"rounds": 0, "chunks": 5000, "stream": True},
    "500 chunks, 1 ms apart": {"rounds": 0, "chunks": 500, "stream": True, "gap": 0.001},
    "200 KB of arguments": {"argument_bytes": 200_000, "stream": True},
    "500 at once": {"at_once": 500, "latency": 0.05, "repeats": 1},
    "8 calls of 100 ms": {"tool": "wait", "calls": 8},
}
ran = []


def expected_text(script):
    return "x" * script["argument_bytes"]


def fetch(page: int, text: str) -> str:
    """Use to fetch a page.

    Args:
        page: Its number.
        text: What to look for.
    """
    ran.append(len(text))
    return f"{page} " + "销售 sales " * 160


def wait(page: int, text: str) -> str:
    """Use to wait for a page."""
    time.sleep(0.1)
    ran.append(len(text))
    return "ready"


def make_tools(count):
    def other(number):
        def function(city: str, days: int = 1, metric: bool = True) -> str:
            """Use to look up a report for a city.

            Args:
                city: The city's name.
                days: How many days it covers.
                metric: Whether to use metric units.
            """
            return city

        function.__name__ = function.__qualname__ = f"report_{number}"
        return function

    return [fetch, wait, *map(other, range(count - 2))]
