"""Querying, showing and writing CSV and Excel files."""

import csv
import io
import json
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from toolhand import Agent, ToolError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files
from toolhand.tools.tables.columns import Column
from toolhand.tools.tables.csv_writing import as_text, without_formulas
from toolhand.tools.tables.division import division_notes
from toolhand.tools.tables.numbers import read_number
from toolhand.tools.tables.reading import read_tables

pytestmark = pytest.mark.usefixtures("in_empty_folder")
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
BY_CITY = "SELECT 城市, SUM(金额) AS 总额 FROM {} GROUP BY 1 ORDER BY 2"


def read(text, name="t.csv"):
    """A text's names, rows and notes."""
    (table,) = read_tables(Path(name), text.encode())
    notes = [*table.notes, *(note for column in table.columns for note in column.notes)]
    return [column.name for column in table.columns], list(table.rows()), " ".join(notes)


def save(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return book


def values(name):
    return list(openpyxl.load_workbook(name).active.values)


def write_the_result(request):
    *rows, _ = request["messages"][-1]["content"].partition("complete]")[0].splitlines()
    content = "\n".join(",".join(map(str, json.loads(row))) for row in rows)
    return call("write_file", path="out.xlsx", content=content)


def do_the_job(path, sql):
    script = call("read_file", path=path), call("query_tables", paths=[path], sql=sql)
    model = ScriptedModel(*script, write_the_result, "Done.")
    assert Agent(model, [Files()], approve=lambda _: True).run("Sales by city").text == "Done."
    # A token takes three bytes or so.
    assert len(json.dumps(model.requests, ensure_ascii=False).encode()) < 8000 * 2.5
    assert "query_tables" in model.requests[1]["messages"][-1]["content"]
    return values("out.xlsx")


def test_sales_by_city_from_a_long_gbk_file():
    rows = '007,北京,"1,200"\r\n008,上海,30\r\n' * 25_000
    Path("销售.csv").write_bytes(f"第一季度销售报表\r\n编号,城市,金额\r\n{rows}".encode("gbk"))
    expected = [("城市", "总额"), ("上海", 750_000), ("北京", 30_000_000)]
    assert do_the_job("销售.csv", BY_CITY.format("销售")) == expected


def test_sales_by_city_from_two_sheets():
    orders = [
        ["订单"],
        [],
        ["店", "金额"],
        ["01", 5],
        ["02", 2.5],
        ["01", "1,200"],
        ["合计", 1207.5],
    ]
    save("a.xlsx", 订单=orders, 门店=[["店", "城市"], ["01", "北京"], ["02", "上海"]])
    sql = BY_CITY.format("订单 JOIN 门店 USING (店)")
    assert do_the_job("a.xlsx", sql) == [("城市", "总额"), ("上海", 2.5), ("北京", 1205)]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("city,n\nA,1200\nB,-2.5", ""),
        ('\ufeffcity , n\r\n A ,"1,200"\r\n\r\n,\r\nB,(2.5)\r\n', ""),
        ("city;n\nA;1.200\nB;-2,5", ""),
        ("sep=|\ncity|n\nA|1\u00a0200\nB|\u22122.5", ""),
        ("city\tn\t\nA\t１２００\t\ncity\tn\t\nB\t2.5-\t", ""),
        ("```csv\ncity,n\nA,1.2E+03\nB,-2.5\n```", ""),
        ("Sales, by city\n\ncity;n\nA;1200\nB;-2.5", "Left out above it: 'Sales, by city'"),
        ("Sales, by city\n\ncity,n\nA,1200\nB,-2.5", "header is row 3"),
        ("Exported:,2024-01-01\nBy:,Ann\ncity,n\nA,1200\nB,-2.5", "header is row 3"),
        ("Report,Sales\nDate,2024-01-01\n\ncity,n\nA,1200\nB,-2.5", "header is row 4"),
        ("city,n\n,(kg)\nA,1200\nB,-2.5", "row of units"),
        ('city,n\nA,"$1,200"\nB,-$2.50', "is in $"),
        ("city,n\nA,1200\nB,-2.5\nTotal,1197.5\nSource: us,", "Left out the totals"),
    ],
)  # fmt: skip
def test_a_file_as_people_save_it_reads_as_a_clean_one(text, note):
    names, rows, notes = read(text)
    assert (names, rows) == (["city", "n"], [("A", 1200), ("B", -2.5)])
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("cells", "expected", "note"),
    [
        (["007", "12"], ["007", "12"], ""),
        (["110101199003071234", "+8613800138000"], ["110101199003071234", "+8613800138000"], ""),
        (["050", "1,200"], ["050", "1,200"], "is text"),
        (["1,200", "3"], [1200, 3], "read as 1200, not 1.2"),
        (["12,34,567", "1.25e3"], [1234567, 1250], ""),
        (["5", "n/a", "#DIV/0!"], [5, None, None], "read as NULL"),
        (["5", "6", "about 7"], [5, 6, "about 7"], "not numbers"),
        (["5 kg", "6 kg"], ["5 kg", "6 kg"], "is text"),
        (["12%", "0", "5%"], [12, 0, 5], "is in %"),
        (["12%", "0.5"], [12, 0.5], "on one scale"),
        (["$5", "€6"], ["$5", "€6"], "mixes"),
        (["31/1/2024", "01/02/2024"], ["2024-01-31", "2024-02-01"], ""),
        (["1/31/2024 1:05 PM", "01/02/2024"], ["2024-01-31 13:05:00", "2024-01-02"], ""),
        (["2024年1月5日", "5 March 2024", "1.2.2024"], ["2024-01-05", "2024-03-05", "2024-02-01"], ""),
        (["1/2/2024", "3/4/2024"], ["1/2/2024", "3/4/2024"], "day first or month first"),
        (["1/2/24", "3/4/24"], ["1/2/24", "3/4/24"], "no full year"),
    ],
)  # fmt: skip
def test_a_column_is_read_by_all_of_its_values(cells, expected, note):
    _, rows, notes = read("key,value\n" + "".join(f'k,"{cell}"\n' for cell in cells))
    assert [value for _, value in rows] == expected
    assert note in notes if note else not notes


