"""Kills a real process with SIGKILL at seeded points in the sales job, and resumes it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from endpoint import serve
from sales_job import sales_model
from smtp import smtp_server

HERE = Path(__file__).parent


@pytest.mark.skipif(os.name == "nt", reason="needs fork and SIGKILL")
@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("kills", [25, pytest.param(200, marks=pytest.mark.live)])
def test_kills(tmp_path, kills):
    subprocess.run(
        [sys.executable, HERE.parent.parent / "examples/sales_data.py"], cwd=tmp_path, check=True
    )
    with serve(then=sales_model) as endpoint, smtp_server(tmp_path) as mailbox:
        printed = subprocess.check_output(
            [sys.executable, HERE / "crashing.py", endpoint.url, str(kills)],
            cwd=tmp_path,
            env=os.environ | mailbox.settings,
        )
    trials = list(map(json.loads, printed.splitlines()))
    senders = [mail["From"] for mail in mailbox.mails]
    for trial in trials:
        sent = senders.count(trial["sender"])
        assert trial["killed"] and trial["answered"], trial
        assert sent <= trial["approvals"] <= 1 + trial["unknown"], trial
        assert sent == 1 or trial["unknown"], trial
        assert trial["kept_every_fact"] and trial["replies"] == 4, trial
    assert len(trials) == kills
    if kills < 200:  # too few to be sure of meeting every case
        return
    assert len({trial["stored"] for trial in trials}) >= 12
    assert any(trial["unknown"] and senders.count(trial["sender"]) == 2 for trial in trials)
