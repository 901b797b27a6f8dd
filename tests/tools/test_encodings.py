"""A file is read rightly, or its reader is told what was guessed."""

import warnings

import pytest

from toolhand import ToolError, UsageError
from toolhand.support.charset import decode
from toolhand.tools import Files

LOG = "错误：数据库连接失败，正在重试\n" * 20
MIXED = "naïve café line\n".encode() * 200 + b"caf\xe9\n"
LEGACY = [
    ("안녕하세요. 오늘 회의는 오후 세 시입니다.\n", "cp949"),
    ("Zażółć gęślą jaźń. Dzień dobry, proszę pana.\n", "cp1250"),
    ("こんにちは、今日の会議は午後三時です。\n", "euc_jp"),
    (
        "from os.path import join\ndef double(n: int):\n    '''把数字翻倍'''\n    return n * 2\n",
        "gbk",
    ),
    ("# coding: gbk\n# 配置\n", "gbk"),
    ("1,José\n", "cp1252"),
    *((text, "gbk") for text in ("你好\n", "北京\n", "备注: ok\n", "id,name\n1,王伟\n")),
]


def read(folder, data, **arguments):
    (folder / "a").write_bytes(data)
    return Files(folder).read_file("a", **arguments)


@pytest.mark.parametrize(("text", "codec"), LEGACY)
def test_a_guess_is_right_and_is_named(tmp_path, text, codec):
    page, _, notice = read(tmp_path, text.encode(codec)).rpartition("\n")
    assert page == text and "(a guess)" in notice
    assert "(a guess)" in Files(tmp_path).write_file("a", text * 2)
    with pytest.warns(UserWarning, match=r"It was read as \w+, which is a guess"):
        assert decode(text.encode(codec), "It") == text


@pytest.mark.parametrize("text", ["", "é", "a +AGE-b ~{abcd~}", "\x1b[31m错\x1b[0m\n", "a\ufffdb"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_is_certain_comes_with_no_notice(tmp_path, text, codec):
    with warnings.catch_warnings(action="error"):
        assert read(tmp_path, text.encode(codec)) == decode(text.encode(codec), "It") == text


@pytest.mark.parametrize("cut", [1, 2])
def test_a_log_cut_inside_a_character(tmp_path, cut):
    assert read(tmp_path, LOG.encode()[cut:]).lstrip("\ufffd").startswith(LOG[1:])
    with pytest.warns(UserWarning, match="part of a character"):
        assert decode(LOG.encode()[cut:-2], "It") == f"\ufffd{LOG[1:-2]}\ufffd"


@pytest.mark.parametrize("codec", ["utf-8", "gb18030", "utf-16"])
@pytest.mark.parametrize("ascii_lines", [0, 20_000])
def test_a_page_may_start_inside_a_character(tmp_path, codec, ascii_lines):
    start = "plain\n" * ascii_lines + LOG
    for step in range(4):
        offset = len(start.encode(codec)) + step
        page = read(tmp_path, f"{start}😀{LOG}".encode(codec), offset=offset)
        assert page.startswith(f"😀{LOG}")


def test_one_stray_byte_does_not_garble_the_rest(tmp_path):
    page, _, notice = read(tmp_path, MIXED).rpartition("\n")
    assert page == "naïve café line\n" * 200 + "caf\ufffd\n" and "do not fit" in notice
    with pytest.raises(UsageError, match=r"unclear encoding: byte 0xe9 on line 201.*as UTF-8"):
        decode(MIXED, "It")


def test_a_given_encoding_is_used_or_refused(tmp_path):
    data = "# 配置\n".encode("gbk")
    assert read(tmp_path, data, encoding="GBK") == decode(data, "It", "GBK") == "# 配置\n"
    Files(tmp_path).write_file("a", "# 配置\n新\n", encoding="gbk")
    assert (tmp_path / "a").read_bytes() == "# 配置\n新\n".encode("gbk")
    with pytest.raises(UsageError, match="is not all utf-8"):
        decode(data, "It", "utf8")
    with pytest.raises(ToolError, match="BOM says"):
        read(tmp_path, "a".encode("utf-16"), encoding="gbk")
    for name in ("klingon", "base64", "a\0"):
        with pytest.raises(ToolError, match="not a known encoding"):
            read(tmp_path, data, encoding=name)
