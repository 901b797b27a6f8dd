"""Images and attached files, from a prompt or a result to the endpoint, the log and the screen."""

import asyncio
import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from click.testing import CliRunner
from endpoint import Raw, refusal, serve
from hypothesis import given
from hypothesis import strategies as st
from pictures import CHART, RECEIPT, images_in, png

from toolhand import Agent, EndpointError, Media, Model, Session, UsageError, tool
from toolhand.cli.commands import ask, chat
from toolhand.cli.main import toolhand
from toolhand.messages.media import MAX_IMAGE
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files
from toolhand.wire.quirks import Quirk, revealed_by

pytestmark = pytest.mark.usefixtures("in_empty_folder")
CANNOT_SEE = "this model cannot see images"


@tool(effect="read", public=True)
def chart():
    return ["Sales", Media(CHART, name="chart"), {"total": 3}]


@pytest.fixture
def receipt(in_empty_folder):
    Path("receipt.png").write_bytes(RECEIPT)
    return Media("receipt.png")


@pytest.mark.parametrize("way", ["run", "arun", "stream", "astream"])
def test_each_way_to_run_takes_an_image(way, receipt):
    async def drain(events):
        return [event async for event in events]

    model = ScriptedModel(call("chart"), "Done")
    begun = getattr(Agent(model, [chart]), way)(["What is this?", receipt])
    finish = {"arun": asyncio.run, "stream": list, "astream": lambda e: asyncio.run(drain(e))}
    assert "PNG" not in repr(finish.get(way, lambda result: result.calls)(begun))
    _, prompt, _, result, shown = model.requests[1]["messages"]
    assert (images_in(prompt), prompt["content"][-1]["text"]) == ([RECEIPT], "What is this?")
    assert result["content"] == f'Sales\n[chart, image/png, {len(CHART)} bytes]\n{{"total":3}}'
    assert (shown["role"], images_in(shown)) == ("user", [CHART])


def test_an_endpoint_that_is_strict_about_roles_gets_a_results_image():
    def rule(request):
        roles = " ".join(message["role"] for message in request["messages"])
        return refusal("Unexpected role 'user' after role 'tool'") if "tool user" in roles else None

    with serve([call("chart"), call("chart")], "Done", rule=rule) as endpoint:
        Agent(endpoint.model(), [chart]).run("Go")
    assert images_in(endpoint.requests[-1]) == [CHART, CHART]


def test_the_responses_api_and_prompted_tools_carry_images(receipt):
    session = Agent(ScriptedModel(call("chart"), "Done"), [chart]).run(["Go", receipt]).session
    responses = Agent(ScriptedModel(api="responses"), [chart]).next_request(session)["input"]
    assert responses[0]["content"][1]["type"] == responses[2]["output"][1]["type"] == "input_image"
    assert images_in(responses) == [RECEIPT, CHART]
    small = ScriptedModel("A chart", guided=True)
    Agent(small, [chart]).run("And?", session=session)
    assert images_in(small.requests) == [RECEIPT, CHART] and "tools" not in small.requests[0]


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("messages[1]: unknown variant `image_url`, expected `text`", 400),
        ("Invalid content type. image_url is only supported by certain models.", 400),
        ("No endpoints found that support image input", 404),
        ("image input is not supported - hint: you may need to provide the mmproj", 500),
        ("opt-125m is not a multimodal model", 400),
        ("this model does not support image input", 400),
    ],
)
def test_a_model_that_refuses_images_is_told_that_it_cannot_see(words, status, receipt):
    rule = lambda request: refusal(words, status) if images_in(request) else None  # noqa: E731
    with serve(call("chart"), "I cannot see", rule=rule) as endpoint:
        with pytest.warns(match=CANNOT_SEE):
            result = Agent(endpoint.model(), [chart]).run(["Go", receipt])
        assert len(endpoint.paths) == 3
        with pytest.raises(EndpointError):
            Agent(endpoint.model(vision=True, retries=0)).run(["Go", receipt])
    _, prompt, _, answer = (message["content"] for message in endpoint.requests[-1]["messages"])
    assert CANNOT_SEE in prompt and "receipt.png" in prompt and CANNOT_SEE in answer
    assert images_in(Agent(ScriptedModel()).next_request(result.session)) == [RECEIPT, CHART]


