"""edit_file, and taking a write back."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhand import Agent, Session, ToolError
from toolhand.cli.commands.chat import Chat
from toolhand.cli.conversation import Conversation
from toolhand.cli.undo import undo
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files

FORMS = [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("\ufeff", "utf-32-le"), ("", "gb18030")]  # fmt: skip
TEXTS = st.lists(st.sampled_from(["a", "上", "ਊ", "😀", " ", "\n", "\r\n", "\r"])).map("".join)


def edit(folder, **arguments):
    return Agent(ScriptedModel(call("edit_file", **arguments), "Done"), [Files(folder)]).run("Go")


@settings(max_examples=25)
@given(TEXTS, TEXTS, st.sampled_from(FORMS))
def test_every_other_byte_is_kept(tmp_path_factory, before, after, form):
    (mark, codec), path = form, tmp_path_factory.getbasetemp() / "edited"
    path.write_bytes(f"{mark}{before}旧的{after}".encode(codec))
    Files(path.parent).edit_file(path.name, "旧的", "new", "" if mark else codec)
    assert path.read_bytes() == f"{mark}{before}new{after}".encode(codec)


@pytest.mark.parametrize(
    ("data", "old", "new", "expected"),
    [
        (b"a\r\nb\r\nc", "b", "b\nB", b"a\r\nb\r\nB\r\nc"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nC", b"a\r\nb\nC\r\n"),
        (b"a\r\nb\r\nc\r\n", "b\r\n", "", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        ("é\n".encode() * 200 + b"\xe9 x=1 \xff\n", "x=1", "x=2", "é\n".encode() * 200 + b"\xe9 x=2 \xff\n"),
        ("# 配置文件\r\n端口=80\r\n".encode("gbk"), "端口=80", "端口=81", "# 配置文件\r\n端口=81\r\n".encode("gbk")),
    ],
    ids=range(6),
)  # fmt: skip
def test_line_ends_and_unreadable_bytes_stay(tmp_path, data, old, new, expected):
    (tmp_path / "a").write_bytes(data)
    Files(tmp_path).edit_file("a", old, new)
    assert (tmp_path / "a").read_bytes() == expected


@pytest.mark.parametrize(
    ("path", "old", "told"),
    [
        ("a", "    return  totl * 2", "from line 4, is:\n\treturn total * 2"),
        ("a", "price = 5", "price\\xa0= 5"),
        ("a", "total", "2 times, at lines 3, 4"),
        ("a", "zz", "2 times, at lines 1, 1"),
        ("a", "毫无关系", "Read the file"),
        ("a", "", "old is empty"),
        ("none", "x", "does not exist"),
        ("../a", "x", "outside"),
    ],
)
def test_a_miss_says_why_and_asks_nobody(tmp_path, path, old, told):
    (tmp_path / "a").write_text("zzz\nprice\xa0= 5\ndef f(total):\n\treturn total * 2\n", "utf-8")
    result = edit(tmp_path, path=path, old=old, new="y")
    assert result.status == "done" and told in result.calls[0].text


def test_an_edit_waits_with_a_diff(tmp_path):
    (tmp_path / "a").write_text("one\ntwo\n")
    (pending,) = edit(tmp_path, path="a", old="wo", new="en").pending
    assert "\n one\n-two\n+ten\n" in pending.preview and not pending.is_protected
    assert pending.scope == [str(tmp_path / "a")] and (tmp_path / "a").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("old", ["KEY=h", "KEY=x", "="])
def test_a_secret_cannot_be_read_or_guessed_by_editing_it(tmp_path, old):
    (tmp_path / ".env").write_text("KEY=hush\nB=quiet\n")
    (pending,) = edit(tmp_path, path=".env", old=old, new="y").pending
    assert pending.is_protected and f"\n-{old}\n+y\n" in pending.preview
    assert "ush" not in pending.preview and "quiet" not in pending.preview
    with pytest.raises(ToolError, match=r"not in the file\. Read the file"):
        Files(tmp_path).edit_file(".env", "KEY=hash", "y")


def test_undo_goes_back_write_by_write(tmp_path):
    files, path = Files(tmp_path), tmp_path / "a"
    path.write_bytes(b"one\r\n")
    files.edit_file("a", "one", "two")
    files.write_file("new/deep/b", "")
    with files.history.recording(path):
        path.write_bytes(bytes(range(256)))
    files.write_file("new/deep/b", "")  # changes nothing, so it is no write
    assert "Restored a" in files.history.undo() and path.read_bytes() == b"two\r\n"
    assert "Removed new/deep/b" in files.history.undo() and os.listdir(tmp_path) == ["a"]
    assert "Restored a" in files.history.undo() and path.read_bytes() == b"one\r\n"
    with pytest.raises(ToolError, match="no write"):
        files.history.undo()


def test_undo_leaves_a_file_that_has_changed(tmp_path):
    files = Files(tmp_path)
    files.write_file("a", "model")
    (tmp_path / "a").write_text("mine!")
    with pytest.raises(ToolError, match="a has changed"):
        files.history.undo()
    assert (tmp_path / "a").read_text() == "mine!"


def test_the_model_learns_of_an_undo_even_while_a_call_waits(tmp_path):
    files, session = Files(tmp_path), Session()
    model = ScriptedModel([call("write_file", path=name, content="x") for name in "ab"], "Seen")
    agent = Agent(model, [files], approve=lambda asked: asked.arguments["path"] == "a" or None)
    assert agent.run("Go", session=session).status == "paused"
    undo(files, session)
    agent.run("And now?", session=session)
    *_, closed, notice, prompt = model.requests[-1]["messages"]
    assert "Not run" in closed["content"] and "Removed a" in notice["content"]
    assert prompt["content"] == "And now?" and not os.listdir(tmp_path)


@pytest.mark.usefixtures("in_empty_folder")
def test_undo_in_a_chat(tmp_path, monkeypatch, capsys):
    (tmp_path / "a").write_text("one")
    model = ScriptedModel(call("edit_file", path="a", old="one", new="two"), "Edited")
    monkeypatch.setattr("toolhand.cli.settings.builder.AgentBuilder.connect", lambda _: model)
    monkeypatch.setattr("toolhand.cli.commands.chat._piped", lambda _: ["Go", "/undo"])
    Chat(Conversation({"allow": ("edit_file",)}, Session())).run()
    assert "Restored a" in capsys.readouterr().out and (tmp_path / "a").read_text() == "one"
