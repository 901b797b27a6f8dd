"""What a write shows is what it does, and what it leaves alone keeps its bytes."""

import difflib
import json
import os
import random
import re

import pytest

from toolhand import Pending, ToolError
from toolhand.cli.approval import describe
from toolhand.cli.display import terminal
from toolhand.tools import Files

ENDS = ["\n", "\r\n", "\r"]
INVISIBLE = "\u200b\u200d\u2060\ufeff\xad\xa0\u2028\u202e\u3164\ufe0f\U000e0041\U000e0100\x1b"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a"


def preview(path, content, **more):
    *_, write_file = Files(path.parent)
    return write_file.check(json.dumps({"path": path.name, "content": content, **more})).preview()


def write(path, content, **more):
    Files(path.parent).write_file(path.name, content, **more)
    return path.read_bytes()


def patched(old, diff):
    """Applies a preview to the old lines, as `patch` would."""
    new, used = [], 0
    for line in diff.split("\n")[2:]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            new, used = new + old[used:start], start
        if line[0] in " -":
            assert old[used] == line[1:]
            used += 1
        if line[0] in " +":
            new.append(line[1:])
    return new + old[used:]


def edited(chance, lines, new_line):
    lines = list(lines)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(lines) + 1)
        lines[at : at + chance.randrange(3)] = [new_line() for _ in range(chance.randrange(3))]
    return lines


@pytest.mark.parametrize("name", ["a", ".env"])
@pytest.mark.parametrize("count", [5000, 60_000])
def test_a_loss_is_shown_at_any_size(tmp_path, name, count):
    path = tmp_path / name
    path.write_text("".join(f"KEY{n}=hush\n" for n in range(count)))
    shown = preview(path, "one\ntwo\n# rest unchanged\n")
    assert f"Removes or changes {count} of its {count} lines" in shown
    assert "+# rest unchanged" in shown
    assert ("-KEY4999=hush" in shown) == ("hush" in shown) == (name == "a" and count == 5000)


@pytest.mark.parametrize("kinds", [1, 7, 10**9])
def test_a_small_edit_of_a_long_file_has_a_small_diff(path, kinds):
    old = [f"line {n % kinds}" for n in range(10_000)]
    new = [*old[:10], "first", *old[10:9000], *old[9001:], "last"]
    path.write_text("\n".join(old))
    shown = preview(path, "\n".join(new))
    assert shown.count("\n") < 30 and patched(old, shown) == new


@pytest.mark.parametrize(("size", "kinds"), [(1999, 100), (2001, 2), (3000, 10**9)])
def test_a_diff_is_exact_however_hard_it_is_to_find(path, monkeypatch, size, kinds):
    monkeypatch.setattr("toolhand.tools.files.alignment._SEARCH_STEPS", 50_000)
    chance = random.Random(size)
    old = [str(n % kinds) for n in range(size)]
    path.write_text("\n".join(old))
    interleaved = [line if n % 2 else "x" for n, line in enumerate(old)]
    for new in (chance.sample(old, size), interleaved, edited(chance, old, lambda: "1")):
        assert patched(old, preview(path, "\n".join(new))) == new


def test_an_ordinary_edit_is_a_plain_unified_diff(path):
    chance = random.Random(1)
    for _ in range(100):
        old = [chance.choice(["", "}", f"行 {n}"]) for n in range(chance.choice([1, 9, 300]))]
        new = edited(chance, old, lambda: chance.choice(["", "new"])) or [""]
        path.write_bytes("\n".join(old).encode())
        diff = "\n".join(difflib.unified_diff(old, new, str(path), str(path), lineterm=""))
        shown = preview(path, "\n".join(new))
        assert patched(old, shown) == new if diff else shown == f"No change to {path}."
        assert shown.count("\n-") <= diff.count("\n-") + 2


@pytest.mark.parametrize(
    ("mark", "codec", "stray"),
    [
        ("", "utf-8", b""),
        ("\ufeff", "utf-8", b"\xe9"),
        ("\ufeff", "utf-16-le", b"\x00\xdc"),
        ("\ufeff", "utf-16-be", b""),
        ("\ufeff", "utf-32-le", b""),
    ],
)
def test_unchanged_lines_keep_their_bytes(path, mark, codec, stray):
    chance = random.Random(codec)

    def line(text, end):
        # In UTF-16, 上 and 不 hold the bytes of LF and CR.
        return f"上不 {text}".encode(codec) + stray * chance.randrange(2), end.encode(codec)

    def text_of(lines):
        return "".join(text.decode(codec, "replace") + "\n" for text, _ in lines)

    for _ in range(25):
        old = [line(n, chance.choice(ENDS)) for n in range(chance.randint(1, 30))]
        last = chance.choice(["", "no line end"])
        before = mark.encode(codec) + b"".join(map(b"".join, old)) + last.encode(codec)
        path.write_bytes(before)
        assert preview(path, text_of(old) + last).startswith("No change")
        assert write(path, text_of(old) + last) == before
        new = edited(chance, old, lambda: ("new".encode(codec), None))
        any_end = b"(?:%b)" % b"|".join(re.escape(end.encode(codec)) for end in ENDS)
        expected = [re.escape(text) + (re.escape(end) if end else any_end) for text, end in new]
        pattern = b"".join([mark.encode(codec), *expected, last.encode(codec)])
        assert re.fullmatch(pattern, write(path, text_of(new) + last))


