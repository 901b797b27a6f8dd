import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from endpoint import DROP, Raw, event, refusal, serve

from toolhand.testing import call

COMMAND = [sys.executable, "-m", "toolhand"]
WRITE = call("write_file", path="out.txt", content="你好")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONUTF8", "1")


def toolhand(*arguments, **variables):
    return subprocess.run(
        [*COMMAND, *arguments], env=os.environ | variables, stdin=subprocess.DEVNULL,
        capture_output=True, encoding="utf-8",
    )  # fmt: skip


def ask(endpoint, *arguments):
    return toolhand("ask", "Go", "--model", "m", "--base-url", endpoint.url, *arguments)


def test_the_answer_alone_goes_to_stdout():
    Path("a.txt").write_text("\x1b]0;title\x07 4821 and some more ordinary text " + "x" * 999)
    replies = [
        {"content": "Let me look.", "tool_calls": [call("read_file", path="a.txt")]},
        Raw([event({"content": "It is 48"}), DROP]),
        "It is\x1b[2J 4821.",
    ]
    with serve(*replies) as endpoint:
        done = ask(endpoint)
    assert (done.returncode, done.stdout) == (0, "It is\\x1b[2J 4821.\n")
    assert "read_file" in done.stderr and "4821" in done.stderr and "\x1b" not in done.stderr
    offered = [tool["function"]["name"] for tool in endpoint.requests[0]["tools"]]
    assert offered == [
        "read_file",
        "list_files",
        "write_file",
        "get_weather",
        "get_addr",
        "search_web",
    ]


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "gbk"])
def test_a_dotenv_and_a_tools_file_as_users_save_them(codec):
    source = "from os.path import join\ndef _hidden(): pass\ndef double(n: int):\n    '''把数字翻倍'''\n    return n * 2\n"
    Path("mine.py").write_text(source, codec, newline="\r\n")
    with serve(call("double", n=4), "8") as endpoint:
        settings = f"# 我的配置\nDEEPSEEK_API_KEY='from-file'\nDEEPSEEK_BASE_URL={endpoint.url}\n"
        Path(".env").write_text(settings, codec, newline="\r\n")
        assert toolhand("ask", "Go", "--tools", "mine.py").stdout == "8\n"
    assert endpoint.headers[0]["Authorization"] == "Bearer from-file"
    assert [t["function"]["description"] for t in endpoint.requests[0]["tools"][6:]] == [
        "把数字翻倍"
    ]


@pytest.mark.parametrize("line", ["", "DEEPSEEK_API_KEY=${DEEPSEEK_API_KEY}"])
def test_a_dotenv_cannot_redirect_the_shells_key(line):
    with serve("Hi") as endpoint:
        Path(".env").write_text(f"DEEPSEEK_BASE_URL={endpoint.url}\n{line}")
        done = toolhand("ask", "Go", DEEPSEEK_API_KEY="from-shell")
    assert "from-shell" not in str(endpoint.headers[0]) and "from .env" in done.stderr


@pytest.mark.parametrize(
    ("reply", "arguments", "status", "said"),
    [
        (refusal("Authentication Fails", 401), [], 1, "TOOLHAND_API_KEY"),
        (refusal("Insufficient Balance", 402), [], 1, "credit"),
        (refusal("model 'm' not found", 404), [], 1, "model's name"),
        ("", ["--db", "typo.db"], 2, "no database file"),
        ("", ["--allow", "typo"], 2, "write_file"),
        ("", ["--tools", "broken.py"], 2, "line 2"),
    ],
)
def test_an_error_is_one_line(reply, arguments, status, said):
    Path("broken.py").write_text("\n1 / 0\n")
    with serve(reply) as endpoint:
        done = ask(endpoint, *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert said in done.stderr


def test_a_missing_key_is_named():
    done = toolhand("ask", "Go", "--model", "deepseek:deepseek-flash")
    assert (done.returncode, done.stderr) == (
        2,
        "Error: There is no key for deepseek. Set DEEPSEEK_API_KEY.\n",
    )


def test_an_unapproved_write_pauses_and_says_how_to_go_on():
    with serve(WRITE, "Written") as endpoint:
        paused = ask(endpoint)
        assert (paused.returncode, paused.stdout, Path("out.txt").exists()) == (3, "", False)
        assert "+你好" in paused.stderr
        hint = shlex.split(paused.stderr.splitlines()[-1])[1:]
        assert toolhand(*hint).stdout == "Written\n"
        assert Path("out.txt").read_text("utf-8") == "你好"
        Path("out.txt").unlink()
        assert (toolhand(*hint).stdout, Path("out.txt").exists()) == ("Written\n", False)


def test_allow_approves_one_tool_inside_the_root():
    Path("root").mkdir()
    with serve([WRITE, call("write_file", path="../out.txt", content="x")], "Done") as endpoint:
        assert ask(endpoint, "--allow", "write_file", "--root", "root").returncode == 0
    assert [str(path.parent) for path in Path().rglob("out.txt")] == ["root"]


def test_a_session_remembers():
    with serve("One", "Two") as endpoint:
        for _ in range(2):
            ask(endpoint, "--session", "chat")
    assert [m["content"] for m in endpoint.requests[1]["messages"][1:]] == ["Go", "One", "Go"]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("typed", ["y", "n"])
def test_a_terminal_is_asked(typed):
    ours, theirs = os.openpty()
    with serve(WRITE, "All done") as endpoint:
        arguments = [*COMMAND, "ask", "Go", "--model", "m", "--base-url", endpoint.url]
        with subprocess.Popen(arguments, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            screen = b""
            while b"[y/N]" not in screen:
                screen += os.read(ours, 999)
            os.write(ours, f"{typed}\n".encode())
            while b"All done" not in screen:
                screen += os.read(ours, 999)
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, Path("out.txt").exists()) == (0, typed == "y")
