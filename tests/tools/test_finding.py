"""search_files, reading by line, and sizes in listings."""

import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhand import Agent, ToolError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files
from toolhand.tools.files import lines, search


def holding(folder, files, **options):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Files(folder, **options)


def found(files, *arguments):
    return [line for line in files.search_files(*arguments).split("\n") if line[0] != "["]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("error", ["a.log:2: ERROR f(x)", "a.log:4: an error"]),
        ("ERROR", ["a.log:2: ERROR f(x)"]),
        (r"^\S+ error$", ["a.log:4: an error"]),
        ("f(x)", ["a.log:2: ERROR f(x)"]),
        ("f(", ["a.log:2: ERROR f(x)"]),
        ("^$", ["a.log:3: "]),
        (r"ok\s+ERROR", ["No match."]),
        ("*.csv", ["data/Sales.CSV (4 bytes)"]),
        ("**/*.log", ["a.log (24 bytes)"]),
        ("data/s", ["data/Sales.CSV (4 bytes)"]),
        ("data", ["data/"]),
    ],
)
def test_patterns(tmp_path, pattern, expected):
    files = holding(tmp_path, {"a.log": "ok\nERROR f(x)\n\nan error\n", "data/Sales.CSV": "1,2\n"})
    assert found(files, pattern) == expected


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize(("end", "before"), [("\n", 0), ("\r", 3), ("\r\n", 30_000)])
def test_any_encoding_and_line_end(tmp_path, codec, end, before):
    text = f"plain{end}" * before + f"错误：数据库连接失败{end}正在重试"
    files = holding(tmp_path, {"a": text.encode(codec)})
    assert found(files, "^错误.*失败$") == [f"a:{before + 1}: 错误：数据库连接失败"]
    assert ("Read by a guess" in files.search_files("重试")) == (codec == "gbk")
    assert files.read_file("a", line=before + 2).startswith("正在重试")


def test_gitignore_is_honoured_unless_a_path_is_named(tmp_path):
    names = ["a.log", "keep.log", "build/b", "src/c.log", "src/d.tmp", "src/e.log", "src/build"]
    rules = {".gitignore": "\ufeff*.log\r\n!keep.log\r\n/build/\r\n!\r\n[z-a]\r\n", "src/.gitignore": "*.tmp\n!e.log"}  # fmt: skip
    files = holding(tmp_path, dict.fromkeys(names, "hit") | rules)
    assert found(files, "hit") == ["keep.log:1: hit", "src/build:1: hit", "src/e.log:1: hit"]
    assert "4 in .gitignore" in files.search_files("hit")
    assert found(files, "hit", "src") == ["src/build:1: hit", "src/e.log:1: hit"]
    assert found(files, "hit", "build") + found(files, "hit", "a.log") == ["build/b:1: hit", "a.log:1: hit"]  # fmt: skip


@pytest.mark.parametrize(
    ("rules", "kept"),
    [("b/\n!a", ["a/c"]), ("a/** \n!c", ["a/c"]), ("*\n!*/\n!d", ["a/b/d"]), ("a/*\n!a/", [])],
)
def test_a_rule_is_about_its_match_and_not_what_is_below(tmp_path, rules, kept):
    files = holding(tmp_path, {".gitignore": rules, "a/b/d": "hit", "a/c": "hit"})
    assert found(files, "hit") == ([f"{name}:1: hit" for name in kept] or ["No match."])


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_no_secret_link_or_pipe_is_read_unasked(tmp_path):
    secrets = [".env", ".git/config", "id_rsa", "密码.txt", "secrets/a", "listed"]
    root = tmp_path / "root"
    files = holding(root, dict.fromkeys([*secrets, "../outside"], "hush"), secrets=[root / "listed"])  # fmt: skip
    for name, target in {"out": "../outside", "up": "..", "innocent": ".env"}.items():
        (root / name).symlink_to(target)
    (root / "twin").hardlink_to(root / "listed")
    os.mkfifo(root / ".gitignore")
    os.mkfifo(root / "pipe")
    assert found(files, "hush") == ["No match."]
    for path in [*secrets, ".git", "innocent", "out", "up"]:
        model = ScriptedModel(call("search_files", pattern="hush", path=path), "Done")
        result = Agent(model, [files]).run("Go")
        if path in ("out", "up"):
            assert "outside the allowed folder" in result.calls[0].text
        else:
            assert result.pending[0].is_protected
    assert found(files, "hush", ".env") == [".env:1: hush"]


def test_output_is_bounded_and_says_so(tmp_path):
    long = "x" * 131_070 + "hit" + "y" * 200_000 + "hit\nhit"
    files = holding(tmp_path, {"a": "hit\n" * 5000, "b": long, "c": bytes(range(256)) + b"hit"})
    text = files.search_files("hit")
    assert "a has more" in text and "1 not text" in text and len(text) < 1000
    assert re.findall(r"b:(\d): (?:…x+)?hit", text) == ["1", "2"]
    text = files.search_files("hit", "a")
    assert "More lines match" in text and len(text) < search.MAX_CHARACTERS + 100


def test_time_is_bounded_and_says_so(tmp_path, monkeypatch):
    files = holding(tmp_path, {"a" * 99: "a" * 50_000 + "!", ".gitignore": "*a" * 30 + "*b"})
    assert found(files, "(a+)+b") == found(files, "*a" * 30 + "*b") == ["No match."]
    for pattern in "", ".{999}" * 9:
        with pytest.raises(ToolError, match="pattern"):
            files.search_files(pattern)
    monkeypatch.setattr(search, "MAX_SECONDS", -1)
    assert "before all was searched" in files.search_files("b")


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["a", "上", "ਊ", "一", "\n", "\r\n", "\r"]), min_size=1).map("".join),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-be"]),
    st.integers(-6, 6),
    st.integers(0, 3),
)
def test_reading_by_line_agrees_with_splitting(tmp_path_factory, text, codec, line, count):
    files = holding(tmp_path_factory.getbasetemp(), {"lines": f"\ufeff{text}".encode(codec)})
    every = re.sub("\r\n?", "\n", text).splitlines(keepends=True)
    wanted = every[line - 1 if line > 0 else line :]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "_BLOCK", 8)
        if not wanted:
            with pytest.raises(ToolError, match=f"ends at line {len(every)}"):
                files.read_file("lines", line=line)
            return
        page, *more = re.split(r"\n\[Cut .* (\w+)=(\d+)\.\]", files.read_file("lines", line=line, count=count))  # fmt: skip
        rest = files.read_file("lines", **{more[0]: int(more[1])}) if more else ""
    assert page == "".join(wanted[: count or None]) and page + rest == "".join(wanted)


def test_a_listing_gives_sizes(tmp_path):
    files = holding(tmp_path, {"a": "", "b/c": "", "d": "x" * 1234})
    assert files.list_files() == "a (0 bytes)\nb/\nd (1.2 kB)"
