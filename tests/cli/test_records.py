"""sessions, show and doctor."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from command import ask, at, toolhand
from endpoint import Raw, completion, refusal, serve

from toolhand import Agent, Session, SessionError
from toolhand.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("in_empty_folder")
MARKUP = '<script>document.title="ran"</script><img src=x onerror="document.title=1">'


@pytest.fixture
def recorded():
    Path("a.txt").write_text(MARKUP)
    calls = [
        call("read_file", path="a.txt"),
        call(MARKUP),
        call("write_file", path="b", content=MARKUP),
    ]
    answer = f"**好的** {MARKUP} ![x](x.png) [y](javascript:1) \x1b[2J"
    with serve({"reasoning_content": f"想 {MARKUP}", "tool_calls": calls}, answer) as endpoint:
        toolhand("ask", f"问 {MARKUP}", *at(endpoint), "--session", "<b>", "--allow", "write_file")


def test_sessions_are_listed_continued_and_deleted():
    with serve("One", call("write_file", path="a", content=""), "Three") as endpoint:
        assert ask(endpoint, "-c").returncode == 2
        ask(endpoint, "--session", "first")
        ask(endpoint, "--session", "second")
        assert re.fullmatch(
            r"second .* paused +Go\nfirst .* done +Go\n", toolhand("sessions").stdout
        )
        assert toolhand("sessions", "--delete", "first", "--delete", "typo").returncode == 2
        toolhand("sessions", "--delete", "second")
        toolhand("-c", *at(endpoint), piped=b"More")
    assert [m["content"] for m in endpoint.requests[-1]["messages"][1:]] == ["Go", "One", "More"]
    assert toolhand("show", "second").returncode == 2


@pytest.mark.parametrize(
    "damage", ["'{'", "CAST(x'ff' AS TEXT)", """'{"type":"started","id":"x"}'"""]
)
def test_a_damaged_session_harms_no_other_and_can_be_deleted(damage):
    path = Path(os.environ["TOOLHAND_HOME"], "sessions.db")
    for name in ("bad", "good"):
        Agent(ScriptedModel("Hi")).run("Go", session=Session(path, name))
    with closing(sqlite3.connect(path)) as file, file:
        file.execute(f"INSERT INTO facts VALUES ('bad', 2, 1e9, {damage})")
    assert re.fullmatch(r"good .* done +Go\nbad .* damaged *\n", toolhand("sessions").stdout)
    with pytest.raises(SessionError, match="'bad' is damaged: its fact 2"):
        Session(path, "bad")
    with serve("More") as endpoint:
        assert ask(endpoint, "-c").stdout == "More\n"
    assert toolhand("sessions", "--delete", "bad").returncode == 0
    assert Session(path, "bad").facts == []


def test_the_timeline(recorded):
    shown = toolhand("show", "<b>").stdout
    order = [
        "> 问",
        "50 tokens in",
        "reasoning: 想",
        "✗",
        "✓ read_file",
        "waits",
        "approved",
        "answer: **好的**",
    ]
    assert re.search(".*".join(map(re.escape, order)), shown, re.S) and "\x1b" not in shown


def test_the_page_escapes_everything(recorded):
    toolhand("show", "<b>", "--html", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert not re.search(r"<script|<img|<link|javascript:1\"|url\(|<h1><b>", page)
    assert "<strong>好的</strong>" in page and page.count("class=bar") == 4


@pytest.mark.live
def test_the_page_opens_in_chromium(recorded, tmp_path):
    toolhand("show", "<b>", "--html", "page.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom" + " --no-sandbox" * (
        os.geteuid() == 0
    )
    command = [shutil.which("chromium"), *flags.split(), f"--user-data-dir={tmp_path}/profile"]
    dom = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()], capture_output=True, encoding="utf-8"
    ).stdout
    assert "<title>&lt;b&gt; · toolhand</title>" in dom and "<script" not in dom
    assert dom.count("<article") == 7 and "问 &lt;script&gt;" in dom


def rows(done):
    return dict(re.findall(r"(?m)^(\w+(?: \w+)?) +(ok|note|FAIL) ", done.stdout))


def test_doctor_on_a_healthy_endpoint():
    def answer(request):
        codes = " and ".join(m["content"] for m in request["messages"] if m["role"] == "tool")
        usage = {"prompt_tokens": 900, "prompt_cache_hit_tokens": 800}
        return Raw(
            [piece for p in completion(request, codes, usage=usage).body for piece in (p, 0.02)]
        )

    calls = {
        "reasoning_content": "Hm.",
        "tool_calls": [call("door_code", colour=c) for c in ("red", "blue")],
    }
    pages = {"/v1/models": {"data": [{"id": "m", "max_model_len": 32768}]}}
    with serve("OK", calls, answer, pages=pages) as endpoint:
        done = toolhand("doctor", *at(endpoint))
    assert (done.returncode, list(rows(done).values())) == (0, ["ok"] * 9)
    assert "32,768" in done.stdout and "native" in done.stdout


@pytest.mark.parametrize(
    ("reply", "check", "remedy"),
    [
        (refusal("Bad key sk-secret", 401), "key", "TOOLHAND_API_KEY"),
        (refusal("No such model", 404), "model names", "real-one"),
        (Raw("<html>"), "reachable", "base URL"),
        ("I have no tools.", "tools", "Choose a model"),
    ],
)
def test_doctor_names_the_remedy(reply, check, remedy):
    with serve(then=reply, pages={"/v1/models": {"data": [{"id": "real-one"}]}}) as endpoint:
        done = toolhand("doctor", *at(endpoint), TOOLHAND_API_KEY="sk-secret", COLUMNS="300")
    assert (done.returncode, rows(done)[check]) == (1, "FAIL")
    assert remedy in done.stdout and "sk-secret" not in done.stdout
