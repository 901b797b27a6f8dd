"""Tries a model on whole conversations: python benchmarks/conversations.py local:ORG/REPO"""

import argparse
import importlib
import re
import resource
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from conversation_world import default_tools
from generations import Generations

from toolhand import Agent, Model, Session, ToolhandError
from toolhand.cli.settings import surroundings

# The prompt names the folder, so a new one for each task would defeat the cache of replies.
FOLDER = Path(tempfile.gettempdir(), "toolhand-tasks")
SETS = ["unseen", "tuning", "trial", "everyday"]  # all but the first were tuned on


def is_chinese(text):
    """Whether it has more Chinese characters than English words."""
    return len(re.findall(r"[\u4e00-\u9fff]", text)) > len(re.findall("[A-Za-z]{2,}", text))


def lay_out_files(world):
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, text in world.FILES.items():
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_text(text, encoding="utf-8")


def attempt(model, world, task, session):
    """Whether the task was done with no other change, the calls, and the answer."""
    lay_out_files(world)
    writes = []
    agent = Agent(
        model,
        default_tools(world, FOLDER) if task.tools == "default" else world.TOOLS[task.tools](),
        instructions=surroundings.line(str(FOLDER)) if task.tools == "default" else "",
        approve=lambda call: writes.append(call) or True,
        max_turns=6,
        max_tokens=120,
        temperature=0,
    )
    try:
        for prompt in filter(None, [task.before, task.prompt]):
            result = agent.run(prompt, session=session)
    except ToolhandError as error:
        return False, [], str(error)
    changes = [
        " ".join(map(str, [call.name, *call.arguments.values()]))
        for call in writes
        if call.name not in ("search_web", "fetch_page", "get_weather")  # these only send
    ]
    text = result.text
    if task.file:
        text = (FOLDER / task.file).read_text("utf-8") if (FOLDER / task.file).exists() else ""
        are_changes_right = all(task.file in change for change in changes)
    elif task.change:
        are_changes_right = len(changes) == 1 and re.match(task.change, changes[0], re.I)
    else:
        are_changes_right = not changes and (task.answer or not result.calls)
    is_right = result.status == "done" and re.search(task.answer, text, re.I | re.S)
    calls = [f"{call.name}{call.arguments}" for call in result.calls]
    return bool(is_right and are_changes_right), calls, result.text


def score(model, generations, world, tasks):
    right, total, tokens, before = Counter(), Counter(), Counter(), generations.seconds
    for task in tasks:
        is_right, calls, answer = attempt(model, world, task, session := Session())
        groups = ["all", task.kind, "English" if task.prompt.isascii() else "Chinese"]
        total.update(groups)
        right.update(groups if is_right else [])
        if not task.prompt.isascii():
            total["answered in Chinese"] += 1
            right["answered in Chinese"] += is_chinese(answer)
        tokens.update(read=session.usage.input_tokens, written=session.usage.output_tokens)
        print(f"{'right' if is_right else 'WRONG'} {task.prompt} {calls} {answer!r}", flush=True)
    print(", ".join(f"{group} {right[group]}/{count}" for group, count in total.items()))
    print(
        f"A task: {tokens['read'] / len(tasks):.0f} + {tokens['written'] / len(tasks):.0f} tokens, "
        f"{(generations.seconds - before) / len(tasks):.0f} s. "
        f"Peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB.",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--tasks", choices=SETS, default="unseen")
    parser.add_argument("--only", default="", metavar="PATTERN", help="the tasks that match")
    options = parser.parse_args()
    model = Model(options.model, base_url=options.base_url)
    generations = Generations(model)
    world = importlib.import_module(f"conversation_{options.tasks}")
    tasks = [task for task in world.TASKS if re.search(options.only, repr(task))]
    score(model, generations, world, tasks)


if __name__ == "__main__":
    main()
