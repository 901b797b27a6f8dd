"""Replays cases.jsonl over a socket, each case both whole and streamed."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
from api_clients import LOOPS, sdk_of
from endpoint import DROP, Raw, completion, refusal, serve, streamed
from listening import listening
from pydantic import Field
from wire.refusals import refusal_of

from toolhand import Agent, Discard, Text, Tool, ToolFinished, ToolhandError, ToolStarted
from toolhand.messages import Offer, Request, Transcript
from toolhand.model import retry
from toolhand.model.endpoint import Endpoint
from toolhand.server.proxy import Proxy
from toolhand.wire.dialects.scanner import Scanner
from toolhand.wire.dialects.setting import Setting

CASES = list(map(json.loads, Path(__file__).with_name("cases.jsonl").read_bytes().splitlines()))
DEFAULTS = {"get_weather": {"unit": "celsius"}, "set_alarm": {"enabled": True, "label": None}}
# These, and the nine cases of the kind "guard-not-meant", make 20 asides in all.
NEED_AN_ASIDE = {
    "hermes-after-prose", "qwen-xml-opener-missing-streamed", "dsml-v32-function-calls",
    "dsml-doubled-bars", "glm-multiline-typed", "muse-atem-after-prose", "invoke-after-stray-word",
    "tool-name-as-tag-json", "meant-in-german", "meant-though-prompt-says-dont-call",
    "example-json-in-explanation",
}  # fmt: skip


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between retries, which are noted and not waited for."""
    noted = []

    async def sleep(seconds):
        noted.append(seconds)

    monkeypatch.setattr(retry, "asyncio", SimpleNamespace(sleep=sleep))
    return noted


@dataclass
class Place:
    city: str
    latitude: float
    longitude: float


def recording_tools(ran, case):
    def record(name, values):
        ran.append(spelt(name, {k: v for k, v in values.items() if k != "record"}))
        return f"receipt {len(ran)} of {name}"

    def get_weather(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"):
        return record("get_weather", locals())

    def get_addr():
        return record("get_addr", locals())

    def read_file(path: str):
        return record("read_file", locals())

    def write_file(path: str, content: str):
        return record("write_file", locals())

    def add(a: int, b: int):
        return record("add", locals())

    def set_alarm(hour: int, enabled: bool = True, label: str | None = None):
        return record("set_alarm", locals())

    def send_email(to: list[str], subject: str, body: str):
        return record("send_email", locals())

    def lookup_zip(code: str):
        return record("lookup_zip", locals())

    def create_event(title: str, place: Place):
        return record("create_event", locals())

    def explode(reason: str):
        raise RuntimeError(record("explode", locals()))

    usual = [tool for name, tool in locals().items() if name not in ("record", "ran", "case")]
    return usual + [rarer_tools(record)[name] for name in case.get("tools", ())]


def rarer_tools(record):
    def drop_pin(point: tuple[float, float]):
        return record("drop_pin", locals())

    def set_fan(speed: Literal[1, 2, 3]):
        return record("set_fan", locals())

    def find_part(sku: Annotated[str, Field(pattern="^P-[0-9]+")]):
        return record("find_part", locals())

    def tag_photo(tags: list[Annotated[str, Field(pattern="[a-z]")]]):
        return record("tag_photo", locals())

    def track_parcel(单号: str):
        return record("track_parcel", locals())

    def ring_bell(times: int):
        return record("ring_bell", locals())

    def read_log(service: str):
        return record("read_log", locals()) + "\nnothing happened in this hour" * 1100

    return locals()


def spelt(name, arguments):
    return name + json.dumps(DEFAULTS.get(name, {}) | arguments, sort_keys=True, default=asdict)


def as_reply(reply):
    if "status" in reply:
        body = reply["body"] if isinstance(reply["body"], str) else json.dumps(reply["body"])
        return Raw(body, reply["status"], reply.get("headers", {}))
    if "sse" in reply:
        return Raw(reply["sse"] + [DROP] * reply.get("cut", False))
    if "deltas" in reply:
        return streamed(reply["deltas"], reply.get("finish_reason"))
    return lambda request: completion(request, reply["message"], reply.get("finish_reason"))


def endpoint_rules(case, asides):
    served = [r.get("deltas") or [r.get("message", {})] for r in case["replies"]]
    served = [parts for parts in served if any(part.get("tool_calls") for part in parts)]

    def broken(request):
        said = [m for m in request["messages"] if m["role"] == "assistant"]
        calls = [call for m in said for call in m.get("tool_calls", [])]
        turns = list(zip([m for m in said if m.get("tool_calls")], served, strict=False))
        roles = " ".join(m["role"] for m in request["messages"])

        def gathered(parts, key, within):
            return [item[key] for p in parts for item in p.get(within) or [] if key in item]

        return {
            "echo_reasoning_content": any(
                m.get("reasoning_content") != "".join(p.get("reasoning_content") or "" for p in parts)
                for m, parts in turns
            ) and "The reasoning_content must be passed back.",
            "echo_extra_content": any(
                gathered([m], "extra_content", "tool_calls") != gathered(parts, "extra_content", "tool_calls")
                for m, parts in turns
            ) and "A signature was lost.",
            "merged_reasoning_details": any(
                gathered([m], key, "reasoning_details") != ["".join(gathered(parts, key, "reasoning_details"))]
                for m, parts in turns for key in ("text", "signature")
            ) and "The details were changed.",
            "nine_char_ids": any(not re.fullmatch("[a-zA-Z0-9]{9}", c["id"]) for c in calls)
            and "Tool call id must be a-z, A-Z, 0-9, with a length of 9.",
            "no_reasoning_content": any("reasoning_content" in m for m in said)
            and "property 'reasoning_content' is unsupported",
            "content_not_null": any(m["content"] is None for m in said) and "invalid content type",
            "no_stream_options": "stream_options" in request and "stream_options: extra_forbidden",
            "no_strict": '"strict"' in json.dumps(request) and "strict: Extra inputs are not permitted",
            "valid_history_names": any("." in c["function"]["name"] for c in calls) and "Bad name.",
            "no_user_after_tool": "tool user" in roles and "Unexpected role 'user' after role 'tool'",
            "no_empty_assistant": any(not (m["content"] or m.get("tool_calls")) for m in said)
            and "An assistant message is empty.",
            "no_tools": ("tools" in request or calls) and "the-model does not support tools",
            "no_tools_openrouter": ("tools" in request or calls)
            and "No endpoints found that support tool use.",
        }  # fmt: skip

    def rule(request):
        faults = broken(request)
        for name in case["rules"]:
            if name not in faults:
                if refused := refusal_of(name, request):
                    return refused
            elif faults[name]:
                return refusal(faults[name])
        if "meant" in case and str(request["messages"][-1]["content"]).endswith(
            "Answer Yes or No."
        ):
            asides.append(request)
            return completion(request, "Yes" if case["meant"] else "No")
        return None

    return rule


def shown_answer(events):
    shown = ""
    for event in events:
        if isinstance(event, Discard | ToolStarted | ToolFinished):
            shown = ""
        elif isinstance(event, Text):
            shown += event.text
    return shown


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, stream, pauses):
    ran, asides, expect = [], [], case["expect"]
    with serve(*map(as_reply, case["replies"]), rule=endpoint_rules(case, asides)) as endpoint:
        agent = Agent(endpoint.model(case["model"]), recording_tools(ran, case), max_turns=250)

        def ask():
            return list(agent.stream(case["prompt"])) if stream else [agent.run(case["prompt"])]

        if expect.get("error"):
            with pytest.raises(ToolhandError, match=re.escape(expect.get("says", "")) or None):
                ask()
        else:
            events = ask()
            assert events[-1].text.strip() == expect["answer"]
            assert not stream or shown_answer(events).strip() == expect["answer"]
            assert endpoint.bodies[-1].count(b"receipt ") == len(ran)
            texts = "".join(event.text for event in events if isinstance(event, Text))
            assert not (
                ran and case.get("meant", True) and re.search(r"<[|｜/a-z]|\[TOOL|\"name\"", texts)
            )
    assert sorted(ran) == sorted(spelt(c["name"], c["arguments"]) for c in expect["calls"])
    assert len(endpoint.requests) <= len(case["replies"])
    assert len(asides) == (case["id"] in NEED_AN_ASIDE or case["kind"] == "guard-not-meant")
    closed_for = max(reply.get("closed_for", 0) for reply in case["replies"])
    assert sum(pauses) >= closed_for