@pytest.mark.parametrize(
    "words",
    [
        "You uploaded an unsupported image.",
        "The model does not support image format gif",
        "This type of image is not supported",
        "image exceeds 5 MB maximum",
    ],
)
def test_a_refusal_of_one_image_is_not_taken_for_blindness(words):
    assert Quirk.NO_IMAGES not in revealed_by(words) and Quirk.BAD_IMAGE in revealed_by(words)


def test_a_bad_image_ends_no_conversation_and_hides_no_later_image(receipt):
    rule = lambda request: refusal("Invalid image") if CHART in images_in(request) else None  # noqa: E731
    with serve(then="Done", rule=rule) as endpoint:
        agent = Agent(endpoint.model())
        with pytest.warns(match="refused an image"):
            session = agent.run(["Go", Media(CHART)]).session
            agent.run(["And this?", receipt], session=session)
        agent.run(receipt)
    assert list(map(images_in, endpoint.requests)) == [[], [RECEIPT], [RECEIPT]]


@pytest.mark.filterwarnings("ignore:An image was not sent")
@pytest.mark.parametrize("sees", [True, False])
@pytest.mark.parametrize("server", ["llama-server", "ollama", "older ollama"])
def test_a_local_server_is_asked_once_whether_it_sees(server, sees, receipt):
    stated = {"capabilities": ["completion", *["vision"] * sees]}
    pages = {
        "llama-server": {"/props": {"modalities": {"vision": sees}}},
        "ollama": {"/api/tags": {"models": [{"name": "test:latest", **stated}]}},
        "older ollama": {"/api/tags": {"models": [{"name": "test:latest"}]}},
    }[server]
    show = lambda request: None if "messages" in request else Raw(stated)  # noqa: E731
    with serve(then="Done", pages=pages, rule=show) as endpoint:
        agent = Agent(endpoint.model())
        agent.run("Hello")
        assert not endpoint.gets
        agent.run(receipt), agent.run(receipt)
    assert images_in(endpoint.requests) == [RECEIPT] * 2 * sees
    assert endpoint.gets.count("/props") == 1


def test_some_models_are_known_not_to_see(receipt):
    session = Agent(ScriptedModel("Done")).run(receipt).session
    for name, count in [("deepseek:deepseek-v4-pro", 0), ("deepseek:deepseek-flash", 1)]:
        assert len(images_in(Agent(Model(name, api_key="k")).next_request(session))) == count


@pytest.mark.parametrize("in_prompt", [True, False])
def test_an_image_is_private_and_is_stored_in_format_2(in_prompt, receipt):
    @tool(effect="read", sends=True, public=True)
    def search(query: str): ...

    script = [call("chart")] * (not in_prompt) + [call("search", query="receipt")]
    agent, prompt = Agent(ScriptedModel(*script), [chart, search]), ["Go", *[receipt] * in_prompt]
    result = agent.run(prompt, session=Session("chats.db"))
    assert [pending.reason for pending in result.pending] == ["sending"]
    os.remove("receipt.png")
    assert images_in(agent.next_request(Session("chats.db"))) == [RECEIPT if in_prompt else CHART]
    Agent(ScriptedModel(*script[:-1], "Done"), [chart]).run(prompt, session=Session("plain.db"))
    with closing(sqlite3.connect("plain.db")) as file:
        assert file.execute("PRAGMA user_version").fetchone() == (2,)


def test_images_survive_an_export_and_add_no_words_of_the_users(receipt):
    session = Agent(ScriptedModel(call("chart"), "Done"), [chart]).run(["Go", receipt]).session
    exported = json.loads(json.dumps(session.to_messages()))
    imported = Session.from_messages(exported)
    assert images_in(exported) == [RECEIPT, CHART] and imported.to_messages() == exported
    assert imported.state.provenance.words == ["Go"]
    exported[2]["content"] = exported.pop(3)["content"][1:]  # as other clients send it
    assert images_in(Session.from_messages(exported).to_messages()) == [RECEIPT, CHART]


@pytest.mark.filterwarnings("ignore:An image was not sent")
@pytest.mark.parametrize(("vision", "tokens"), [(True, 768), (False, 0)])
def test_an_image_is_not_counted_as_text(vision, tokens):
    model = ScriptedModel("Done", context=2000, vision=vision)
    sizes, estimate = [], model.estimate
    model.estimate = lambda request: sizes.append(estimate(request)) or sizes[-1]
    Agent(model).run(["Go", Media(png(3, side=300))])
    assert len(model.requests) == 1 and tokens < sizes[0] < tokens + 200


