"""A batch's input and output as people give them, and refusals that concern one row or all."""

import csv
import json
import os
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner
from command import at
from endpoint import Raw, refusal, serve

from toolhand import EndpointError, UsageError
from toolhand.cli.batch.rows import Rows
from toolhand.cli.main import toolhand

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def batch(endpoint, *flags, file="rows.txt"):
    arguments = ["batch", file, *at(endpoint), "--concurrency", "1", *flags]
    return CliRunner().invoke(toolhand, arguments, catch_exceptions=False)


def column(name):
    lines = Path("rows.txt.results.jsonl").read_bytes().splitlines()
    return [json.loads(line)[name] for line in lines]


def prompts(name, text):
    Path(name).write_text(text, "utf-8")
    return [row.fault or row.prompt for row in Rows(Path(name), None)]


def test_a_batch_can_be_the_first_command_on_a_machine(monkeypatch):
    monkeypatch.setenv("TOOLHAND_HOME", "not/there/yet")
    Path("rows.txt").write_text("a")
    with serve(then="Done.") as endpoint:
        assert batch(endpoint).exit_code == 0


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_change_to_the_input_counts_from_the_next_run(mode):
    rows = [letter * 100_000 for letter in "abc"]  # longer than a read's buffer
    Path("rows.txt").write_text("\n".join(rows) + "\n")

    def change(request):
        with open("rows.txt", mode) as file:
            file.write("new\n")
        return "Done."

    with serve(change, then="Done.") as endpoint:
        assert "changed while the batch ran" in batch(endpoint).stderr
        assert column("prompt") == rows
        if mode == "a":
            batch(endpoint)
            assert column("prompt") == [*rows, "new"]


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_refused_as_the_output(link):
    text = '{"row": 1, "prompt": "a"}'
    Path("rows.jsonl").write_text(text)
    if link:
        link("rows.jsonl", "link.jsonl")
    with serve() as endpoint, pytest.raises(UsageError, match="names the input"):
        batch(endpoint, "-o", "link.jsonl" if link else "rows.jsonl", file="rows.jsonl")
    assert Path("rows.jsonl").read_text() == text


@pytest.mark.parametrize("name", ["out.XLSX", "out.tsv", "out.jsonl.gz"])
def test_an_output_of_another_format_is_refused(name):
    Path("rows.txt").write_text("a")
    with serve() as endpoint, pytest.raises(UsageError, match="JSON Lines"):
        batch(endpoint, "-o", name)
    assert os.listdir() == ["rows.txt"]


@pytest.mark.parametrize(
    "reply",
    [
        refusal("Invalid API key", 403),
        Raw("Forbidden", 403),
        refusal("Country, region, or territory not supported", 403),
        refusal("Model Not Exist"),
        refusal("Unknown model: m"),
        refusal("m is not a valid model ID"),
        refusal("The model `m` does not exist."),
        refusal("API key not valid. Please pass a valid API key."),
    ],
)
def test_what_would_fail_every_row_stops_the_batch(reply):
    Path("rows.txt").write_text("a\nb")
    with serve(then=reply) as endpoint, pytest.raises(EndpointError):
        batch(endpoint)
    assert (len(endpoint.requests), column("status")) == (1, [])


@pytest.mark.parametrize(
    "reply",
    [
        refusal("m requires moderation. Your input was flagged for: unknown model", 403),
        refusal("Content violates usage guidelines.", 403),
        refusal("The response was filtered due to the content management policy."),
        refusal("Content Exists Risk"),
        refusal("This model's input has an image that was not found."),
    ],
)
def test_what_concerns_one_row_fails_it_alone(reply):
    Path("rows.txt").write_text("a\nb")
    with serve(reply, "Done.") as endpoint:
        batch(endpoint)
    assert column("status") == ["failed", "done"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Questions, for May\n,\n\nid;prompt\n1;a\n2;b"),
        ("a.csv", '"An unclosed title\nid,prompt\n1,a\n2,b'),
        ("a.tsv", "# Exported today\nid\tprompt\n1\ta\n2\tb"),
        ("a.csv", "```csv\nprompt,id\na,1\nb,2\n```\n"),
        ("a.csv", "\ufeffid,prompt\n1,a\n\ufeffid,prompt\n2,b"),
        ("a.jsonl", '\ufeff"a"\n\ufeff"b"'),
    ],
)
def test_what_surrounds_the_rows_is_left_out(name, text):
    assert prompts(name, text) == ["a", "b"]


def test_lines_above_the_header_are_not_left_out_in_silence():
    Path("rows.csv").write_text("Title\nprompt\na")
    with serve(then="Done.") as endpoint:
        assert "header of rows.csv is line 2" in batch(endpoint, file="rows.csv").stderr