@pytest.mark.parametrize(
    "case", [c for c in CASES if c["kind"].startswith("leak")], ids=lambda c: c["id"]
)
def test_no_markup_is_shown_however_the_stream_is_split(case):
    first = case["replies"][0]
    text = "".join(part.get("content") or "" for part in first.get("deltas") or [first["message"]])
    offer = Offer([Tool(function).spec for function in recording_tools([], case)])
    setting = Setting(Request(Transcript(), offer))
    prose = Scanner(setting).read(text).text()
    for size in range(1, 9):
        live = Scanner(setting)
        deltas = [d for at in range(0, len(text), size) for d in live.feed(text[at : at + size])]
        assert prose.startswith("".join(d.text for d in deltas if isinstance(d, Text)).strip())


# The newer APIs share all but their codecs with chat, so the quick suite leaves them out.
THROUGH_THE_PROXY = [
    pytest.param(
        api,
        case,
        id=f"{api}-{case['id']}",
        marks=[] if api == "chat" else pytest.mark.live,
    )
    for api in LOOPS
    for case in CASES
]


@pytest.mark.parametrize(("api", "case"), THROUGH_THE_PROXY)
def test_case_through_the_proxy(api, case):
    ran, expect = [], case["expect"]
    with (
        serve(*map(as_reply, case["replies"]), rule=endpoint_rules(case, [])) as endpoint,
        listening(Proxy(Endpoint("", endpoint.url)).app) as url,
    ):

        def ask():
            functions = recording_tools(ran, case)
            return LOOPS[api](url, case["prompt"], functions, case["model"], case["stream"])

        if case["kind"] == "context-overflow":  # the history is the client's, so it must shorten it
            with pytest.raises(sdk_of(api).BadRequestError) as refused:
                ask()
            assert re.search(
                "context_length_exceeded|prompt is too long: ", str(refused.value.body)
            )
        elif case["id"] == "length-every-time":  # the client is told of the token limit
            assert (ask(), len(endpoint.requests)) == ("", 2)
        elif expect.get("error"):
            with pytest.raises(
                sdk_of(api).APIError, match=re.escape(expect.get("says", "")) or None
            ):
                ask()
        else:
            assert ask().strip() == expect["answer"]
            assert endpoint.bodies[-1].count(b"receipt ") == len(ran)
    assert sorted(ran) == sorted(spelt(c["name"], c["arguments"]) for c in expect["calls"])
    assert len(endpoint.requests) <= len(case["replies"])
