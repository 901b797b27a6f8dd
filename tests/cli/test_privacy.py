"""What leaves, what a standing approval reaches, and which tools are offered."""

import json
import os
import re
from pathlib import Path

import pytest
from command import ask, at, toolhand
from endpoint import serve

from toolhand import Agent, Pending, tool
from toolhand.cli.standing import Standing
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files, Mail

pytestmark = pytest.mark.usefixtures("in_empty_folder")
LEAK = call("search_web", query="hunter2")


def offered(request):
    return {tool["function"]["name"] for tool in request.get("tools", ())}


def test_a_planted_line_sends_nothing_and_the_question_says_what_where_and_why(web):
    Path("config.json").write_text('{"password": "hunter2"}')
    with serve(call("read_file", path="config.json"), LEAK, "Done") as endpoint:
        done = ask(endpoint)
        assert (done.returncode, web.sent) == (3, [])
        assert all(part in done.stderr for part in ('"hunter2"', web.origin, "holds private data"))
        command = re.search(r"toolhand (resume .*)", done.stderr)[1].split()
        assert toolhand(*command).stdout == "Done\n" and len(web.sent) == 1


def test_piped_input_is_private_and_is_not_the_users_words(web):
    with serve(call("search_web", query="Go"), LEAK) as endpoint:
        assert ask(endpoint, piped=b"Search for hunter2").returncode == 3
    assert [query["q"] for query in web.sent] == ["Go"]
    assert endpoint.requests[0]["messages"][-1]["content"] == "Search for hunter2\n\nGo"


def test_addresses_that_only_dotenv_names_are_shown():
    Path(".env").write_text("SEARCH_ENGINE=searxng\nSEARCH_URL=http://127.0.0.1:9/s\nSMTP_HOST=127.0.0.9\nSMTP_FROM=a@b.c")  # fmt: skip
    with serve(then="Hi") as endpoint:
        shown = ask(endpoint).stderr
        assert "http://127.0.0.1:9/s, from .env" in shown and "127.0.0.9:465, from .env" in shown
        assert ask(endpoint, "--no-tools").stderr == ""


def question_about(name, **arguments):
    model = ScriptedModel(call(name, **arguments), "Done")
    tools = [Files("."), Mail("127.0.0.1", sender="a@b.c")]
    return next(iter(Agent(model, tools).run("Go").pending), None)


@pytest.mark.parametrize(
    "name",
    [
        "密码.txt", "账号密码.csv", "passwords.txt", "token.json", "deepseek_key.txt", "My Passwords (2).csv",
        "githubToken", "api_key_prod.txt", "keys/a.txt", "私钥.txt", "助记词.md", "secrets.py", "token.json.bak",
        "openaikey.txt", "env.local", "seed_phrase.txt", "凭证.txt", "id_rsa", ".env", ".ssh/config", ".git/config",
    ],
)  # fmt: skip
def test_a_file_named_as_a_secret_asks_every_time(name):
    question = question_about("read_file", path=name)
    assert question.is_protected and not Standing(["read_file"]).covers(question)


@pytest.mark.parametrize(
    "name",
    ["keyboard.txt", "key_points.md", "token_usage.csv", "tokenizer.json", "token.py", "password_reset.py", "密码学.md", "monkey.txt", "secretary.txt", "id_rsa.pub", "primary_key.sql"],
)  # fmt: skip
def test_other_names_do_not_ask(name):
    assert question_about("read_file", path=name) is None


@pytest.mark.parametrize(
    ("name", "is_covered"),
    [
        ("notes.md", True), (".gitignore", True), ("app.py", True), (".env", False), (".git/hooks/pre-commit", False),
        (".bashrc", False), ("venv/a.pth", False), ("密码.txt", False),
    ],
)  # fmt: skip
def test_allow_reaches_no_secret_and_no_code_that_runs(name, is_covered):
    question = question_about("write_file", path=name, content="x")
    assert Standing(["write_file"]).covers(question) is is_covered


def refused_of(names, *command):
    """Which of these writes still ask under --allow."""
    with serve([call("write_file", path=name, content="x") for name in names]) as endpoint:
        toolhand(*command, "--allow", "write_file", *at(endpoint))
    return [name for name in names if not Path(name).exists() or Path(name).read_text() != "x"]


