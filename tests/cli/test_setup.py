"""toolhand setup and toolhand models."""

import tomllib
from pathlib import Path

import pytest
from command import at, in_process
from endpoint import refusal, serve
from pseudo_terminal import terminal

from toolhand import Session, UsageError
from toolhand.cli.commands.chat import Chat
from toolhand.cli.conversation import Conversation
from toolhand.cli.settings import home, keys
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.testing import call

pytestmark = pytest.mark.usefixtures("in_empty_folder")

KEY = "sk-typed-4821"
LISTING = {"/v1/models": {"data": [{"id": "small:latest"}, {"id": "big"}, {"id": "\x1b[2J"}]}}


def key_for(*flags):
    return AgentBuilder(*flags).choice.endpoint().key


def test_setup_asks_tests_and_keeps_the_key_unseen(monkeypatch):
    with serve("OK", pages=LISTING) as endpoint:
        monkeypatch.setenv("DEEPSEEK_BASE_URL", endpoint.url)
        with terminal("setup", columns=200) as screen:
            screen.answer(r"Provider:\Z", "99\r")
            screen.answer(r"from the list.\nProvider:\Z", "1\r")
            screen.answer(r"API key.*:\Z", f"{KEY}\r")
            screen.answer(r"big, small:latest.\nModel.*:\Z", "big\r")
            screen.wait_for("Run `toolhand` to talk")
    assert KEY.encode() not in screen.raw and b"\x1b[2J" not in screen.raw
    assert endpoint.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert home.config_file().read_text() == 'model = "deepseek:big"\n'
    assert home.keys_file().stat().st_mode & 0o777 == 0o600
    assert key_for() == KEY


def test_a_key_goes_only_to_its_address(monkeypatch):
    keys.save("https://api.deepseek.com", api_key=KEY)
    assert key_for("deepseek:x") == key_for("deepseek-flash") == KEY
    assert key_for("deepseek:x", "http://127.0.0.1:1") == key_for("ollama:x") == ""
    with pytest.raises(UsageError, match="toolhand setup"):
        key_for("openai:x")
    Path(".env").write_text("DEEPSEEK_BASE_URL=http://127.0.0.1:1")
    assert key_for("deepseek:x") == ""
    Path(".env").unlink()
    monkeypatch.setenv("DEEPSEEK_API_KEY", "from-the-shell")
    assert key_for("deepseek:x") == "from-the-shell"


def test_the_file_tools_ask_about_the_keys_under_any_name():
    keys.save("https://api.deepseek.com", api_key=KEY)
    Path("notes.txt").hardlink_to(home.keys_file())
    with serve(call("read_file", path="notes.txt")) as endpoint:
        result = AgentBuilder("m", endpoint.url, allow=("read_file",)).agent().run("Read")
    assert [pending.is_protected for pending in result.pending] == [True]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])  # fmt: skip
def test_setup_loses_nothing_and_gives_the_new_endpoint_no_old_secret(encoding, newline):
    old = "http://127.0.0.1:1/v1"
    Path("dotfile").write_text(
        f'# 我的设置\nmodel = "old"\nbase_url = "{old}"\nmax_turns = 7  # enough\n\n[request]\n'
        'temperature = 0.3\napi_key = "old-key"\nheaders = { X-Team = "old-team" }\n',
        encoding,
        newline=newline,
    )
    home.config_file().symlink_to(Path("dotfile").resolve())
    with serve(then="OK") as endpoint:
        assert in_process("setup", *at(endpoint)).exit_code == 0
        AgentBuilder().agent().run("Hi")
    assert len(endpoint.headers) == 2 and "old-" not in "".join(map(str, endpoint.headers))
    text = Path("dotfile").read_text("utf-8")
    assert all(kept in text for kept in ("# 我的设置", "# enough", '"old"', old))
    settings = {"model": "m", "base_url": endpoint.url, "max_turns": 7}
    assert tomllib.loads(text) == settings | {"request": {"temperature": 0.3}}
    assert AgentBuilder("old", old).choice.model().secrets == ["old-key", "old-team"]


def test_a_refused_key_is_neither_kept_nor_shown():
    with serve(refusal(f"Bad key {KEY}", 401)) as endpoint:
        done = in_process("setup", *at(endpoint), piped=f"{KEY}\n")
    assert "Copy the key again. Nothing was saved." in str(done.exception)
    assert KEY not in f"{done.exception}{done.output}"
    assert not home.keys_file().exists() and not home.config_file().exists()


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_a_key_is_piped_in_as_an_editor_saved_it(encoding):
    with serve("OK") as endpoint:
        assert (
            in_process("setup", *at(endpoint), piped=f"{KEY}\r\n".encode(encoding)).exit_code == 0
        )
    assert key_for() == KEY


def test_setup_says_when_the_environment_wins(monkeypatch):
    monkeypatch.setenv("MODEL", "ollama:other")
    with serve("OK") as endpoint:
        assert "Check MODEL." in in_process("setup", *at(endpoint), piped=KEY).stderr


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "give --model"),
        (["-m", "m", "--base-url", "http://key@127.0.0.1:1"], "holds a secret"),
        (["-m", "m", "--base-url", "127.0.0.1"], "must look like"),
        (["-m", "local:a/b"], "needs no setup"),
    ],
)
def test_setup_refuses_with_a_remedy(flags, said):
    assert said in str(in_process("setup", *flags).exception)


def test_damaged_keys_are_named_and_not_quoted():
    home.keys_file().write_text(f"{KEY} = 1")
    with pytest.raises(UsageError, match="toolhand setup") as raised:
        key_for("ollama:x")
    assert KEY not in str(raised.value)


def test_models_lists_names_as_model_takes_them(monkeypatch):
    with serve(pages=LISTING) as endpoint:
        monkeypatch.setenv("OLLAMA_BASE_URL", endpoint.url)
        assert in_process("models", "ollama").stdout.split() == [r"ollama:\x1b[2J", "ollama:big", "ollama:small:latest"]  # fmt: skip
        assert "\nbig\n" in in_process("models", "--base-url", endpoint.url).stdout
        endpoint.pages = {"/v1/models": refusal("No", 401)}
        assert "OLLAMA_API_KEY" in str(in_process("models", "ollama").exception)
        endpoint.pages = {"/v1/models": "<html>"}
        assert "lists none" in str(in_process("models", "ollama").exception)
    assert "no provider nope" in str(in_process("models", "nope").exception)


def test_a_chat_checks_the_name_of_another_model():
    with serve(pages=LISTING) as endpoint:
        conversation = Conversation({"model": "big", "base_url": endpoint.url}, Session())
        command = Chat(conversation)._run_command
        with pytest.raises(UsageError, match=r"does not list nonsense.*small"):
            command("/model", "nonsense")
        assert command("/model", None) == conversation.options.choice.name == "big"
        assert command("/model", "small") == "Now using small"
        endpoint.pages = {}
        assert "No list of models confirms" in command("/model", "nonsense")
