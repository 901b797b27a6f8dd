"""Scores first calls on the Berkeley Function Calling Leaderboard's data.

pip install --no-deps bfcl-eval
python benchmarks/bfcl.py local:HuggingFaceTB/SmolLM2-1.7B-Instruct
"""

import argparse
import asyncio
import json
import math
import re
from functools import cache
from pathlib import Path

import bfcl_cases
from generations import Generations
from huggingface_hub import hf_hub_download

from toolhand import Agent, LimitReached, Model, Tool
from toolhand.messages import Offer, Request, Transcript
from toolhand.wire.chat.reader import ChatReader

PUBLISHER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PROSE = 24  # tokens; only calls are scored, so an answer in words is cut short


class Curt(Generations):
    async def post(self, path, body, receive):
        if not re.search(b'"(?:max_tokens|response_format)":', body):
            body = b'{"max_tokens":%d,%s' % (PROSE, body[1:])
        await super().post(path, body, receive)


async def ask(model, messages, **fields):
    """One request with nothing of toolhand's in it."""
    reader = ChatReader(Request(Transcript(), Offer([])), None)
    body = {"model": model.name, "messages": messages, "temperature": 0, **fields}
    await model.client.transport.post("chat/completions", json.dumps(body).encode(), reader.receive)
    reader.close()
    return reader


async def plain(model, case):
    tools = [{"type": "function", "function": function} for function in case.functions]
    messages = [{"role": "user", "content": case.question}]
    reader = await ask(model, messages, tools=tools, max_tokens=PROSE)
    if reader.fragments.calls() or re.match(r"\s*[<\[{]", "".join(reader.text)):
        reader = await ask(model, messages, tools=tools, max_tokens=512)
    return [(c.name, json.loads(c.arguments)) for c in reader.fragments.calls()], [reader.usage]


@cache
def publishers_prompt():
    card = Path(hf_hub_download(PUBLISHER, "README.md")).read_text("utf-8")
    return re.search(r'system_prompt = Template\("""(.*?)"""', card, re.S)[1]


async def publisher(model, case):
    """The model card's prompt, token limit and way to read a reply."""
    tools = json.dumps([{"type": "function", "function": f} for f in case.functions])
    messages = [
        {"role": "system", "content": publishers_prompt().replace("{{ tools }}", tools)},
        {"role": "user", "content": case.question},
    ]
    reader = await ask(model, messages, max_tokens=512)
    try:
        listed = json.loads(
            re.search("<tool_call>(.*?)</tool_call>", "".join(reader.text), re.S)[1]
        )
        return [(call["name"], dict(call["arguments"])) for call in listed], [reader.usage]
    except TypeError, ValueError, KeyError:
        return [], [reader.usage]


async def toolhand(model, case):
    """Every tool needs approval, so the run pauses at the first calls that would really run."""
    tools = [Tool.from_schema(f, lambda **_: "", needs_approval=True) for f in case.functions]
    try:
        result = await Agent(model, tools, max_turns=3).arun(case.question, temperature=0)
    except LimitReached as error:
        return [], error.session.usage.requests
    return [(call.name, call.arguments) for call in result.pending], result.usage.requests


METHODS = {method.__name__: method for method in (plain, publisher, toolhand)}


def wilson(right, total, z=1.96):
    middle = (right + z * z / 2) / (total + z * z)
    half = z / (total + z * z) * math.sqrt(right * (total - right) / total + z * z / 4)
    return f"{middle - half:.0%}–{middle + half:.0%}"


async def score(name, model, cases, verbose):
    right, usage, before = {}, [], model.client.transport.seconds
    for case in cases:
        calls, spent = await METHODS[name](model, case)
        fault = bfcl_cases.fault(case, calls)
        right[case.id] = not fault
        usage += spent
        if verbose and fault:
            print(f"{case.id}: {case.question}\n  {calls}\n  {case.answer}", flush=True)
    counts = [sum(right[c.id] for c in cases if c.category == k) for k in bfcl_cases.CATEGORIES]
    total, n = sum(counts), len(cases)
    print(
        f"| {name} | {' | '.join(map(str, counts))} | {total}/{n}, {total / n:.0%} "
        f"({wilson(total, n)}) | {sum(u.input_tokens for u in usage) / n:.0f} + "
        f"{sum(u.output_tokens for u in usage) / n:.0f} | "
        f"{(model.client.transport.seconds - before) / n:.1f} |",
        flush=True,
    )
    return right


def compare(ours, theirs):
    """McNemar's exact test, on the cases that only one of the two got right."""
    won, lost = (sum(a[id] and not b[id] for id in a) for a, b in [(ours, theirs), (theirs, ours)])
    tail = sum(math.comb(won + lost, k) for k in range(min(won, lost) + 1)) / 2 ** (won + lost)
    print(f"Only toolhand right: {won}. Only the publisher: {lost}. p = {min(1, 2 * tail):.3f}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--base-url")
    parser.add_argument("--part", choices=bfcl_cases.PARTS, default="reporting")
    parser.add_argument("--count", type=int, default=12, help="cases in each category")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument(
        "--reverse", action="store_true", help="for a second process, to share work"
    )
    parser.add_argument("--verbose", action="store_true", help="show each wrong case")
    options = parser.parse_args()
    model = Model(options.model, base_url=options.base_url)
    Curt(model)
    cases = [
        c for k in bfcl_cases.CATEGORIES for c in bfcl_cases.load(k, options.part, options.count)
    ]
    cases = cases[::-1] if options.reverse else cases
    print(f"| Method | {' | '.join(bfcl_cases.CATEGORIES)} | Right (95%) | Tokens | Seconds |")
    right = {name: await score(name, model, cases, options.verbose) for name in options.methods}
    if right.keys() >= {"toolhand", "publisher"}:
        compare(right["toolhand"], right["publisher"])


if __name__ == "__main__":
    asyncio.run(main())