@pytest.mark.parametrize(
    ("text", "names", "count", "note"),
    [
        ("n,,N,n_2\n1,2,3,4", ["n", "column_2", "N_2_", "n_2"], 1, "second column"),
        (",n\nA,1\nB,2", ["column_1", "n"], 2, ""),
        (",a,b\nx,y,z\nu,v,w", ["column_1", "a", "b"], 2, ""),
        ("city,2023,2024\nA,1,2", ["city", "2023", "2024"], 1, ""),
        ("A,5\nB,6", ["column_1", "column_2"], 2, "no header"),
        ("a,b,c\nx,1,2\ny,3\nz,4,5", ["a", "b", "c"], 3, "line 3"),
        ("a,b\nx,1\nx subtotal,1\ny,2", ["a", "b"], 3, "may be totals"),
        ("a,b\nx,1\ny,2\n,3", ["a", "b"], 3, "the sum of the rest"),
    ],
)
def test_an_unusual_layout_loses_no_row(text, names, count, note):
    found, rows, notes = read(text)
    assert (found, len(rows)) == (names, count)
    assert note in notes if note else not notes


@quick
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_written_number_is_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_number(text, marks[1]).value == cents / 100


@quick
@given(
    st.lists(st.tuples(st.text('ab ,;"\n\t中').map("x{}x".format), st.integers(0, 10**9)), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)  # fmt: skip
@example([("x;\n;x", 0)], ",")
@example([("x;x", 0), ("x;\n;x", 0)], ",")
@example([("x,\n;,x", 0), ("x,x", 0)], "|")
def test_what_a_csv_writer_saves_is_read_back(rows, delimiter):
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows([("name", "n"), *rows])
    assert read(file.getvalue())[:2] == (["name", "n"], rows)


@pytest.mark.parametrize(
    ("paths", "sql", "cause"),
    [
        (["t.csv"], "DELETE FROM t", "read-only"),
        (["t.csv"], "ATTACH 'other.db' AS other", "read-only"),
        (["t.csv"], 'SELECT SUM("amout") FROM t', '(?s)no such column.*"amount" INTEGER'),
        (["../t.csv"], "SELECT 1", "outside"),
        (["wide.csv"], "SELECT 1", "line 3, has 3 cells"),
        (["text.xlsx"], "SELECT 1", "cannot be read as a workbook"),
        ([], "SELECT 1", "from 1 to"),
    ],
)
def test_a_query_that_cannot_run_says_why(paths, sql, cause):
    Path("t.csv").write_text("city,amount\nA,1")
    Path("wide.csv").write_text("city,amount\nA,1\nB,1,200\nC,2")
    Path("text.xlsx").write_text("a,b")
    with pytest.raises(ToolError, match=cause):
        Files().query_tables(paths, sql)


def ask(text, sql):
    Path("t.csv").write_text(text)
    return Files().query_tables(["t.csv"], sql)


@pytest.mark.parametrize("text", ["cost,qty\n10.00,4\n5,2", "cost;qty\n10;4\n$5,00;2"])
def test_a_column_written_with_decimals_divides_exactly(text):
    result = ask(text, "SELECT cost/qty FROM t")
    assert "[2.5]\n[2.5]" in result and "remainder" not in result


def test_a_division_of_whole_numbers_in_a_workbook_gets_a_note():
    save("a.xlsx", S=[["cost", "qty"], [10.0, 4]])
    assert "drops the remainder" in Files().query_tables(["a.xlsx"], "SELECT cost/qty FROM S")


@pytest.mark.parametrize(
    ("sql", "has_note"),
    [
        ("SELECT n/2", True),
        ("SELECT cost/2, COUNT(cost) / COUNT(*)", True),
        ("SELECT cost/2 FROM (SELECT n AS cost FROM t)", True),
        ('SELECT n * 1.0 / 2, n/2.0, n / "Cost"', False),
        ("SELECT 'a/b', n AS \"c/d\" /* e/f */ -- g/h", False),
    ],
)
def test_only_a_division_that_may_drop_a_remainder_gets_a_note(sql, has_note):
    columns = [Column("n", "INTEGER", []), Column("cost", "REAL", [])]
    assert bool(division_notes(sql, columns)) == has_note


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("month", ["2024.1", "2024.2", "2024.10"]),
        ("month", ["2024.10", "2024.11", "n/a"]),
        ("when", ["2024.1", "2024.10"]),
        ("App version", ["1.1", "1.10", "2"]),
    ],
)
def test_labels_that_look_like_decimals_stay_apart(name, labels):
    text = f"{name},n\n" + "".join(f"{label},1\n" for label in labels)
    assert read(text)[1] == [(label, 1) for label in labels]
    Files().write_file("a.xlsx", text)
    assert values("a.xlsx")[1:] == [(label, 1) for label in labels]


