import csv
import json
import os
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from command import COMMAND, at, toolhand
from endpoint import completion, refusal, serve
from hypothesis import given
from hypothesis import strategies as st
from temporal_world import TOOLS, look_then_pay, until

from toolhand import UsageError
from toolhand.cli.batch.rows import Rows

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RESULTS = Path("rows.txt.results.jsonl")


def echo(request):
    return f"re: {request['messages'][-1]['content']}"


def results(path=RESULTS):
    return sorted(map(json.loads, path.read_bytes().splitlines()), key=lambda line: line["row"])


def numbered(count):
    Path("rows.txt").write_text("".join(f"n{number}\n" for number in range(1, count + 1)))


def batch(endpoint, *arguments, file="rows.txt", **variables):
    return toolhand("batch", file, *at(endpoint), *arguments, **variables)


def prompts(name, data, template=None):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return [(row.fault and f"! {row.fault}") or row.prompt for row in Rows(Path(name), template)]


FIRST, SECOND = "请把这句话翻译成英文，谢谢", "今天的天气怎么样"


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", f"{FIRST}\n\n{SECOND}"),
        ("a.jsonl", f'{{"id": 1, "Prompt": "{FIRST}"}}\n\n"{SECOND}"\n'),
        ("a.csv", f'id,prompt\n1,"{FIRST}"\n,\n2,{SECOND}\n'),
        ("A.CSV", f"ID; PROMPT \n1;{FIRST}\n2;{SECOND};\n"),
        ("a.csv", f"sep=;\nid,x;prompt\n1;{FIRST}\n2;{SECOND}\n"),
        ("a.csv", f'id, prompt\n1, "{FIRST}"\n2, {SECOND} \n'),
        ("a.tsv", f"id\tprompt\n1\t{FIRST}\n2\t{SECOND}\n"),
    ],
)
def test_files_as_people_save_them(name, text, newline, codec):
    assert prompts(name, text.replace("\n", newline).encode(codec)) == [FIRST, SECOND]


def test_an_ascii_beginning_does_not_decide_the_encoding():
    assert prompts("a.txt", ("hello\n" * 30_000 + FIRST).encode("gbk"))[-1] == FIRST


@given(
    st.lists(
        st.text('ab中,;"\n \t|', max_size=8).map("问题是什么{}".format), min_size=1, max_size=4
    ),
    st.sampled_from(",;\t"),
)
def test_any_cell_that_the_csv_module_writes_is_read_back(tmp_path_factory, cells, delimiter):
    path = tmp_path_factory.mktemp("rows") / "a.csv"
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([["id", "prompt"], *enumerate(cells)])
    assert [row.prompt for row in Rows(path, None)] == [cell.strip() for cell in cells]


def test_templates_fill_fields_once_and_leave_json_alone():
    template = 'Rate {Title} ({n}) as {"stars": 1}'
    assert prompts("a.jsonl", '{"title": "{n}", "n": [1]}', template) == [
        'Rate {n} ([1]) as {"stars": 1}'
    ]
    assert prompts("a.txt", "猫猫很可爱", "Translate: {line}") == ["Translate: 猫猫很可爱"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", '{"prompt": ', "not one JSON value"),
        ("a.jsonl", '{"text": "a"}', "no 'prompt' among: text"),
        ("a.jsonl", '{"prompt": " "}', "empty"),
        ("a.csv", "prompt\nyes, and no", "more cells"),
    ],
)
def test_a_bad_row_fails_alone(name, text, cause):
    bad, good = prompts(name, text + '\n"fine"\n')
    assert cause in bad and good == "fine"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", "id,text\n1,a", "no 'prompt' among: id, text"),
        ("a.csv", "prompt,Prompt\na,b", "Two columns"),
        ("a.csv", 'prompt\n"open\nmore\n', "Check its quotes"),
        ("a.json", '[\n{"prompt": "a"}\n]', "JSON array"),
        ("a.xlsx", b"PK\x03\x04\x00\x00\x08\x01\x02" * 9, "cannot be read as a workbook"),
    ],
)
def test_a_bad_file_is_refused(name, data, cause):
    with pytest.raises(UsageError, match=cause):
        prompts(name, data)


