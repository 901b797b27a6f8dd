"""A continued conversation keeps its options, and config.toml is read as it is meant."""

import os
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from command import ask, at, toolhand
from endpoint import serve

from toolhand import Session
from toolhand.testing import call

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def home(name):
    return Path(os.environ["TOOLHAND_HOME"], name)


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def move_away():
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")


def test_it_keeps_its_model_instructions_tools_database_and_root():
    Path("mine.py").write_text("def mine(): pass")
    Path("root").mkdir()
    Path("root/a.txt").write_text("4821")
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE t (a)")
    flags = [
        "--instructions",
        "Be brief.",
        "--tools",
        "mine.py",
        "--db",
        "shop.db",
        "--root",
        "root",
    ]
    replies = ["One", call("read_file", path="a.txt"), lambda r: r["messages"][-1]["content"]]
    with serve(*replies, then="More") as endpoint, serve() as other:
        ask(endpoint, *flags)
        move_away()
        home("config.toml").write_text('instructions = "Be long."')
        shell = {"DEEPSEEK_API_KEY": "k", "DEEPSEEK_BASE_URL": other.url, "MODEL": "deepseek:x"}
        assert toolhand("ask", "-c", "Read", **shell).stdout == "4821\n"
        toolhand(
            "ask",
            "-c",
            "Change",
            "-m",
            "n",
            "--instructions",
            "",
            "--tools",
            "",
            "--db",
            "",
            **shell,
        )
        toolhand("-c", piped=b"Stay\n/model o\nSwitch\n", **shell)
        toolhand("ask", "-c", "Stay", **shell)
    first, second, _, *changed = endpoint.requests
    assert (second["model"], second["messages"][0], second["tools"]) == (
        "m",
        first["messages"][0],
        first["tools"],
    )
    assert [request["model"] for request in changed] == ["n", "n", "o", "o"]
    for request in changed:
        assert offered(first) - offered(request) == {"mine", "query_database", "describe_database"}
        assert request["messages"][0]["content"].startswith("The working folder")


def test_it_keeps_no_approval():
    writes = [call("write_file", path=name, content="") for name in "ab"]
    with serve(writes[0], "Done", writes[1], "Done") as endpoint:
        assert ask(endpoint, "--allow", "write_file").returncode == 0
        paused = toolhand("ask", "-c", "Again")
        assert (paused.returncode, os.listdir()) == (3, ["a"])
        move_away()
        assert toolhand(*shlex.split(paused.stderr.splitlines()[-1])[1:]).stdout == "Done\n"
    assert Path("../b").exists()


def test_it_reads_the_dotenv_of_its_own_folder_and_sends_no_other_key_there():
    shell = {"DEEPSEEK_API_KEY": "from-shell", "TOOLHAND_API_KEY": "from-shell"}
    with serve(then="Hi") as endpoint:
        Path(".env").write_text(f"DEEPSEEK_BASE_URL={endpoint.url}\nDEEPSEEK_API_KEY=from-file")
        toolhand("ask", "Go")
        move_away()
        toolhand("ask", "-c", "Go", **shell)
        Path("../.env").unlink()
        for _ in range(2):
            toolhand("ask", "-c", "Go", **shell)
    assert [h["Authorization"] for h in endpoint.headers] == ["Bearer from-file"] * 2 + [None] * 2
    assert b"from-file" not in home("sessions.db").read_bytes()


def test_a_secret_in_a_url_is_asked_for_again():
    with serve(then="Hi") as endpoint:
        url = f"{endpoint.url}?api-key=s3cr3t"
        toolhand("ask", "Go", "-m", "m", "--base-url", url)
        refused = toolhand("ask", "-c", "Go")
        assert (refused.returncode, "Give --base-url again" in refused.stderr) == (2, True)
        assert toolhand("ask", "-c", "Go", "--base-url", url).stdout == "Hi\n"
        home("config.toml").write_text(f'base_url = "{url}"')
        assert toolhand("ask", "-c", "Go").stdout == "Hi\n"
    assert set(endpoint.paths) == {"/v1/chat/completions?api-key=s3cr3t"}


def test_a_root_that_is_gone_is_named():
    Path("root").mkdir()
    with serve("Hi") as endpoint:
        ask(endpoint, "--root", "root")
    Path("root").rmdir()
    assert re.search("--root .*root, which is gone", toolhand("ask", "-c", "Go").stderr)