def test_quotes_in_tsv_are_text_unless_they_enclose_a_cell():
    text = 'id\tprompt\n1\t"Hi," she said\n2\t"two\nlines"\n3\ta 5" disk\n'
    assert prompts("a.tsv", text) == ['"Hi," she said', "two\nlines", 'a 5" disk']
    assert prompts("a.tsv", "prompt\nyes, and no") == ["yes, and no"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.tsv", 'id\tprompt\n1\t"a\n2\tb\n3\tc"\n', "line 2: .* one row or several"),
        ("a.tsv", 'Title\nprompt\n"a\nb\nc"\n', "line 3: .* one row or several"),
        ("a.json", '\n \n[\n"a",\n"b"\n]', "JSON array"),
        ("a.json", '{\n"rows": [\n"a"\n]\n}', "several lines"),
        ("a.jsonl", '{"rows": [\n"a"\n]}', "several lines"),
    ],
)
def test_lines_that_may_not_be_rows_are_refused(name, text, cause):
    with pytest.raises(UsageError, match=cause):
        prompts(name, text)


def test_a_null_or_a_list_is_no_prompt():
    _, *faults = prompts("a.jsonl", '"a"\nnull\n["b"]\n{"prompt": null}')
    assert ["not an object" in fault for fault in faults] == [True, True, False]
    assert "is null" in faults[2]


def test_a_guessed_encoding_is_named():
    text = "오늘 서울의 날씨가 어떤지 알려 주세요. 내일은 비가 올까요?"
    Path("rows.txt").write_text(text, "cp949")
    with serve(then="Done.") as endpoint:
        assert "read as cp949, which is a guess" in batch(endpoint).stderr
    assert column("prompt") == [text]


def test_an_encoding_can_be_given():
    Path("rows.txt").write_text("1,José", "cp1252")
    with serve(then="Done.") as endpoint:
        with pytest.raises(UsageError, match="not all utf-8"):
            batch(endpoint, "--encoding", "utf-8")
        assert "guess" not in batch(endpoint, "--encoding", "cp1252").stderr
    assert column("prompt") == ["1,José"]


def test_a_row_with_two_values_for_one_key_fails():
    Path("a.jsonl").write_text('{"prompt": "a", "prompt": "b"}\n{"prompt": "c"}')
    first, second = Rows(Path("a.jsonl"), None)
    assert "given twice" in first.fault and second.prompt == "c"


def test_a_workbook_is_read_from_the_first_sheet_with_the_fields():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Rows")
    for row in [["Title"], [], ["id", "prompt"], [1, "a"], [], ["007", "b"]]:
        sheet.append(row)
    book.save("a.xlsx")
    rows = Rows(Path("a.xlsx"), "{id} {prompt}")
    assert [row.prompt for row in rows] == ["1 a", "007 b"]
    assert "Only the sheet Rows" in rows.remarks[0] and "row 3" in rows.remarks[1]


def test_csv_results_are_in_order_hold_no_formula_and_go_on():
    def written():
        return list(csv.reader(Path("out.csv").read_text("utf-8").splitlines()))

    Path("rows.csv").write_text("prompt,status\n甲,new\nb,old\n", "utf-8")
    with serve(refusal("Content Exists Risk"), "=1+1", "好") as endpoint:
        batch(endpoint, "-o", "out.csv", file="rows.csv")
        assert [row[4] for row in written()[1:]] == ["failed", "done"]
        Path("out.csv").unlink()
        batch(endpoint, "-o", "out.csv", "--retry", file="rows.csv")
        assert len(endpoint.requests) == 3
    assert written()[0][0].startswith("\ufeff")
    assert written()[0][1:] == ["status", "row", "answer", "status_2", "error"]
    assert written()[1:] == [["甲", "new", "1", "好", "done", ""], ["b", "old", "2", "'=1+1", "done", ""]]  # fmt: skip


def test_repeated_and_empty_names_keep_their_values():
    Path("rows.csv").write_text("prompt,a  b,x,x,,\nhi,gold,1,2,u,v\n")
    with serve(then="Done.") as endpoint:
        batch(endpoint, "-o", "out.csv", file="rows.csv")
    (row,) = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [row[name] for name in ("x", "x_2", "column_5", "column_6")] == ["1", "2", "u", "v"]
    (named,) = Rows(Path("rows.csv"), "{a  b} {x_2} {column_5}")
    assert named.prompt == "gold 2 u"


def test_results_that_kept_one_value_of_a_repeated_name_go_on():
    Path("rows.csv").write_text("prompt,x,x,\nhi,1,2,u\n")
    fields = {"prompt": "hi", "x": "2", "": "u"}
    line = {"row": 1, "status": "done", "prompt": "hi", "input": fields, "session": "s"}
    Path("rows.csv.results.jsonl").write_text(json.dumps(line) + "\n")
    with serve() as endpoint:
        assert batch(endpoint, file="rows.csv").exit_code == 0
        Path("rows.csv").write_text("prompt,x,x,\nhi,1,3,u\n")
        with pytest.raises(UsageError, match="changed or moved"):
            batch(endpoint, file="rows.csv")
    assert not endpoint.requests


def test_a_csv_file_with_no_record_beside_it_is_not_replaced():
    Path("rows.txt").write_text("a")
    Path("out.csv").write_text("mine")
    with serve() as endpoint, pytest.raises(UsageError, match="not beside it"):
        batch(endpoint, "-o", "out.csv")
    assert Path("out.csv").read_text() == "mine"
