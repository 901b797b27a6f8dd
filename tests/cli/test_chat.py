import json
import os
import re
from pathlib import Path

import pytest
from command import at, toolhand
from endpoint import HANG, Raw, event, refusal, serve
from hypothesis import given
from hypothesis import strategies as st
from pseudo_terminal import after, terminal

from toolhand import Session
from toolhand.cli.display.markdown import Blocks
from toolhand.testing import call

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(name, content="你好"):
    return call("write_file", path=name, content=content)


def question(name):
    return rf"(?s)/\s*{name}:[^>]*no >\Z"


def test_approval_denial_always_and_ctrl_c():
    hanging = Raw([event({"content": "Once upon"}), HANG])
    replies = [
        write("a"),
        "One",
        write("b"),
        "Two",
        hanging,
        write("c"),
        write("c", "Again"),
        "Three",
        refusal("No", 401),
    ]
    with serve(*replies) as endpoint:
        with terminal(*at(endpoint), columns=200) as chat:
            chat.answer(after("/help"), "写文件\r")
            chat.answer(question("a"), "y\r")
            chat.answer(after("One"), "Again\r")
            chat.answer(question("b"), "n 不要覆盖\r")
            chat.answer(after("Two"), "A story\r")
            chat.answer("Once upon", "\x03")
            assert endpoint.client_left.wait(10)
            chat.answer(after("stopped"), "\x1b[200~two\nlines\x1b[201~\r")
            chat.answer(question("c"), "a\r")
            chat.answer(after("Three"), "\x1b[A\r")
            chat.answer(after("Error: .*401"), "\x04")
        assert sorted(os.listdir()) == ["a", "c"] and Path("c").read_text() == "Again"
    sent = [m["content"] for m in endpoint.requests[-1]["messages"]]
    assert sent.count("two\nlines") == 2 and any("不要覆盖" in text for text in sent)
    assert chat.text.count("Once upon") == 1 and sent[sent.index("A story") + 1] == "Once upon"
    assert "This asks first because write_file makes a change." in chat.text
    assert "+你好" in chat.text and "100 tokens in (0 cached) · 20 out" in chat.text


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_markdown_is_drawn_and_control_sequences_are_not(variables):
    answer = (
        "# 标题\n\n**粗体** List<int> \x1b]0;x\x07 &#x202e; [red]\n\n"
        + "A "
        + "很长的一句话" * 9
        + "完"
    )
    with (
        serve(
            {"reasoning_content": "想一想", "tool_calls": [call("list_files")]}, answer
        ) as endpoint,
        terminal("ask", "Go", *at(endpoint), columns=40, **variables) as shown,
    ):
        shown.wait_for("tokens in")
    flat = "".join(shown.text.split())
    assert "想一想✓list_files()" in flat and r"标题粗体List<int>\x1b]0;x\x07\u202e[red]" in flat
    assert "A 很长" in shown.text  # Chinese fills its line
    assert flat.count("很长的一句话") == 9 and b"\x1b]" not in shown.raw
    assert bool(re.search(rb"\x1b\[(\d+;)*3\d[;m]", shown.raw)) != bool(variables)


def test_resume_asks_on_a_terminal():
    with serve(write("a"), "Written") as endpoint:
        assert toolhand("ask", "Go", "--session", "job", *at(endpoint)).returncode == 3
        with terminal("resume", "job", *at(endpoint), columns=200) as resumed:
            resumed.answer(question("a"), "yes but later\r")
            resumed.answer(r"later\nType y .* alone.*\n.*no >\Z", "y\r")
            resumed.wait_for("Written")
    assert Path("a").read_text("utf-8") == "你好"


def test_piped_lines_are_turns_and_commands():
    lines = (
        "你好\n\n/tools\n/usage\n/nope\n/model other\nAgain\n/messages\n/new\nFresh\nquit\nNever\n"
    )
    with serve("One", "Two", "Three") as endpoint:
        done = toolhand(*at(endpoint), piped=lines.encode())
    assert [(r["model"], len(r["messages"])) for r in endpoint.requests] == [
        ("m", 2),
        ("other", 4),
        ("other", 2),
    ]
    assert "\x1b" not in done.stdout + done.stderr
    for expected in (
        "write_file (asks first)",
        "1 requests · 50 tokens",
        "no command /nope",
        "Three",
    ):
        assert expected in done.stdout
    shown = json.loads(re.search(r"(?ms)^\{.*^\}", done.stdout)[0])
    assert shown["messages"][:-1] == endpoint.requests[1]["messages"]


@given(st.lists(st.sampled_from(["a", "\n", "\n\n", "```", "- b", "  c"])), st.integers(1, 9))
def test_blocks_lose_nothing_however_the_text_is_split(parts, size):
    text, pieces, whole = "".join(parts), Blocks(), Blocks()
    blocks = [b for at in range(0, len(text), size) for b in pieces.add(text[at : at + size])]
    assert blocks == whole.add(text)
    assert "\n".join([*blocks, pieces.finish()]) == text


def test_a_denial_stands_when_the_next_question_is_left():
    with (
        serve([write("a"), write("b")]) as endpoint,
        terminal("--session", "s", *at(endpoint), columns=200) as chat,
    ):
        chat.answer(after("/help"), "Write\r")
        chat.answer(question("a"), "n\r")
        chat.answer(question("b"), "\x03")
        chat.answer(after("stopped"), "exit\r")
    session = Session(Path(os.environ["TOOLHAND_HOME"], "sessions.db"), "s")
    assert [pending.arguments["path"] for pending in session.pending] == ["b"]


def test_always_covers_only_the_file_that_was_shown():
    for name in (".gitignore", ".editorconfig", "id_rsa"):
        Path(name).write_text("4821")
    reads = [call("read_file", path=name) for name in (".gitignore", "./.gitignore", ".editorconfig", "id_rsa")]  # fmt: skip
    with serve(*reads, "Done") as endpoint, terminal(*at(endpoint), columns=200) as chat:
        chat.answer(after("/help"), "Read\r")
        chat.answer(r"(?s)Always means read_file on \S+gitignore.*no >\Z", "a\r")
        chat.answer(r"(?s)editorconfig.*no >\Z", "n\r")
        chat.answer(r"(?s)asks every time.*id_rsa.*y: yes, n \[reason\]: no >\Z", "n\r")
        chat.answer(after("Done"), "exit\r")
    results = [m["content"] for m in endpoint.requests[-1]["messages"] if m["role"] == "tool"]
    assert ["4821" in text for text in results] == [True, True, False, False]