def test_compaction_keeps_the_prompts_image_and_the_latest(receipt):
    def screenshot(number: int):
        return Media(png(10 + number))

    model = ScriptedModel(*(call("screenshot", number=n) for n in range(8)), "Done", context=6000)
    session = Agent(model, [screenshot]).run(["Go", receipt]).session
    first, *others = images_in(model.requests[-1])
    assert (first, others[-1]) == (RECEIPT, png(17)) and len(others) < 5
    assert "image was removed" in str(model.requests[-1])
    assert len(images_in(session.to_messages())) == 9


def test_read_file_gives_an_image_whatever_its_name():
    Path("scan.dat").write_bytes(RECEIPT)
    Path("huge.png").write_bytes(RECEIPT)
    os.truncate("huge.png", MAX_IMAGE + 1)
    calls = [call("read_file", path=name) for name in ("scan.dat", "huge.png")]
    result = Agent(model := ScriptedModel(calls, "Done"), Files()).run("Go")
    assert images_in(model.requests[1]) == [RECEIPT]
    assert any("huge.png is over 10 MB" in one.text for one in result.calls)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("gone.png", "No such file"),
        (".", "not an ordinary file"),
        ("pipe", "not an ordinary file"),
        ("photo.heic", "Convert it"),
        ("program", "program cannot be attached.*binary"),
        (b"", "not a PNG"),
        ("https://example.com/a.png", "Fetch a URL first"),
        (None, "path or an image's bytes"),
    ],
)
def test_a_file_that_cannot_be_attached_is_refused_before_any_request(source, cause):
    os.mkfifo("pipe")
    for name in ("photo.heic", "program"):
        Path(name).write_bytes(bytes(range(256)))
    with pytest.raises(UsageError, match=cause):
        Agent(ScriptedModel()).run(["Go", Media(source)])


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"GIF89a", b"RIFF\n\0\0\0WEBP"]), st.binary())
def test_any_bytes_are_kept_whole_or_refused(signature, rest):
    image = None
    with suppress(UsageError):
        image = Media(signature + rest).image
    assert image.data == signature + rest if image else not signature


def test_another_file_is_private_text_in_a_prompt_and_in_a_result():
    def notes():
        yield Media("notes.txt")

    Path("notes.txt").write_text("今天的会议改到下午三点，请大家准时参加。\r\n", "utf-16")
    result = Agent(model := ScriptedModel(call("notes"), "Done"), [notes]).run(
        ["When?", Media("notes.txt")]
    )
    assert "下午三点" in model.requests[0]["messages"][-1]["content"]
    assert "下午三点" in result.calls[0].text
    provenance = result.session.state.provenance
    assert (provenance.exposure, "".join(provenance.words).strip()) == ("private", "When?")


def command(*arguments, endpoint=None):
    where = ["--model", "m", "--base-url", endpoint.url, "--builtin", "files"] if endpoint else []
    return CliRunner().invoke(toolhand, [*arguments, *where], catch_exceptions=False).output


def test_ask_attaches_files_and_show_prints_only_labels(receipt, monkeypatch):
    monkeypatch.setattr(ask, "read_piped", lambda _: "")
    Path("logs").mkdir()
    Path("logs/long.txt").write_text("a line of the log\n" * 2000)
    files = ["-f", "receipt.png", "-f", "logs/long.txt"]
    with serve(call("read_file", path="receipt.png"), "Done") as endpoint:
        printed = command("ask", "Go", *files, "--session", "s", "--json", "-v", endpoint=endpoint)
    text = endpoint.requests[0]["messages"][-1]["content"][-1]["text"]
    assert 'path="logs/long.txt"' in text and "Cut at" in text and text.endswith("\n\nGo")
    assert images_in(endpoint.requests[1]) == [RECEIPT, RECEIPT]
    shown = command("show", "s") + command("show", "s", "--html", "s.html")
    assert shown.count("[receipt.png, image/png, ") == 2
    assert "iVBOR" not in printed + shown + Path("s.html").read_text()


def test_a_chat_attaches_files_to_its_first_prompt_alone(receipt, monkeypatch):
    monkeypatch.setattr(chat, "_piped", lambda _: ["/model", "One", "Two", "/messages"])
    with serve(then="Done") as endpoint:
        printed = command("chat", "-f", "receipt.png", endpoint=endpoint)
    assert list(map(images_in, endpoint.requests)) == [[RECEIPT], [RECEIPT]]
    assert "base64,…" in printed and "iVBOR" not in printed
