import json
import os
import shlex
from pathlib import Path

import pytest
from command import ask, toolhand
from endpoint import DROP, Raw, event, refusal, serve

from toolhand.testing import call

WRITE = call("write_file", path="out.txt", content="你好")
pytestmark = pytest.mark.usefixtures("in_empty_folder")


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
        "search_files",
        "query_tables",
        "edit_file",
        "write_file",
        "fetch_page",
        "get_weather",
        "get_addr",
        "search_web",
        "run_script",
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
    assert [t["function"]["description"] for t in endpoint.requests[0]["tools"][10:-1]] == [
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
        "Error: There is no key for deepseek. Set DEEPSEEK_API_KEY. Or run `toolhand setup`.\n",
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


@pytest.mark.parametrize("codec", ["utf-8", "utf-16", "gbk"])
def test_piped_input_comes_before_the_prompt(codec):
    with serve("Done") as endpoint:
        ask(endpoint, piped="姓名,金额\r\n张三,100\r\n".encode(codec))
    assert endpoint.requests[0]["messages"][-1]["content"] == "姓名,金额\n张三,100\n\nGo"


def test_json_gives_the_whole_result():
    with serve([call("list_files"), WRITE], "好\x9b", refusal("No", 401)) as endpoint:
        paused = ask(endpoint, "--json")
        result = json.loads(paused.stdout)
        assert (paused.returncode, result["status"], result["usage"]["input_tokens"]) == (
            3,
            "paused",
            50,
        )
        assert (result["calls"][0]["name"], result["pending"][0]["arguments"]["content"]) == (
            "list_files",
            "你好",
        )
        decision = ["--deny", result["pending"][0]["id"], "--reason", "not now"]
        done = toolhand(
            "resume", result["session"], "--json", *decision, "-m", "m", "--base-url", endpoint.url
        )
        assert json.loads(done.stdout)["text"] == "好\x9b" and "\x9b" not in done.stdout
        assert "not now" in endpoint.requests[1]["messages"][-1]["content"]
        assert json.loads(ask(endpoint, "--json").stdout)["status"] == "failed"


def test_verbose_shows_requests_and_mending():
    sloppy = {"function": {"name": "list_files", "arguments": "{'offset': '0',}"}}
    with serve({"tool_calls": [sloppy], "reasoning_content": "Look."}, "Done") as endpoint:
        shown = ask(endpoint, "--verbose").stderr
    assert (
        shown.count("request r1 · m") == 2
        and "50 tokens in" in shown
        and "reasoning: Look." in shown
    )
    assert "{'offset': '0',}\n    mended to: {\"offset\":0}" in shown


def test_flags_beat_the_environment_which_beats_the_file():
    config = Path(os.environ["TOOLHAND_HOME"], "config.toml")
    config.with_name("mine.py").write_text("def from_home(): pass")
    for name in ("config.toml", "toolhand.toml", "mine.py"):
        Path(name).write_text("not to be read")
    with serve(then="Hi") as endpoint:
        lines = f'# 默认设置\nmodel = "file"\nbase_url = "{endpoint.url}"\ntools = ["mine.py"]\n[request]\nseed = 7\n'
        config.write_text(lines, "utf-8-sig", newline="\r\n")
        toolhand("ask", "Go")
        toolhand("ask", "Go", MODEL="env")
        toolhand("ask", "Go", "--model", "flag", MODEL="env")
    assert [(r["model"], r["seed"]) for r in endpoint.requests] == [
        ("file", 7),
        ("env", 7),
        ("flag", 7),
    ]
    assert endpoint.requests[0]["tools"][-2]["function"]["name"] == "from_home"
    config.write_text('modle = "x"')
    assert "unknown field `modle`" in toolhand("ask", "Go").stderr


def test_help_imports_nothing_slow():
    imported = toolhand("--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "click" in imported and not any(
        name in imported for name in ("aiohttp", "asyncio", "rich")
    )
