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

from toolhand.testing import call

HERE = Path(__file__).parent


def delegating_model(request):
    """Hands the job to the clerk, and as the clerk does it."""
    if request["tools"][0]["function"]["name"] != "clerk":
        return sales_model(request)
    last = request["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("clerk", task="发销售数据")


SCRIPT = """
import random
tables = together(describe_database, [{}, {"table": "sales"}])
try:
    send_email(to=["director@example.com"], subject=str(random.random()), body=tables[1])
except RuntimeError as error:
    assert "outcome is unknown" in str(error)
assert describe_database() == tables[0]
"""


def scripting_model(request):
    last = request["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("run_script", code=SCRIPT)


# For each of crashing.py's AGENTS: its model, and how many replies the job takes.
VARIANTS = {
    "alone": (sales_model, 4),
    "child": (delegating_model, 6),
    "script": (scripting_model, 6),
}


@pytest.mark.skipif(os.name == "nt", reason="needs fork and SIGKILL")
@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("variant", "store", "kills"),
    [
        ("alone", "sqlite", 3),
        pytest.param("alone", "sqlite", 200, marks=pytest.mark.live),
        pytest.param("alone", "postgres", 40, marks=pytest.mark.live),
        pytest.param("script", "sqlite", 40, marks=pytest.mark.live),
        pytest.param("child", "sqlite", 40, marks=pytest.mark.live),
        pytest.param("child", "postgres", 40, marks=pytest.mark.live),
    ],
)
def test_kills(tmp_path, request, variant, store, kills):
    model, replies = VARIANTS[variant]
    location = request.getfixturevalue("postgres_url") if store == "postgres" else "{}.db"
    subprocess.run(
        [sys.executable, HERE.parent.parent / "examples/sales_data.py"], cwd=tmp_path, check=True
    )
    with serve(then=model) as endpoint, smtp_server(tmp_path) as mailbox:
        printed = subprocess.check_output(
            [sys.executable, HERE / "crashing.py", endpoint.url, str(kills), variant, location],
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
        assert trial["kept_every_fact"] and trial["replies"] == replies, trial
    assert len(trials) == kills
    if kills >= 40:
        assert any(trial["unknown"] for trial in trials), "no kill came during the write"
    if kills < 200:  # too few to be sure of meeting every case
        return
    assert len({trial["stored"] for trial in trials}) >= 12
    assert any(trial["unknown"] and senders.count(trial["sender"]) == 2 for trial in trials)
