"""How often find_tools has the right tool among its five, and what a search costs.

pip install --no-deps bfcl-eval
python benchmarks/finding.py reporting

The tools are the 1,096 functions of four of BFCL's categories (Apache 2.0), and a query is a case's
question as it stands. The ranking was tuned on the odd-numbered cases.
"""

import json
import sys
import time
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

from toolhand.support.ranking import Ranking

CATEGORIES = ("simple_python", "multiple", "live_simple", "live_multiple")
PARTS = {"tuning": 1, "reporting": 0}  # a case's number modulo 2


def read(folder, category):
    text = (files("bfcl_eval") / f"data/{folder}BFCL_v4_{category}.json").read_text("utf-8")
    return map(json.loads, text.splitlines())


def bfcl(part):
    """The functions by name, and for each category its queries with the names that they need."""
    functions, queries = {}, defaultdict(list)
    for category in CATEGORIES:
        answers = {one["id"]: one["ground_truth"] for one in read("possible_answer/", category)}
        for case in read("", category):
            for function in case["function"]:
                functions.setdefault(function["name"], function)
            number = int(case["id"].rpartition("_")[2].partition("-")[0])
            if number % 2 == PARTS[part] and case["id"] in answers:
                (name,) = answers[case["id"]][0]
                queries[category].append((case["question"][0][-1]["content"], name))
    return functions, queries


def chinese():
    """Model-labelled tools that are described in Chinese, and a request for each."""
    functions, queries = {}, []
    for line in Path(__file__).with_name("finding_zh.tsv").read_text("utf-8").splitlines():
        name, description, parameter, note, query = line.split("\t")
        parameters = {"type": "object", "properties": {parameter: {"description": note}}}
        functions[name] = {"name": name, "description": description, "parameters": parameters}
        queries.append((query, name))
    return functions, queries


def report(label, ranking, queries):
    began = time.process_time()
    hits = sum(name in ranking.best(query, 5) for query, name in queries)
    each = (time.process_time() - began) / len(queries) * 1000
    print(
        f"{label:14} {hits:4} of {len(queries):4}  {hits / len(queries):6.1%}  {each:.1f} ms each"
    )


def main(part):
    functions, queries = bfcl(part)
    began = time.process_time()
    ranking = Ranking(functions)
    print(f"{len(functions)} tools indexed in {time.process_time() - began:.2f} s of CPU")
    for category, own in queries.items():
        report(category, ranking, own)
    report("all", ranking, [query for own in queries.values() for query in own])
    if part == "reporting":
        added, requests = chinese()
        report("Chinese", Ranking(functions | added), requests)


if __name__ == "__main__":
    main(sys.argv[1])
