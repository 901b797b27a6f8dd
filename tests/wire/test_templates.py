"""Reads back the calls that each of llama.cpp's chat templates writes."""

import json
from dataclasses import dataclass
from typing import Any

import pytest
from replies import read_text
from wire.templates import Template, download

from toolhand import Discard, Text, Tool
from toolhand.messages import Offer

pytestmark = [pytest.mark.live, pytest.mark.timeout(400)]
# These write quotes inside a string unescaped. Such a call is sent back to the model.
UNESCAPED = {"LFM2.5-VL", "LFM2.5-8B-A1B"}
# These write no history as their model would generate it, so only their calls are compared.
ODD_PROSE = {"NVIDIA-Nemotron-Nano-v2", "meetkai-functionary-medium-v3.2"}


@dataclass
class Place:
    city: str
    floor: int


def save(
    path: str,
    text: str = "",
    count: int = 0,
    ratio: float = 0,
    on: bool = False,
    tags: list[str] = (),
    place: Place = None,
):
    """Save a note."""


def now():
    """Tell the time."""


TOOLS = {tool.name: tool for tool in (Tool(save), Tool(now))}
FUNCTIONS = [json.loads(json.dumps(tool.spec)) for tool in TOOLS.values()]
for function in FUNCTIONS:  # some templates require these
    for schema in function["parameters"]["properties"].values():
        schema.setdefault("description", "A value.")
        schema |= {"additionalProperties": {"type": "string"}} if "properties" in schema else {}

CALLS: list[list[tuple[str, dict[str, Any]]]] = [
    [("save", {"path": "笔记/007.txt"})],
    [("now", {})],
    [("save", {"path": "0450", "text": "true", "count": 14, "ratio": 1.5, "on": True})],
    [("save", {"path": "a", "tags": ["x y", "2"], "place": {"city": "汕头", "floor": 3}})],
    [("save", {"path": "a", "text": "if a < b && c:\n    go({x: [1]})\nend <b>&amp;</b>"})],
    [("save", {"path": "D:\\new\\a.txt", "text": 'say "hi", it\'s late'})],
    [("save", {"path": "first"}), ("now", {}), ("save", {"path": "second"})],
]


def read(text, size):
    """The reply if the model confirms any doubtful call, its calls, and what was shown."""
    deltas = []
    reply = read_text(text, size=size, emit=deltas.append, meant=True, offer=Offer(FUNCTIONS))
    calls = [
        (call.name, json.loads(TOOLS[call.name].check(call.arguments).text))
        for call in reply.calls
        if not call.problem
    ]
    shown = ""
    for delta in deltas:
        shown = "" if isinstance(delta, Discard) else shown + delta.text * isinstance(delta, Text)
    assert shown.strip() == reply.text.strip()
    return reply, calls


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    """Those that can write a call."""
    made = {
        name: Template(source, FUNCTIONS)
        for name, source in download(tmp_path_factory.mktemp("templates")).items()
    }
    return {name: one for name, one in made.items() if "007" in (one.generate("", CALLS[0]) or "")}


def test_every_template_is_read_and_none_is_misread(templates):
    unread, misread = {}, {}
    for name, template in templates.items():
        for calls in CALLS:
            if not (text := template.generate("", calls)):
                continue
            if len(calls) > 1 and "second" not in text:  # it writes only one call a turn
                calls = calls[:1]
            for size in 1, 5, len(text):
                if (found := read(text, size)[1]) != calls:
                    is_wrong = any(call not in calls for call in found)
                    (misread if is_wrong else unread)[name] = text
    print(f"{len(templates) - len(unread | misread)} of {len(templates)} are read in full.")
    assert not misread
    assert unread.keys() <= UNESCAPED
    assert len(templates) >= 64


def test_reasoning_prose_and_calls_come_apart(templates):
    wrong = {}
    for name, template in templates.items():
        for calls in [], CALLS[0]:
            text = template.generate("It is so.", calls, reasoning="I ponder.")
            if text and name not in ODD_PROSE and (not calls or "007" in text):
                reply, found = read(text, 3)
                said = "It is so." * ("It is so." in text), "I ponder." * ("I ponder." in text)
                if (reply.text.strip(), reply.reasoning or "", found) != (*said, calls):
                    wrong[name] = text, reply.text
    assert not wrong
