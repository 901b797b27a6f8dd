"""What a set of conversation tasks is made of. Files are real, and all else answers from a table.

A world is a module with TASKS, its own TOOLS, and the tables FILES, WEATHER, ADDRESS, PAGES, SITES.
"""

import re
from typing import NamedTuple

from toolhand import Tool, ToolError, tool
from toolhand.tools import Files, Search, fetch_page, get_addr, get_weather

read, write = tool(effect="read"), tool(effect="write")


class Task(NamedTuple):
    kind: str
    prompt: str
    answer: str = ""  # a pattern that the answer must contain; with none, no tool may run
    file: str = ""  # if given, this file must contain it instead
    before: str = ""  # an earlier prompt in the same session
    tools: str = "default"  # or a key of the world's TOOLS
    change: str = ""  # a pattern for the one write that must run, as `name value value`


def find(table, text):
    for pattern, value in table.items():
        if re.search(pattern, str(text), re.I):
            return value
    raise ToolError(f"Nothing was found for {text!r}.")


def default_tools(world, folder):
    """What the command line offers, in its order."""

    def weather(city=None, latitude=None, longitude=None, unit="celsius"):
        if latitude is not None and longitude is not None:  # they win, as in the real tool
            city = world.ADDRESS["city"] if abs(latitude - world.ADDRESS["latitude"]) < 0.1 else "?"
        if not city:
            raise ToolError("Give a city, or both latitude and longitude.")
        degrees = find(world.WEATHER, city)
        degrees = degrees if unit == "celsius" else round(degrees * 1.8 + 32, 1)
        now = {"temperature": degrees, "conditions": "clear"}
        return {"place": city, "units": unit, "now": now}

    def search(query):
        pages = [page for pattern, page in world.PAGES.items() if re.search(pattern, query, re.I)]
        return f"News\nhttps://example.org/news\n{pages[0]}" if pages else "No results were found."

    stand_ins = {
        fetch_page: lambda url, page=1: find(world.SITES, url),
        get_weather: weather,
        get_addr: lambda: world.ADDRESS,
        next(iter(Search(settings={}))): search,
    }
    web = [Tool.from_schema(real.spec, run, effect="read") for real, run in stand_ins.items()]
    return [Files(folder), *web]