def test_a_failed_row_is_recorded_and_retry_does_only_that_row():
    numbered(5)
    with serve(then=lambda r: refusal("Too rude") if "n3" in echo(r) else echo(r)) as endpoint:
        done = batch(endpoint)
        assert (done.returncode, "4 of 5 done · 1 failed · 240 tokens" in done.stderr) == (1, True)
        assert "Too rude" in results()[2]["error"]
        assert (batch(endpoint).returncode, len(endpoint.requests)) == (1, 5)
    with serve(then=echo) as endpoint:
        assert (batch(endpoint, "--retry").returncode, len(endpoint.requests)) == (0, 1)
    assert [line["text"] for line in results()] == [f"re: n{n}" for n in range(1, 6)]


def test_the_total_cost_counts_earlier_runs_and_a_torn_line_is_done_again():
    numbered(3)
    with serve(then=lambda r: completion(r, echo(r), usage={"cost": 0.25})) as endpoint:
        batch(endpoint)
        RESULTS.write_bytes(RESULTS.read_bytes()[:-9])
        assert "3 of 3 done · 0 tokens · $0.7500" in batch(endpoint).stderr
    assert (len(endpoint.requests), len(results())) == (4, 3)


def test_a_wrong_key_stops_the_batch_and_fails_no_row():
    numbered(100)
    with serve(then=refusal("Bad key", 401)) as endpoint:
        done = batch(endpoint, "--concurrency", "2")
    assert (done.returncode, "401" in done.stderr, results()) == (1, True, [])
    assert len(endpoint.requests) == 2


def test_results_of_other_rows_or_another_program_are_left_alone():
    numbered(2)
    with serve(then=echo) as endpoint:
        batch(endpoint)
        before = RESULTS.read_bytes()
        Path("rows.txt").write_text("new\nn1\nn2")
        assert "has changed" in batch(endpoint).stderr and RESULTS.read_bytes() == before
        Path("other.jsonl").write_text('{"row": 1, "seat": 2}')
        assert "not a batch result" in batch(endpoint, "-o", "other.jsonl").stderr
    assert Path("other.jsonl").read_text() == '{"row": 1, "seat": 2}'


def test_every_row_waits_out_a_429_and_none_fails():
    numbered(120)
    room, refused = threading.BoundedSemaphore(3), []

    def limited(request):
        if not room.acquire(blocking=False):
            refused.append(request)
            return refusal("Slow down", 429, **{"retry-after-ms": "20"})
        time.sleep(0.01)
        room.release()
        return echo(request)

    with serve(then=limited) as endpoint:
        assert batch(endpoint, "--concurrency", "60").returncode == 0
    assert len(results()) == 120 and 0 < len(refused) < 150


@pytest.mark.live
def test_ten_thousand_rows_killed_halfway_end_with_one_result_each():
    numbered(10_000)
    with serve(then=echo) as endpoint:
        first = subprocess.Popen([*COMMAND, "batch", "rows.txt", *at(endpoint)])
        until(lambda: len(endpoint.requests) > 100)
        assert "Another batch" in batch(endpoint).stderr
        until(lambda: len(endpoint.requests) > 5000)
        first.kill()
        first.wait()
        assert batch(endpoint).returncode == 0
    assert [(r["row"], r["text"]) for r in results()] == [
        (n, f"re: n{n}") for n in range(1, 10_001)
    ]
    assert len(endpoint.requests) <= 10_008


@pytest.mark.live
def test_a_write_that_was_under_way_is_not_repeated_and_waits_for_a_decision():
    numbered(12)
    Path("tools.py").write_text(TOOLS)
    ledger, flags = Path("ledger"), ["--tools", "tools.py", "--allow", "pay", "--concurrency", "4"]
    ledger.touch()
    with serve(then=look_then_pay(0.5)) as endpoint:
        command = [*COMMAND, "batch", "rows.txt", *at(endpoint), *flags]
        first = subprocess.Popen(command, env=os.environ | {"LEDGER": "ledger"})
        until(lambda: "pay n5" in ledger.read_text())
        first.kill()
        first.wait()
        assert batch(endpoint, *flags, LEDGER="ledger").returncode == 3
        paid = Counter(line for line in ledger.read_text().splitlines() if "pay" in line)
        assert set(paid.values()) == {1}
        for line in (line for line in results() if line["status"] == "paused"):
            (pending,) = line["pending"]
            assert pending["reason"] == "outcome unknown"
            toolhand("resume", line["session"], *at(endpoint), "--deny", pending["id"])
        assert batch(endpoint, *flags, "--retry", LEDGER="ledger").returncode == 0
    assert len(results()) == 12 and ledger.read_text().count("pay") == paid.total()
