"""Tries a model on whole conversations: python benchmarks/conversations.py local:ORG/REPO

The model gets the command line's default tools. Files are real; the web is a table.
"""

import argparse
import re
import resource
import tempfile
from collections import Counter
from pathlib import Path

import conversation_tasks as world
from generations import Generations

from toolhand import Agent, Model, Session, Tool, ToolError, ToolhandError
from toolhand.tools import Files, Search, get_addr, get_weather


def look_up(table, text):
    return next((value for key, value in table.items() if re.search(key, text, re.I)), None)


def weather(city=None, latitude=None, longitude=None, unit="celsius"):
    if latitude is not None and longitude is not None:  # they win, as in the real tool
        city = world.ADDRESS["city"] if abs(latitude - world.ADDRESS["latitude"]) < 0.1 else "?"
    if not city:
        raise ToolError("Give a city, or both latitude and longitude.")
    if (degrees := look_up(world.WEATHER, city)) is None:
        raise ToolError(f"No place is named {city!r}.")
    degrees = degrees if unit == "celsius" else round(degrees * 1.8 + 32, 1)
    return {"place": city, "units": unit, "now": {"temperature": degrees, "conditions": "clear"}}


def search(query):
    page = look_up(world.PAGES, query)
    return f"News\nhttps://example.org/news\n{page}" if page else "No results were found."


def attempt(model, task, folder):
    for name, text in world.FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    web = zip(
        [get_weather, get_addr, *Search(settings={})],
        [weather, lambda: world.ADDRESS, search],
        strict=True,
    )
    tools = [Files(folder), *(Tool.from_schema(t.spec, run, effect="read") for t, run in web)]
    agent = Agent(model, tools, max_turns=5, max_tokens=120, temperature=0, approve=lambda _: True)
    session = Session()
    try:
        for prompt in filter(None, [task.before, task.prompt]):
            result = agent.run(prompt, session=session)
    except ToolhandError as error:
        return False, str(error), session
    calls = [f"{call.name}{call.arguments}" for call in result.calls]
    written = folder / task.file
    text = (written.read_text("utf-8") if written.exists() else "") if task.file else result.text
    wrote = {call.arguments.get("path") for call in result.calls if call.name == "write_file"}
    is_right = (
        result.status == "done"
        and bool(re.search(task.answer, text, re.I | re.S))
        and wrote <= {task.file}
        and bool(task.answer or not calls)
    )
    return is_right, f"{calls} {result.text[:200]!r}", session


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--tuning", action="store_true", help="the tasks that were tuned on")
    parser.add_argument("--reverse", action="store_true", help="for a second process")
    options = parser.parse_args()
    model = Model(options.model, base_url=options.base_url)
    generations = Generations(model)
    tasks = world.TUNING if options.tuning else world.REPORTING
    right, total, tokens = Counter(), Counter(), Counter()
    needless = 0
    for task in tasks[::-1] if options.reverse else tasks:
        with tempfile.TemporaryDirectory() as folder:
            is_right, told, session = attempt(model, task, Path(folder))
        groups = ["all", task.kind, "English" if task.prompt.isascii() else "Chinese"]
        total.update(groups)
        right.update(groups if is_right else [])
        needless += task.kind == "no tool" and bool(session.state.ids)
        tokens.update(read=session.usage.input_tokens, written=session.usage.output_tokens)
        print(f"{'right' if is_right else 'WRONG'} {task.prompt} {told}", flush=True)
    print(", ".join(f"{group} {right[group]}/{count}" for group, count in total.items()))
    print(f"{needless} tasks that need no tool drew a call.")
    print(
        f"A task: {tokens['read'] / len(tasks):.0f} + {tokens['written'] / len(tasks):.0f} tokens, "
        f"{generations.seconds / len(tasks):.0f} s. "
        f"Peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB."
    )


if __name__ == "__main__":
    main()
