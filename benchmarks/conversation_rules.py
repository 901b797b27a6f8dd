"""Switches off each rule for small models in turn, and shows a task that is lost without it.

python benchmarks/conversation_rules.py local:HuggingFaceTB/SmolLM2-1.7B-Instruct

Replies are cached, so only a request that a rule changes reaches the model.
"""

import argparse
import importlib
import pkgutil
from unittest import mock

from conversations import SETS, attempt
from generations import Generations

from toolhand import Model, Session


def giving(value):
    return lambda *_: value


def later_giving(value):
    async def give(*_):
        return value

    return give


# Each rule's function under toolhand.model.guide, and what stands in for it.
RULES = {
    "translate": ("asides.Asides.translate", later_giving("")),
    "distrust a translation": ("evidence.keeps_names", giving(True)),
    "hold to the named files": ("leads.Leads.files", giving({})),
    "touch each named file": ("leads.Leads.has_work_left", giving(False)),
    "overrule a decoy": ("evidence.Evidence.calls_for_a_tool", giving(False)),
    "drop invented values": ("evidence.Evidence.invented", giving([])),
    "mend a garbled path": ("addresses.meant", giving(None)),
    "drop an idle limit": ("evidence.Evidence._is_idle_limit", giving(False)),
    "ask whether a tool fits": ("asides.Asides.fits", later_giving(True)),
    "doubt a search of files": ("evidence.Evidence._is_for_files_unasked", giving(False)),
    "read the named file first": ("supply.Supply.read_of_named_file", giving(None)),
    "look up the user": ("supply.Supply.look_up_of_user", giving(None)),
    "look up an id": ("supply.Supply.finders_for", giving([])),
    "hide a pointer": ("answering._without_pointers", list),
    "pass on a field": ("supply.Supply.next_step", giving(None)),
    "hide failed reads": ("evidence.Evidence.to_go_on_from", lambda evidence: evidence.results),
    "rule out idle reads": ("evidence.Evidence.is_idle", giving(False)),
    "follow a result's lead": ("leads.Leads.points_to_more", giving(False)),
    "turn to a tool that is left": ("leads.Leads.tools_left", lambda _: set()),
    "keep a file's other text": ("rewriting.Rewriting.without_loss", lambda _, change: change),
    "hold an edit to its line": ("rewriting.Rewriting.lines_to_edit", giving([])),
    "add after the last line": ("rewriting.Rewriting.as_addition", giving(None)),
    "change a file once": ("evidence.Evidence._is_afterthought", giving(False)),
}


def without(rule, model, world, right):
    """The first of the right tasks that is lost without the rule, and how many calls differed."""
    name, stand_in = RULES[rule]
    owner, _, attribute = f"toolhand.model.guide.{name}".rpartition(".")
    changed = 0
    with mock.patch.object(pkgutil.resolve_name(owner), attribute, stand_in):
        for task, calls in right.items():
            is_right, other_calls, _ = attempt(model, world, task, Session())
            changed += other_calls != calls
            if not is_right:
                return f"loses {task.prompt!r}"
    return f"loses none, and changes the calls of {changed}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--tasks", choices=SETS, default="unseen")
    options = parser.parse_args()
    world = importlib.import_module(f"conversation_{options.tasks}")
    Generations(model := Model(options.model))
    attempts = {task: attempt(model, world, task, Session()) for task in world.TASKS}
    right = {task: calls for task, (is_right, calls, _) in attempts.items() if is_right}
    print(f"With every rule, {len(right)} of {len(attempts)} are right.", flush=True)
    for rule in options.rules:
        print(f"Without {rule!r}, it {without(rule, model, world, right)}.", flush=True)


if __name__ == "__main__":
    main()