def test_continue_passes_over_the_rows_of_a_batch():
    Path("rows.txt").write_text("Write")
    with serve("One", call("write_file", path="a", content=""), "Two", "Written") as endpoint:
        ask(endpoint)
        assert toolhand("batch", "rows.txt", "--root", ".", *at(endpoint)).returncode == 3
        assert ask(endpoint, "-c").stdout == "Two\n"
        assert [m["content"] for m in endpoint.requests[-1]["messages"][1:]] == ["Go", "One", "Go"]
        row = re.search(r"batch-\S+", toolhand("sessions").stdout)[0]
        (question,) = Session(home("sessions.db"), row).pending
        assert toolhand("resume", row, "--approve", question.id).stdout == "Written\n"


@pytest.mark.live
def test_an_approval_run_again_after_a_kill_does_not_pay_twice():
    source = """
import os
from toolhand import tool
@tool(effect="write")
def pay():
    with open("ledger", "a") as ledger:
        ledger.write("paid\\n")
    os._exit(9)
"""
    Path("pay.py").write_text(source)
    with serve(call("pay")) as endpoint:
        hint = shlex.split(ask(endpoint, "--tools", "pay.py").stderr.splitlines()[-1])[1:]
        assert [toolhand(*hint).returncode for _ in range(3)] == [9, 3, 3]
    assert Path("ledger").read_text() == "paid\n"


def test_sessions_of_format_1_go_on():
    shutil.copy(Path(__file__).with_name("sessions-version-1.db"), home("sessions.db"))
    assert re.fullmatch(r"unsure .* paused +Pay\ndone .* done +你好\n", toolhand("sessions").stdout)
    before = Session(home("sessions.db"), "done").to_messages()
    Path("pay.py").write_text(
        "import toolhand\n@toolhand.tool(effect='write')\ndef pay(): open('ledger', 'x').close()"
    )
    with serve("Again", "Paid") as endpoint:
        assert "no stored options" in ask(endpoint, "--session", "done").stderr
        assert endpoint.requests[0]["messages"][1:3] == before
        again = toolhand("resume", "unsure", "--approve", "c1", "--tools", "pay.py", *at(endpoint))
        assert (again.returncode, Path("ledger").exists()) == (3, False)
        assert toolhand(*shlex.split(again.stderr.splitlines()[-1])[1:]).stdout == "Paid\n"
    assert Path("ledger").exists()


def test_the_key_in_the_config_goes_only_where_it_was_meant_to():
    with serve(then="Hi") as own, serve(then="Hi") as other:
        secrets = '[request]\napi_key = "from-config"\nheaders = { X-Key = "from-config" }'
        home("config.toml").write_text(f'model = "m"\nbase_url = "{own.url}"\n{secrets}')
        toolhand("ask", "Go")
        toolhand("ask", "Go", TOOLHAND_API_KEY="from-shell")
        ask(other)
        home("config.toml").write_text(f'model = "deepseek:x"\n{secrets}')
        toolhand("ask", "Go", DEEPSEEK_BASE_URL=own.url)
        home("config.toml").write_text(secrets)
        ask(own)
        Path(".env").write_text(f"DEEPSEEK_BASE_URL={other.url}")
        toolhand("ask", "Go")
    assert [h["Authorization"][7:] for h in own.headers] == [
        "from-config",
        "from-shell",
        "from-config",
        "from-config",
    ]
    assert len(other.headers) == 2 and not any("from-config" in str(h) for h in other.headers)


def test_a_setting_that_would_be_ignored_is_refused():
    twice = toolhand("ask", "Go", "--db", "a.db", "--db", "b.db")
    assert (twice.returncode, "more than once" in twice.stderr) == (2, True)
    home("config.toml").write_text('[request]\nseed = 1\nbase_url = "http://127.0.0.1:1"')
    assert "Move it above" in toolhand("ask", "Go", "-m", "deepseek:x").stderr


def test_piped_input_in_an_unclear_encoding_can_be_named():
    data = "1,José".encode("cp1252")
    with serve(then="Hi") as endpoint:
        assert "--encoding" in ask(endpoint, piped=data).stderr
        assert ask(endpoint, "--encoding", "cp1252", piped=data).stderr == ""
    assert endpoint.requests[-1]["messages"][-1]["content"] == "1,José\n\nGo"


def test_a_tools_file_keeps_the_folder_that_it_began_in():
    Path("mine.py").write_text("import os\ndef where(): return os.getcwd()")
    began = os.getcwd()
    with serve("Hi", call("where"), lambda r: r["messages"][-1]["content"]) as endpoint:
        ask(endpoint, "--tools", "mine.py")
        move_away()
        assert toolhand("ask", "-c", "Where?").stdout == f"{began}\n"


def test_reading_the_config_asks_wherever_it_is():
    Path("config.toml").write_text("max_turns = 5")
    with serve(call("read_file", path="config.toml")) as endpoint:
        assert ask(endpoint, TOOLHAND_HOME=os.getcwd()).returncode == 3