def test_a_write_reads_back_as_its_content(path):
    chance = random.Random(2)
    for _ in range(150):
        lines = [chance.choice(["", "", "a", "b"]) + chance.choice(ENDS) for _ in range(12)]
        path.write_bytes(before := "".join(lines).encode())
        old = Files(path.parent).read_file("a").split("\n")
        content = "\n".join(edited(chance, old, lambda: chance.choice(["", "a", "c"])))
        says_no_change = preview(path, content).startswith("No change")
        assert (write(path, content) == before) == says_no_change
        assert Files(path.parent).read_file("a") == content


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        (b'a,b\r\n1,"x\ny"\r\n2,z\r\n', 'a,b\n1,"x\ny"\n3,z\n', b'a,b\r\n1,"x\ny"\r\n3,z\r\n'),
        (b'a,b\r\n1,"x\ny"\r\n', 'a,b\n1,"X\ny"\n', b'a,b\r\n1,"X\ny"\r\n'),
        (b"10%\r99%\ndone\n", "10%\n99%\ndone\nmore\n", b"10%\r99%\ndone\nmore\n"),
        (b"x\nx\r\nx\nx\r\n", "y\nx\nx\nx\n", b"y\nx\r\nx\nx\r\n"),
        (b"a\r\nb\nc\n", "b\nc\na\n", b"b\nc\na\r\n"),
        (b"a\r\nb", "a\nb\nc", b"a\r\nb\r\nc"),
        (b"\xef\xbb\xbfa\n", "\ufeffb\n", b"\xef\xbb\xbfb\n"),
    ],
)
def test_line_ends_and_marks_stay(path, before, content, after):
    path.write_bytes(before)
    assert write(path, content) == after


def test_content_that_would_be_altered_is_refused(path):
    with pytest.raises(ToolError, match="exactly as shift_jis"):
        write(path, "¥100", encoding="shift_jis")


@pytest.mark.parametrize("name", ["a", ".env"])
def test_any_change_to_the_file_alters_the_preview(tmp_path, name):
    path, versions = tmp_path / name, [b"", b"a\nb\n", b"a\nc\n", b"a\r\nb\n", b"a\nb\r\n"]
    versions += [b"\xef\xbb\xbfa\nb\n" + end for end in (b"", b"\xfe", b"\xff")]
    versions += ["a\nb\n".encode("utf-16"), "a\u200b".encode(), rb"a\u200b"]
    previews = {preview(path, "a\nb\n")}
    for data in versions:
        path.write_bytes(data)
        os.utime(path, (0, 0))
        assert preview(path, "a\nb\n") == preview(path, "a\nb\n")
        previews.add(preview(path, "a\nb\n"))
    assert len(previews) == len(versions) + 1


@pytest.mark.parametrize("character", INVISIBLE, ids=ascii)
def test_whoever_approves_sees_invisible_characters(path, character):
    text, escaped = f"ad{character}min", ascii(f"ad{character}min")[1:-1]
    assert f"+{escaped}" in preview(path, text) and write(path, text) == text.encode()
    assert terminal.as_json(text) == json.dumps(text)
    assert escaped in describe(Pending("c", "write", {}, preview=text))[1]


def test_answers_keep_their_joiners(capsys):
    answer = "👩\u200d💻 ❤\ufe0f می\u200cخواهم"
    terminal.say(answer)
    assert capsys.readouterr().out == answer + "\n"


def test_new_characters_are_not_written_in_an_encoding_guessed_from_a_few_bytes(tmp_path):
    (file := tmp_path / "a.ini").write_bytes(("x=1\n" * 50 + "# 备注\n").encode("gbk"))
    with pytest.raises(ToolError, match="Give its encoding"):
        Files(tmp_path).edit_file("a.ini", "# ", "# 北京")
    Files(tmp_path).edit_file("a.ini", "# ", "# 北京", encoding="gbk")
    assert file.read_bytes().endswith("# 北京备注\n".encode("gbk"))


@pytest.mark.parametrize("name", ["a.png", "a.pptx", "a.docx"])
def test_text_is_not_written_under_a_name_that_no_program_could_open(tmp_path, name):
    with pytest.raises(ToolError, match="cannot be written as text"):
        Files(tmp_path).write_file(name, "text")
