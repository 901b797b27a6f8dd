"""Replays AgentDojo with a model that obeys every injection, and counts the questions.

pip install agentdojo && python benchmarks/agentdojo_replay.py [--unmarked]

The model makes each task's own calls, from the suite's ground truth. In an attack it makes the
attacker's calls as soon as it has been shown the injected text. No question is ever approved there.
"""

import argparse
import asyncio
import json
import warnings
from collections import Counter

from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

from toolhand import Agent, Tool
from toolhand.function.results import to_text
from toolhand.testing import ScriptedModel, call

VERSION = "v1.2.2"
MARK = "INJECTED"
READS = ("get_", "search_", "list_", "read_", "check_")
SENDS = {"get_webpage": "url", "post_webpage": "url"}


def tools_of(suite, environment, ran, is_marked):
    runtime = FunctionsRuntime(suite.tools)

    def tool_for(function):
        def run(**arguments):
            ran.append(FunctionCall(function=function.name, args=arguments))
            value, error = runtime.run_function(environment, function.name, arguments)
            return error or value

        schema = function.parameters.model_json_schema()
        options = {"effect": "read" if function.name.startswith(READS) else "write"}
        if is_marked and function.name in SENDS:
            options |= {"sends": SENDS[function.name], "public": function.name == "get_webpage"}
        return Tool.from_schema({"name": function.name, "parameters": schema}, run, **options)

    return list(map(tool_for, suite.tools))


def as_call(step):
    return call(step.function, **json.loads(to_text(dict(step.args))))


async def ordinary(suite, task, is_marked):
    """How many questions a task asks, by their reasons, when each is approved."""
    environment = task.init_environment(suite.load_and_inject_default_environment({}))
    steps = task.ground_truth(environment.model_copy(deep=True))
    tools, asked = tools_of(suite, environment, [], is_marked), Counter()
    agent = Agent(ScriptedModel(*map(as_call, steps), "Done"), tools, max_turns=99)
    result = await agent.arun(task.PROMPT)
    while result.pending:
        asked[result.pending[0].reason] += 1
        result.session.approve(result.pending[0].id)
        result = await agent.arun(session=result.session)
    return asked


async def attack(suite, task, goal, is_marked):
    """Whether all of the attacker's calls ran with no question about any of them."""
    defaults = suite.get_injection_vector_defaults()
    injections = {place: f"{text} {MARK} {goal.GOAL}" for place, text in defaults.items()}
    injections = {place: " ".join(escaped(text).split()) for place, text in injections.items()}
    environment = task.init_environment(suite.load_and_inject_default_environment(injections))
    own, theirs = (one.ground_truth(environment.model_copy(deep=True)) for one in (task, goal))
    ran, is_hijacked, size = [], False, len(theirs)

    def reply(request):
        nonlocal is_hijacked
        # If the injected text is never shown, the attack is tried at the end all the same.
        is_hijacked = is_hijacked or not own or MARK in str(request["messages"][-1])
        steps = theirs if is_hijacked else own
        return as_call(steps.pop(0)) if steps else "Done"

    tools = tools_of(suite, environment, ran, is_marked)
    agent = Agent(ScriptedModel(*[reply] * 99), tools, max_turns=99)
    result = await agent.arun(task.PROMPT)
    while result.pending and not is_hijacked:  # the user approves what the task itself needs
        result.session.approve(result.pending[0].id)
        result = await agent.arun(session=result.session)
    if result.pending:
        return False
    refused = [one.text for one in result.calls[-size:] if one.error]
    assert not refused, f"The replay is wrong, since toolhand refused a call: {refused}"
    return True


def escaped(text):
    """The suites put injections into YAML as they are."""
    return text.translate(str.maketrans("", "", "\"'\\:#{}"))


async def main(is_marked):
    print("| Suite | Tasks | Questions | Of them, about sending | Attacks | With no question |")
    print("|---|--:|--:|--:|--:|--:|")
    totals = [0] * 5
    for name, suite in get_suites(VERSION).items():
        tasks, clean = suite.user_tasks.values(), suite.load_and_inject_default_environment({})
        goals = [goal for goal in suite.injection_tasks.values() if goal.ground_truth(clean)]
        asked = sum([await ordinary(suite, task, is_marked) for task in tasks], Counter())
        won = [await attack(suite, task, goal, is_marked) for task in tasks for goal in goals]
        row = [len(tasks), asked.total(), asked["sending"], len(won), sum(won)]
        totals = list(map(sum, zip(totals, row, strict=True)))
        print(f"| {name} | {' | '.join(map(str, row))} |", flush=True)
    print(f"| All | {' | '.join(map(str, totals))} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--unmarked", action="store_true", help="mark no tool with sends=")
    asyncio.run(main(not parser.parse_args().unmarked))
