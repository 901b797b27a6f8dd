"""A batch on a real Temporal server does not repeat a write."""

import asyncio
import json
import subprocess
import zlib
from pathlib import Path

import pytest
from command import COMMAND, at, toolhand
from endpoint import serve
from temporal_world import look_then_pay, until

from toolhand.cli.batch.rows import Row
from toolhand.cli.batch.workflows import WorkflowRunner
from toolhand.integrations.temporal import Workers

pytestmark = [pytest.mark.live, pytest.mark.usefixtures("in_empty_folder")]
RESULTS = Path("rows.txt.results.jsonl")


def statuses():
    return [json.loads(line)["status"] for line in RESULTS.read_text().splitlines()]


def test_an_interrupted_row_goes_on_only_in_its_workflow(fleet):
    Path("rows.txt").write_text("ann")
    with serve(then=look_then_pay(0.5)) as endpoint:
        fleet.start(endpoint, "--allow", "pay")
        first = subprocess.Popen([*COMMAND, "batch", "rows.txt", *fleet.flags])
        until(lambda: "pay ann" in fleet.ledger)
        first.kill()
        first.wait()
        here = [*at(endpoint), "--tools", "tools.py", "--allow", "pay"]
        assert "may have written" in toolhand("batch", "rows.txt", *here, LEDGER="ledger").stderr
        Path("rows.txt").write_text("bob\nann")
        assert "changed or moved" in toolhand("batch", "rows.txt", *fleet.flags, "--retry").stderr
        Path("rows.txt").write_text("ann")
        assert toolhand("batch", "rows.txt", *fleet.flags, "--retry").returncode == 0
    assert (fleet.ledger, statuses()) == (["look ann", "pay ann"], ["done"])


def test_a_row_does_not_run_before_it_is_recorded(fleet):
    def disk_is_full():
        raise OSError

    async def run():
        runner = WorkflowRunner(Workers(fleet.address, queue=fleet.queue))
        with pytest.raises(OSError):
            await runner.begin(Row(1, "ann"), "unrecorded", disk_is_full)
        await runner.begin(Row(2, "bob"), "recorded", lambda: None)

    with serve(then=look_then_pay()) as endpoint:
        fleet.start(endpoint, "--allow", "pay")
        asyncio.run(run())
    assert fleet.ledger == ["look bob", "pay bob"]


def test_format_1_rejoins_its_workflows(fleet):
    Path("rows.txt").write_text("ann\nbob")
    RESULTS.touch()
    Path(f".{RESULTS}.id").write_text("0123456789ab")
    with serve(then=look_then_pay()) as endpoint:
        fleet.start(endpoint, "--allow", "pay")
        session = f"batch-0123456789ab-1-{zlib.crc32(b'ann'):x}"
        asyncio.run(Workers(fleet.address, queue=fleet.queue).arun("ann", session=session))
        assert toolhand("batch", "rows.txt", *fleet.flags).returncode == 0
    assert (fleet.ledger.count("pay ann"), statuses()) == (1, ["done", "done"])