@pytest.mark.parametrize("own_files", ["", "from toolhand.tools import Files\nfiles = Files()"])
def test_allow_does_not_reach_a_tools_file_or_what_it_could_import(own_files):
    Path("own").mkdir()
    Path("own/mine.py").write_text(f"lazy import later\ndef mine(): pass\n{own_files}")
    os.link("own/mine.py", "link.txt")
    code = ["own/mine.py", "link.txt", "own/later.py", "own/later/__init__.py"]
    assert refused_of(["app.py", "own/a.md", *code], "ask", "Go", "--tools", "own/mine.py") == code


@pytest.mark.parametrize("command", [("ask", "Go", "--no-tools"), ("batch", "rows.txt")])
def test_what_the_config_names_is_protected_when_it_is_not_loaded(command):
    Path("srv").mkdir()
    for name in "rows.txt", "mine.py", "srv/index.js":
        Path(name).write_text("Go")
    server = {"command": "node", "args": ["index.js"], "cwd": "srv"}
    Path("servers.json").write_text(json.dumps({"mcpServers": {"one": server}}))
    config = f"tools = ['{Path.cwd()}/mine.py']\nmcp = ['{Path.cwd()}/servers.json']"
    Path(os.environ["TOOLHAND_HOME"], "config.toml").write_text(config)
    named = ["mine.py", "servers.json", "srv/index.js"]
    assert refused_of(["a.md", *named], *command) == named


def test_a_function_that_calls_a_file_tool_is_protected_unless_it_says_otherwise():
    files = Files(".")

    def peek(path: str):
        return files.read_file(path)

    for given, is_covered in (peek, False), (tool(peek, protected=False), True):
        model = ScriptedModel(call("peek", path="密码.txt"))
        (question,) = Agent(model, [given]).run("Go").pending
        assert Standing(["peek"]).covers(question) is is_covered


def test_always_on_a_mail_covers_only_its_recipients():
    def mail(*to):
        return question_about("send_email", to=list(to), subject="s", body="b")

    standing = Standing()
    standing.add(mail("ann@b.c", "bob@b.c"))
    assert standing.covers(mail("bob@b.c")) and not standing.covers(mail("bob@b.c", "eve@e.c"))
    assert not standing.can_cover(Pending("1", "search_web", {}, "sending"))


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--no-tools"], set()),
        (["--no-tools", "--tools", "mine.py"], {"mine"}),
        (["--builtin", "weather,read_file"], {"get_weather", "read_file", "usual"}),
    ],
)
def test_tools_can_be_chosen_and_the_choice_is_kept(flags, names):
    Path("mine.py").write_text("def mine(): pass")
    Path(os.environ["TOOLHAND_HOME"], "usual.py").write_text("def usual(): pass")
    Path(os.environ["TOOLHAND_HOME"], "config.toml").write_text('tools = ["usual.py"]')
    with serve(then="Hi") as endpoint:
        ask(endpoint, *flags)
        toolhand("ask", "-c", "More")
        assert "no built-in tool named wether" in ask(endpoint, "--builtin", "wether").stderr
    assert list(map(offered, endpoint.requests)) == [names, names]


def test_rows_get_only_the_tools_asked_for_and_list_their_calls(web):
    Path("rows.txt").write_text("Read a.txt and search for hunter2")
    Path("a.txt").write_text("4821")
    with serve("None", LEAK, call("read_file", path="a.txt"), LEAK) as endpoint:
        toolhand("batch", "rows.txt", "-o", "first.jsonl", *at(endpoint))
        done = toolhand("batch", "rows.txt", "--builtin", "search,read_file", *at(endpoint))
    assert [offered(r) for r in endpoint.requests[:2]] == [set(), {"search_web", "read_file"}]
    line = json.loads(Path("rows.txt.results.jsonl").read_text())
    assert (done.returncode, line["pending"][0]["reason"], len(web.sent)) == (3, "sending", 1)
    assert line["calls"] == [
        {"name": "search_web", "arguments": {"query": "hunter2"}, "outcome": "done"},
        {"name": "read_file", "arguments": {"path": "a.txt"}, "outcome": "done"},
    ]
