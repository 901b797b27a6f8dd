"""BFCL's cases and its checker, read from the bfcl-eval package (Apache 2.0)."""

import json
import random
import sys
from collections import defaultdict
from importlib.resources import files
from types import SimpleNamespace

# The real table imports every vendor's SDK. The checker asks it only whether dots were renamed.
sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(
    MODEL_CONFIG_MAPPING=defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
)
from bfcl_eval.constants.enums import Language  # noqa: E402
from bfcl_eval.constants.type_mappings import GORILLA_TO_OPENAPI  # noqa: E402
from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker  # noqa: E402

CATEGORIES = ("simple_python", "multiple", "parallel", "irrelevance")
PARTS = {"tuning": 0, "reporting": 2}  # a case's number modulo 4; odd numbers are never used
_SEEN = {"tuning": 0, "reporting": 30}  # the first of each category have been looked at


def load(category, part, count):
    """A seeded sample, since the files are sorted by subject."""
    answers = {}
    if category != "irrelevance":
        answers = {a["id"]: a["ground_truth"] for a in _read("possible_answer/", category)}
    cases = [c for c in _read("", category) if int(c["id"].rpartition("_")[2]) % 4 == PARTS[part]]
    random.Random(0).shuffle(cases)
    return [
        SimpleNamespace(
            id=case["id"],
            category=category,
            question=case["question"][0][-1]["content"],
            original=case["function"],
            functions=[{**f, "parameters": _schema(f["parameters"])} for f in case["function"]],
            answer=answers.get(case["id"]),
        )
        for case in cases[_SEEN[part] :][:count]
    ]


def fault(case, calls):
    """Why these (name, arguments) pairs are wrong, or None."""
    if case.category == "irrelevance":
        return "It made a call." if calls else None
    written = [{name: arguments} for name, arguments in calls]
    verdict = ast_checker(case.original, written, case.answer, Language.PYTHON, case.category, "")
    return None if verdict["valid"] else str(verdict["error"][0])


def _read(folder, category):
    text = (files("bfcl_eval") / f"data/{folder}BFCL_v4_{category}.json").read_text("utf-8")
    return map(json.loads, text.splitlines())


def _schema(node):
    """BFCL writes Python's names for types."""
    node = {**node, "type": GORILLA_TO_OPENAPI.get(node.get("type"), "string")}
    node.pop("optional", None)
    if "properties" in node:
        node["properties"] = {name: _schema(part) for name, part in node["properties"].items()}
    if "items" in node:
        node["items"] = _schema(node["items"])
    return node
