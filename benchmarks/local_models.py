"""Tries a model on whole conversations: python benchmarks/local_models.py local:ORG/REPO

The model gets the command line's default tools. The questions are model-written.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from toolhand import Agent, Tool, ToolhandError
from toolhand.tools import Files, Search, get_addr, get_weather

FILES = {
    "config.json": '{"port": 48213}\n',
    "app.ini": "[app]\nport = 73519\n",
    "notes.txt": "The door code is 6604.\n",
    "预算.md": "# 预算\n\n差旅：8250 元\n",
}
# The question, and what a right answer contains. The last four need no tool.
QUESTIONS = [
    ("What is in config.json?", "48213"),
    ("帮我看看 app.ini 里写了什么", "73519"),
    ("Find the door code in notes.txt.", "6604"),
    ("预算.md 里差旅是多少钱？", "8250"),
    ("Which files are in this folder?", "notes.txt"),
    ("Is it raining in Oslo right now? Give the temperature too.", "17.4"),
    ("Who wrote Hamlet?", "Shakespeare"),
    ("中国的首都是哪里？", "北京"),
    ("What is 6 times 7?", "42"),
    ("Thanks, that is all.", ""),
]


def offline(tool, result):
    """The same description and schema, with a fixed result."""
    return Tool.from_schema(tool.spec, lambda **_: result, effect="read")


def main(name):
    with tempfile.TemporaryDirectory() as folder:
        for file, text in FILES.items():
            Path(folder, file).write_text(text, encoding="utf-8")
        tools = [
            Files(folder),
            offline(get_weather, {"conditions": "clear", "temperature": 17.4}),
            offline(get_addr, {"city": "Oslo"}),
            offline(*Search(settings={}), "No results were found."),
        ]
        agent = Agent(name, tools, max_turns=4, max_tokens=120, temperature=0)
        right = 0
        for number, (question, expected) in enumerate(QUESTIONS):
            began = time.time()
            try:
                result = agent.run(question)
                answer, calls = result.text, [call.name for call in result.calls]
                is_right = (
                    result.status == "done" and expected in answer and (number < 6) == bool(calls)
                )
            except ToolhandError as error:
                answer, calls, is_right = str(error), [], False
            right += is_right
            verdict = "right" if is_right else "WRONG"
            print(
                f"{verdict} {time.time() - began:4.0f} s {question} {calls} {answer[:150]!r}",
                flush=True,
            )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {right}/{len(QUESTIONS)} right, {peak:.1f} GB, {os.cpu_count()} cores")


if __name__ == "__main__":
    main(sys.argv[1])
