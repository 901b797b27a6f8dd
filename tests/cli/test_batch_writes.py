"""Whatever happens between two runs of a batch, a write is not repeated."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from command import COMMAND, at
from endpoint import refusal, serve

from toolhand import Session, ToolhandError, UsageError
from toolhand.cli.main import toolhand
from toolhand.cli.settings import home
from toolhand.testing import call

pytestmark = pytest.mark.usefixtures("in_empty_folder")
RESULTS = Path("rows.txt.results.jsonl")
FORMAT_1 = Path(__file__).parent / "batch-format-1"
TOOLS = """
import os
from toolhand import tool

@tool(effect="write")
def pay(who: str, seconds: float = 0) -> str:
    with open("ledger", "a") as ledger:
        ledger.write(who + "\\n")
    if os.environ.get("CRASH_ON") == who:
        os._exit(9)
    return f"paid {who}"
"""


def pay_then_answer(request):
    last = request["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("pay", who=last["content"])


@pytest.fixture(scope="module")
def endpoint():
    with serve(then=pay_then_answer) as endpoint:
        yield endpoint


def arguments(endpoint, file="rows.txt", allow=True):
    allowed = ["--allow", "pay"] if allow else []
    return ["batch", file, *at(endpoint), "--tools", "tools.py", "--concurrency", "1", *allowed]


def batch(endpoint, *flags, **options):
    Path("tools.py").write_text(TOOLS)
    return CliRunner().invoke(
        toolhand, [*arguments(endpoint, **options), *flags], catch_exceptions=False
    )


def lines(path=RESULTS):
    return sorted(map(json.loads, path.read_bytes().splitlines()), key=lambda line: line["row"])


def statuses():
    return [line["status"] for line in lines()]


def paid():
    return Path("ledger").read_text().split()


@pytest.fixture(scope="module")
def crashed_once(endpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crashed")
    (folder / "rows.txt").write_text("ann\nbob\n")
    (folder / "tools.py").write_text(TOOLS)
    (folder / "home").mkdir()
    variables = os.environ | {"CRASH_ON": "ann", "TOOLHAND_HOME": "home"}
    done = subprocess.run([*COMMAND, *arguments(endpoint)], cwd=folder, env=variables)
    assert done.returncode == 9
    return folder


@pytest.fixture
def crashed(crashed_once, tmp_path, monkeypatch):
    """A batch that died in its first row's write, so no row has a result."""
    shutil.copytree(crashed_once, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("TOOLHAND_HOME", "home")


@pytest.mark.parametrize("flags", [[], ["--retry"]])
@pytest.mark.parametrize("rows", ["cy\nann\nbob", "bob\nann", "bob"])
def test_an_interrupted_row_that_has_moved_is_refused(crashed, endpoint, rows, flags):
    Path("rows.txt").write_text(rows)
    with pytest.raises(UsageError, match=r"Row 1 has changed or moved.*may have written"):
        batch(endpoint, *flags)
    assert paid() == ["ann"]
    Path("rows.txt").write_text("ann\nbob")
    batch(endpoint, *flags)
    assert (paid(), statuses()) == (["ann", "bob"], ["paused", "done"])


def test_an_identical_row_above_adds_only_its_own_write(crashed, endpoint):
    Path("rows.txt").write_text("ann\nann\nbob")
    batch(endpoint)
    assert (paid(), statuses()) == (["ann", "ann", "bob"], ["paused", "done", "done"])


def test_rows_with_one_prompt_are_told_apart_by_their_fields(endpoint):
    Path("rows.csv").write_text("id,prompt\n1,ann\n")
    batch(endpoint, file="rows.csv")
    Path("rows.csv").write_text("id,prompt\n0,ann\n1,ann\n")
    with pytest.raises(UsageError, match="changed or moved"):
        batch(endpoint, file="rows.csv")
    assert paid() == ["ann"]


def test_a_copy_without_hidden_files_goes_on(crashed, endpoint):
    os.mkdir("copy")
    for name in ("rows.txt", RESULTS):
        shutil.copy(name, "copy")
    batch(endpoint, file="copy/rows.txt")
    assert paid() == ["ann", "bob"]
    assert [line["status"] for line in lines("copy" / RESULTS)] == ["paused", "done"]


def test_a_row_waits_for_the_home_that_has_its_session(crashed, endpoint, monkeypatch):
    os.mkdir("other")
    monkeypatch.setenv("TOOLHAND_HOME", "other")
    for flags in ([], ["--retry"], ["--retry"]):
        done = batch(endpoint, *flags)
        assert (paid(), statuses()) == (["ann", "bob"], ["failed", "done"])
        assert done.exit_code == 1 and "TOOLHAND_HOME" in lines()[0]["error"]
    monkeypatch.setenv("TOOLHAND_HOME", "home")
    batch(endpoint, "--retry")
    assert (paid(), statuses()) == (["ann", "bob"], ["paused", "done"])


def test_a_row_whose_session_is_deleted_runs_only_when_its_line_is_too(crashed, endpoint):
    batch(endpoint)
    first, second = lines()
    Session.delete(home.store(), first["session"])
    batch(endpoint, "--retry")
    assert (paid(), statuses()) == (["ann", "bob"], ["failed", "done"])
    RESULTS.write_text(json.dumps(second) + "\n")
    batch(endpoint)
    assert (paid(), statuses()) == (["ann", "bob", "ann"], ["done", "done"])


def test_a_retry_that_stops_early_keeps_the_record_of_a_write(endpoint):
    Path("rows.txt").write_text("ann")
    with serve(call("pay", who="ann"), refusal("No"), then=refusal("Bad key", 401)) as failing:
        assert batch(failing).exit_code == 1
        with pytest.raises(ToolhandError, match="401"):
            batch(failing, "--retry")
    Path("rows.txt").write_text("bob\nann")
    with pytest.raises(UsageError, match="changed or moved"):
        batch(endpoint, "--retry")
    assert paid() == ["ann"]


def test_deleting_the_results_starts_over(crashed, endpoint):
    RESULTS.unlink()
    assert batch(endpoint).exit_code == 0
    assert (paid(), statuses()) == (["ann", "ann", "bob"], ["done", "done"])


def test_no_write_starts_once_the_results_have_been_replaced():
    def replace_then_pay(request):
        shutil.copy(RESULTS, "saved")
        os.replace("saved", RESULTS)
        return pay_then_answer(request)

    Path("rows.txt").write_text("ann")
    with serve(then=replace_then_pay) as editing, pytest.raises(ToolhandError, match="replaced"):
        batch(editing)
    assert not Path("ledger").exists()


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    """hello is done, ann waits for approval, bob's write was under way, and cy has not begun."""
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("TOOLHAND_HOME", str(tmp_path))
    Path("ledger").touch()


@pytest.mark.parametrize("has_hidden_id", [True, False])
def test_format_1_goes_on(format_1, endpoint, has_hidden_id):
    if not has_hidden_id:
        Path(f".{RESULTS}.id").unlink()
    assert batch(endpoint).exit_code == 3
    assert (paid(), statuses()) == (["cy"], ["done", "paused", "paused", "done"])
    _, ann, bob, _ = lines()
    assert bob["pending"][0]["reason"] == "outcome unknown"
    Session("sessions.db", ann["session"]).approve(ann["pending"][0]["id"])
    Session("sessions.db", bob["session"]).deny(bob["pending"][0]["id"])
    assert batch(endpoint, "--retry", allow=False).exit_code == 0
    assert (paid(), statuses()) == (["cy", "ann"], ["done"] * 4)


def test_format_1_goes_on_when_no_line_names_a_session(format_1, endpoint):
    RESULTS.write_text("")
    batch(endpoint)
    assert "bob" not in paid() and statuses()[2] == "paused"


def test_format_1_refuses_an_interrupted_row_that_has_moved(format_1, endpoint):
    Path("rows.txt").write_text("hello\nann\ncy\nbob")
    with pytest.raises(UsageError, match="Row 3 has changed or moved"):
        batch(endpoint)
    assert paid() == []


def test_format_1_refuses_a_home_without_its_sessions(format_1, endpoint):
    Path("sessions.db").unlink()
    with pytest.raises(UsageError, match="TOOLHAND_HOME"):
        batch(endpoint)
    assert paid() == []


def test_format_1_goes_on_under_a_name_that_is_now_refused(format_1, endpoint):
    RESULTS.rename("out.csv")
    Path(f".{RESULTS}.id").rename(".out.csv.id")
    batch(endpoint, "-o", "out.csv")
    assert (paid(), len(lines(Path("out.csv")))) == (["cy"], 4)


def test_a_row_that_goes_on_keeps_its_root_and_instructions():
    Path("rows.txt").write_text("Write")
    Path("out").mkdir()
    with serve(call("write_file", path="a", content="b"), "Done") as endpoint:
        batch(endpoint, "--root", "out", "--instructions", "Be brief.")
        batch(endpoint, "--retry", "--allow", "write_file")
    assert statuses() == ["done"] and Path("out/a").read_text() == "b"
    assert endpoint.requests[-1]["messages"][0]["content"].startswith("Be brief.")
