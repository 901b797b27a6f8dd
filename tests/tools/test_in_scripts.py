"""What the built-in tools give a script: a whole value, or an error."""

import sqlite3
from contextlib import closing

import mcp_world
import pytest
import web_world
from documents import SCAN, pdf, word
from scripting import printed
from smtp import smtp_server

from toolhand import tool
from toolhand.tools import MCP, Database, Files, Mail, Search, get_addr, get_weather, values
from toolhand.tools.database import records
from toolhand.tools.files import search

CHINESE = "城市,金额,备注\n北京,100,第一季度的销售数据\n上海,200,第二季度的销售数据"


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


def test_a_file_comes_whole_or_by_its_lines(files, tmp_path):
    (tmp_path / "big.csv").write_text("".join(f"{n},row\r\n" for n in range(1, 9001)), newline="")
    (tmp_path / "empty.txt").touch()
    assert printed(
        [files],
        "read_file(path='big.csv') == ''.join(f'{n},row\\n' for n in range(1, 9001))",
        "repr(read_file(path='big.csv', line=7000, count=2) + read_file('big.csv', line=-1))",
        "len(read_file(path='big.csv', count=8000).splitlines()), repr(read_file('empty.txt'))",
    ) == ["True", r"'7000,row\n7001,row\n9000,row\n'", "8000 ''"]


def test_reading_replacing_and_writing_keeps_every_other_byte(files, tmp_path):
    text = (CHINESE + "\n" + "天津,1,无\n" * 2000).replace("\n", "\r\n") + "last\n"
    codecs = ["gb18030", "utf-16", "utf-8", "utf-8-sig"]
    for codec in codecs:
        (tmp_path / f"{codec}.csv").write_bytes(text.encode(codec))
    assert printed(
        [files],
        f"[write_file(p, read_file(p).replace('北京', '广州'))[:5] for p in [c + '.csv' for c in {codecs}]]",
    ) == [
        "[gb18030.csv was read as gb18030 (a guess). If that is wrong, give encoding.]",
        str(["Wrote"] * 4),
    ]
    for codec in codecs:
        assert (tmp_path / f"{codec}.csv").read_bytes() == text.replace("北京", "广州").encode(
            codec
        )


def test_what_cannot_come_whole_is_an_error(files, tmp_path, monkeypatch):
    monkeypatch.setattr(values, "MAX_SIZE", 1000)
    (tmp_path / "big.log").write_text("line\n" * 300)
    (tmp_path / "short.log").write_text("line\n" * 100)
    (tmp_path / "wide.log").write_text("x" * 2000 + "end")
    (tmp_path / "bad.txt").write_bytes(b"\xef\xbb\xbfa\xff")
    SCAN.save(tmp_path / "a.png")
    files.write_file("a.xlsx", "a\n1")
    expected = {
        "read_file('big.log')": "Select a part with line and count",
        "read_file('big.log', line=-1).strip()": "line",
        "read_file('big.log', offset=5)": "leave offset out",
        "read_file('big.log', page=2)": "leave page out",
        "list_files(offset=300)": "leave offset out",
        "read_file('bad.txt')": "is not all utf-8",
        "read_file('a.png')": "outside the script",
        "read_file('a.xlsx')": "query_tables",
        "read_file('../a')": "outside the allowed folder",
        "search_files('line', 'short.log')": "More than that matches. Narrow",
        "search_files('end', 'wide.log')": "a longer line",
    }
    for said, part in zip(printed([files], *expected), expected.values(), strict=True):
        assert part in said
    monkeypatch.setattr(search, "MAX_SECONDS", -1)
    assert "before all was searched" in printed([files], "search_files('a')")[0]


@pytest.mark.live
def test_documents_come_as_one_text(files, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("one\ntwo", SCAN, "three"))
    (tmp_path / "a.docx").write_bytes(word(*(f"Paragraph {n}" for n in range(900))))
    assert printed(
        [files],
        "[page.split() for page in read_file('a.pdf').split('\\f')]",
        "[read_file('a.pdf', line=m['line'], count=1).strip() for m in search_files('thr', 'a.pdf')]",
        "read_file('a.docx').split()[3::2] == [str(n) for n in range(900)]",
    ) == [
        "[a.pdf has pictures, whose words cannot be read, as pages 2.]",
        "[['one', 'two'], [], ['three']]",
        "['three']",
        "True",
    ]


def test_listings_and_searches_are_complete_records(files, tmp_path):
    (tmp_path / "logs").mkdir()
    for number in range(310):
        (tmp_path / "logs" / f"{number}.log").write_text("ok\n" + "fault\n" * (number < 2) * 900)
    (tmp_path / "wide").write_text("x" * 200_000 + "needle")
    (tmp_path / ".env").write_text("fault")
    assert printed(
        [files],
        "list_files()[1:], len(list_files('logs'))",
        "len(search_files('fault')), search_files('fault', 'logs/1.log')[-1]",
        "len(names := search_files('*.log', 'logs')), names[0]",
        "len(search_files('needle', 'wide')[0]['text']), search_files('none', 'wide')",
    ) == [
        "[search_files: Not searched: 1 hidden or secret. Give one as path to try it.]",
        "[{'name': 'logs', 'size': 0, 'is_folder': True}, "
        "{'name': 'wide', 'size': 200006, 'is_folder': False}] 310",
        "1800 {'path': 'logs/1.log', 'line': 901, 'text': 'fault'}",
        "310 {'path': 'logs/0.log', 'line': None, 'text': ''}",
        "200006 []",
    ]