def test_prices_spelled_two_ways_are_numbers_with_a_note():
    text = "item,price\nA,1.5\nB,1.50\nC,10"
    result = ask(text, "SELECT SUM(price), MAX(price) FROM t")
    assert "[13.0,10.0]" in result and "'1.5' and '1.50'" in result
    assert "'1.5' and '1.50'" in Files().write_file("a.xlsx", text)
    assert [price for _, price in values("a.xlsx")[1:]] == [1.5, 1.5, 10]


def test_a_workbook_keeps_percentages_on_one_scale_and_tells_of_lost_zeros():
    book = save("a.xlsx", S=[["id", "rate"], [1, 0.12], [2, "15%"], [3, "1.1%"]])
    book["S"]["A2"].number_format, book["S"]["B2"].number_format = "00000", "0%"
    book.save("a.xlsx")
    result = Files().query_tables(["a.xlsx"], "SELECT * FROM S")
    assert "[1,0.12]\n[2,0.15]\n[3,0.011]" in result and "is in %" not in result
    assert "'15%', read as 0.15" in result and "format 00000" in result


def test_a_header_of_one_column_makes_one_column():
    text, rows = "emails\na@x.test;b@x.test\nc@x.test\n", [("a@x.test;b@x.test",), ("c@x.test",)]
    assert read(text) == (["emails"], rows, "")
    Files().write_file("a.xlsx", text)
    assert values("a.xlsx") == [("emails",), *rows]
    Files().write_file("b.xlsx", "note\na|b\nc|d")
    assert values("b.xlsx") == [("note",), ("a|b",), ("c|d",)]
    with pytest.raises(ToolError, match="Row 2 has more cells"):
        Files().write_file("c.xlsx", "name\nSmith, Ann")


def test_a_secret_among_the_paths_needs_approval():
    for name in ("t.csv", "passwords.csv"):
        Path(name).write_text("a\nx")
    asked = call("query_tables", paths=["t.csv", "passwords.csv"], sql="SELECT * FROM passwords")
    (pending,) = Agent(ScriptedModel(asked), [Files()]).run("Go").pending
    assert pending.is_protected


