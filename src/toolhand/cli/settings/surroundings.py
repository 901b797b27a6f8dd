"""The line that tells the model where it works. It is the same in every request."""

import os
from datetime import datetime
from functools import cache

from toolhand.support.text import reveal


def line(root: str | None) -> str:
    """`root` is the folder of the file tools, if there are any."""
    folder = f"The working folder is {' '.join(reveal(root).splitlines())}. " if root else ""
    return f"{folder}The time zone is {_time_zone()}."


@cache
def _time_zone() -> str:
    now = datetime.now().astimezone()
    source = os.environ.get("TZ", "/etc/localtime").removeprefix(":")
    if os.path.isabs(source):
        source = os.path.realpath(source).partition("/zoneinfo/")[2]
    # Windows has no such name, and TZ may hold a rule such as CST-8.
    name = source if "/" in source and "," not in source else now.tzname()
    return f"{name} (UTC{now:%:z})"
