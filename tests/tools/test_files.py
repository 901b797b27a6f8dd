import os
import re

import pytest

from toolhand import Agent, ToolError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs links, pipes and modes")
GUESSED = "\n[Read as gb18030 (a guess). If the text is garbled, call again with encoding.]"
FORMS = [
    ("", "utf-8"),
    ("\ufeff", "utf-8"),
    ("\ufeff", "utf-16-le"),
    ("\ufeff", "utf-16-be"),
    ("", "gbk"),
]


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


def attempt(root, name, **arguments):
    return Agent(ScriptedModel(call(name, **arguments), "Done"), [Files(root)]).run("Go")


@pytest.mark.parametrize(("mark", "codec"), FORMS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("text", ["你好\n", "# 配置文件\nport=80\n", "姓名,金额\n张三,100\n"])
def test_a_file_reads_the_same_and_keeps_its_form(root, mark, codec, newline, text):
    path = root / "a.txt"
    path.write_bytes((mark + text.replace("\n", newline)).encode(codec))
    path.chmod(0o640)
    assert Files(root).read_file("a.txt") == text + GUESSED * (codec == "gbk")
    Files(root).write_file("a.txt", "新的\n内容\n")
    assert path.read_bytes() == f"{mark}新的{newline}内容{newline}".encode(codec)
    assert (path.stat().st_mode & 0o777, os.listdir(root)) == (0o640, ["a.txt"])


@pytest.mark.parametrize(("mark", "codec"), FORMS)
@pytest.mark.parametrize("end", ["\r\n", ""])
def test_pages_add_up_to_the_file(root, mark, codec, end):
    text = f"plain{end}" * 20_000 + "".join(f"第{n}行，销售数据{end}" for n in range(9000))
    (root / "big").write_bytes((mark + text).encode(codec))
    pages, offset = [], 0
    while offset is not None:
        page, *more = re.split(
            r"\n\[Cut at .*offset=(\d+)\.\]", Files(root).read_file("big", offset)
        )
        pages.append(page.removesuffix(GUESSED))
        offset = int(more[0]) if more else None
    assert "".join(pages) == text.replace("\r", "") and max(map(len, pages)) < 20_000


@pytest.mark.parametrize(
    "path",
    [
        "../outside",
        "OUTSIDE",
        "link",
        "up/outside",
        "../root-2/x",
        "loop/../up/outside",
        "dangling",
        "a\0b",
    ],
)
def test_nothing_leaves_the_root(root, path):
    outside = root.parent / "outside"
    outside.write_text("private")
    for name, target in {"link": outside, "up": "..", "loop": "loop", "dangling": "../new"}.items():
        (root / name).symlink_to(target)
    path = path.replace("OUTSIDE", str(outside))
    for name, more in ("read_file", {}), ("list_files", {}), ("write_file", {"content": "x"}):
        assert isinstance(attempt(root, name, path=path, **more).calls[0].error, ToolError)
    assert (outside.read_text(), sorted(os.listdir(root.parent))) == (
        "private",
        ["outside", "root"],
    )


@pytest.mark.parametrize(
    "name",
    [".env", ".git/config", "id_rsa", "Server.PEM", "credentials.json", "prod.env", "innocent"],
)
def test_hidden_and_key_files_need_approval(root, name):
    (root / ".git").mkdir()
    (root / "innocent").symlink_to(".env")
    (root / name).write_text("KEY=hush")
    assert attempt(root, "read_file", path=name).status == "paused"
    assert "hush" not in attempt(root, "write_file", path=name, content="x").pending[0].preview


def test_what_is_not_text_is_refused(root):
    (root / "image").write_bytes(bytes(range(256)))
    (root / "colours.log").write_text("\x1b[31mred\x1b[0m\n")
    os.mkfifo(root / "pipe")
    for name, reason in {
        "image": "binary",
        "pipe": "pipe",
        ".": "folder",
        "none": "not exist",
    }.items():
        assert reason in attempt(root, "read_file", path=name).calls[0].text
    assert "red" in attempt(root, "read_file", path="colours.log").calls[0].text


def test_a_write_shows_a_diff_and_waits(root):
    (root / "a").write_text("one\ntwo\n")
    (pending,) = attempt(root, "write_file", path="a", content="one\n2\n").pending
    assert "\n one\n-two\n+2\n" in pending.preview and (root / "a").read_text() == "one\ntwo\n"


def test_a_failed_write_loses_nothing(root, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (root / "a").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space"):
        Files(root).write_file("a", "new")
    assert ((root / "a").read_text(), os.listdir(root)) == ("old", ["a"])


def test_long_listings_say_that_they_are_cut(root):
    for number in range(301):
        (root / f"{number:03}").mkdir()
    assert "offset=300" in Files(root).list_files()
    assert Files(root).list_files(offset=300) == "300/"


def test_a_file_that_changed_after_its_diff_is_asked_about_again(root):
    (root / "a").write_text("one")
    paused = attempt(root, "write_file", path="a", content="two")
    paused.session.approve(paused.pending[0].id)
    (root / "a").write_text("my edit")
    (again,) = Agent(ScriptedModel(), [Files(root)]).run(session=paused.session).pending
    assert "-my edit" in again.preview and (root / "a").read_text() == "my edit"