def test_sheets_keep_dates_and_merged_text_and_are_named_apart():
    book = save("a.xlsx", S=[["city", "day", "n"], ["A", date(2024, 1, 5), 1.234], [None, "2024/2/1", "=1+1"]])  # fmt: skip
    book["S"].merge_cells("A2:A3")
    book.save("a.xlsx")
    save("b.xlsx", S=[["x"], [1]])
    result = Files().query_tables(["a.xlsx", "b.xlsx"], "SELECT * FROM a_S, b_S")
    assert '["A","2024-01-05",1.234,1]\n["A","2024-02-01",null,1]' in result
    assert "no saved result" in result and 'b.xlsx is the table "b_S"' in result


def test_a_workbook_that_expands_too_far_is_refused():
    book = save("far.xlsx", S=[["a"]])
    book["S"]["XFD1048576"] = 1
    book.save("far.xlsx")
    with zipfile.ZipFile("large.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[0].file_size = 2**30
    for name in ("far.xlsx", "large.xlsx"):
        with pytest.raises(ToolError, match="past the limit"):
            Files().read_file(name)


def test_a_csv_file_can_still_be_read_and_edited_as_text():
    Path("small.csv").write_text("a,b\nx,1")
    Path("long.csv").write_text("a,b\n" + "x,1\n" * 3000)
    files = Files()
    assert files.read_file("small.csv").startswith("a,b\nx,1\n[For sums")
    assert files.read_file("long.csv").startswith('"long" ("a" TEXT, "b" INTEGER): 3000 rows')
    assert files.read_file("long.csv", count=2).startswith("a,b\nx,1\n")
    files.edit_file("small.csv", "1", "-2")
    with pytest.raises(ToolError, match="formula"):
        files.edit_file("small.csv", "x", "=A1")
    assert Path("small.csv").read_text() == "a,b\nx,-2"


def test_a_workbook_is_written_as_its_preview_shows():
    content = 'id,n,day,note\n007,"1,200",2024-01-05,=1+1\n12,-2.5,,<r><t>x</t></r>\n'
    agent = Agent(ScriptedModel(call("write_file", path="a.xlsx", content=content)), [Files()])
    assert '+["007",1200,"2024-01-05","=1+1"]' in agent.run("Go").pending[0].preview
    assert not Path("a.xlsx").exists()
    Files().write_file("a.xlsx", content)
    assert values("a.xlsx")[1:] == [("007", 1200, datetime(2024, 1, 5), "=1+1"), ("12", -2.5, None, "<r><t>x</t></r>")]  # fmt: skip
    assert openpyxl.load_workbook("a.xlsx").active["D2"].data_type == "s"


def test_other_sheets_are_never_lost():
    save("one.xlsx", Mine=[["old"]])
    save("two.xlsx", A=[["a"]], B=[["b"]])
    Files().write_file("one.xlsx", "new")
    assert openpyxl.load_workbook("one.xlsx")["Mine"]["A1"].value == "new"
    with pytest.raises(ToolError, match="2 sheets"):
        Files().write_file("two.xlsx", "new")
    assert openpyxl.load_workbook("two.xlsx").sheetnames == ["A", "B"]


def test_a_new_csv_file_has_a_mark_and_no_formula_and_an_old_one_keeps_its_own():
    Files().write_file("new.csv", '城市,n\n=A1,-5\n"@x, y","-1,200"\n')
    assert Path("new.csv").read_text("utf-8") == '\ufeff城市,n\n\'=A1,-5\n"\'@x, y","-1,200"\n'
    Path("old.csv").write_text("a\n=A1\n")
    Files().write_file("old.csv", "a\n=A1\n=A2\n")
    assert Path("old.csv").read_text() == "a\n=A1\n'=A2\n"


@quick
@given(st.lists(st.lists(st.text('=+-@a1 ,"\n', max_size=5), min_size=1, max_size=3), max_size=3))
def test_no_cell_of_a_written_csv_file_is_a_formula(rows):
    csv.writer(file := io.StringIO()).writerows(rows)
    written = list(csv.reader(io.StringIO(without_formulas(file.getvalue()))))
    assert list(map(len, written)) == list(map(len, rows))
    assert all(as_text(cell) == cell for row in written for cell in row)