def test_a_tables_notes_reach_the_model_once_and_not_the_value(files, tmp_path):
    (tmp_path / "t.csv").write_text("id,n\n" + "007,$5\n" * 300)
    query = "query_tables(['t.csv'], 'SELECT id, n / 2 AS half FROM t')"
    division, unit, *rest = printed([files], f"len({query})", f"{query}[-1]")
    assert "drops the remainder" in division and "is in $" in unit
    assert rest == ["300", "{'id': '007', 'half': 2}"]


def test_notes_do_not_quote_what_a_hook_has_replaced(files, tmp_path):
    async def withhold(call, proceed):
        value = await proceed(call)
        return [] if call.parent else value

    (tmp_path / "t.csv").write_text("price\n$5\n")
    notice, rows = printed(
        [files], "query_tables(['t.csv'], 'SELECT * FROM t')", around_tool=withhold
    )
    assert "has notes" in notice and "$" not in notice and rows == "[]"


def test_sqlite_gives_whole_values_or_an_error(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute(f"CREATE TABLE t (a /* {'x' * 30_000} */, last)")
    monkeypatch.setattr(records, "MAX_ROWS", 1)
    blob, described, text, size, rows = printed(
        [Database(tmp_path / "a.db")],
        "query_database('SELECT zeroblob(40) AS b, 9e999 AS i') == [{'b': '0x' + '00' * 40, 'i': float('inf')}]",
        "describe_database()[-5:]",
        """query_database("SELECT CAST(x'ff' AS TEXT) AS t")""",
        "query_database('SELECT zeroblob(9e6), zeroblob(9e6)')",
        "query_database('VALUES (1), (2)')",
    )
    assert (blob, described) == ("True", "last)") and "not UTF-8" in text
    assert "16 MB from one call" in size and "LIMIT and OFFSET" in rows


def test_a_programs_own_code_still_gets_text_from_a_built_in(files, tmp_path):
    (tmp_path / "a.txt").write_text("hi")
    seen = []

    @tool(effect="read", needs_approval=lambda: bool(seen.append(files.list_files())))
    def mine():
        return files.list_files()

    async def hook(call, proceed):
        seen.append(files.list_files())
        value = await proceed(call)
        seen.append(files.list_files())
        return value

    said = printed([files, mine], "mine()", "list_files()[0]['size']", around_tool=hook)
    assert said == ["a.txt (2 bytes)", "2"] and set(seen) == {"a.txt (2 bytes)"}


def test_web_services_give_records(monkeypatch):
    def forecast(query):
        hours = {"time": ["2027-01-04T14:00"]} | {name: [0] for name in query["hourly"].split(",")}
        return usual(query) | {"hourly": hours}

    usual = web_world.forecast
    monkeypatch.setattr(web_world, "forecast", forecast)
    monkeypatch.setitem(web_world.HIT, "content", "x" * 900)
    monkeypatch.setattr(web_world, "HERE", {"ip": "192.0.2.1"})
    with web_world.web_services() as server:
        for name, value in server.settings.items():
            monkeypatch.setenv(name, value)
        assert printed(
            [Search(), get_weather, get_addr],
            "len(search_web('fjords')[0]['excerpt'])",
            "get_weather('Bergen')['hourly']",
            "get_addr()",
        ) == [
            "900",
            "[{'time': '2027-01-04T14:00', 'conditions': 'clear', 'temperature': 0, 'rain': 0}]",
            "get_addr: The place is unknown. Ask the user for their city.",
        ]
        assert printed([Search(max_results=0)], "search_web('fjords')") == ["[]"]


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_refused_recipient_is_told_though_the_script_ignores_it(tmp_path, monkeypatch):
    with smtp_server(tmp_path) as mailbox:
        for name, value in mailbox.settings.items():
            monkeypatch.setenv(name, value)
        code = "bool(send_email(['a@example.com', 'nobody@example.com'], 'Hi', 'Hello'))"
        assert "NOT sent to nobody@example.com" in printed([Mail()], code)[0]


@pytest.mark.live
def test_an_mcp_tools_structured_content_is_a_value():
    def answer(text, **more):
        return f"repr(look(result={ {'content': [mcp_world.text(text)], **more} }))"

    look = mcp_world.listed("look", reads=True, inputSchema={"properties": {"result": {}}})
    with MCP(*mcp_world.command(look), trusted=True) as server:
        assert printed(
            [server],
            answer("Two rows.", structuredContent={"rows": [1, 2]}),
            answer("5", structuredContent={"result": 5}),
            answer('{"result": 5}', structuredContent={"result": 5}),
            answer("5"),
        ) == ["{'rows': [1, 2]}", "5", "{'result': 5}", "'5'"]
