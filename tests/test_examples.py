"""Runs examples/, and every ```python block of the docs, against a scripted endpoint."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from endpoint import serve
from sales_job import sales_model
from smtp import smtp_server

from toolhand.testing import call

ROOT = Path(__file__).parent.parent
HAVE_THEIR_OWN_TESTS = {"tutorial.zh-CN.md", "web-services.md"}
PAGES = [
    page
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8") and page.name not in HAVE_THEIR_OWN_TESTS
]


def run(program, endpoint, folder, typed="", **variables):
    variables |= {"DEEPSEEK_API_KEY": "k", "DEEPSEEK_BASE_URL": endpoint.url, "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, program], cwd=folder, input=typed, env=os.environ | variables,
        capture_output=True, encoding="utf-8",
    )  # fmt: skip
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def echo(request):
    return f"Answer: {request['messages'][-1]['content']}"


@pytest.mark.parametrize(
    ("name", "first", "printed"),
    [
        ("weather", call("get_temperature", city="北京"), "Answer: -2"),
        ("hand_written_schema", call("track_order", order="A17"), "已发货"),
        ("streaming", {"reasoning_content": "Hm.", "tool_calls": [call("multiply", a=1234, b=5678)]},
         r"Hm\.\nmultiply.*\nAnswer: 7006652\n100 tokens in, 20 out, cost \d"),
    ],
)  # fmt: skip
def test_example(name, first, printed, tmp_path):
    with serve(first, echo) as endpoint:
        assert re.search(printed, run(ROOT / f"examples/{name}.py", endpoint, tmp_path))


def test_chat(tmp_path):
    with serve("Hello", call("write_file", path="a", content=""), "I cannot") as endpoint:
        assert (
            run(ROOT / "examples/chat.py", endpoint, tmp_path, "Hi\nWrite\n") == "Hello\nI cannot\n"
        )
    assert len(endpoint.requests[-1]["messages"]) == 6


@pytest.mark.parametrize("typed", ["y", "n"])
def test_sales(typed, tmp_path):
    with serve(then=sales_model) as endpoint, smtp_server(tmp_path) as mailbox:
        run(ROOT / "examples/sales_data.py", endpoint, tmp_path)
        printed = run(ROOT / "examples/sales.py", endpoint, tmp_path, typed, **mailbox.settings)
    with closing(sqlite3.connect(tmp_path / "sales.db")) as database:
        body = f"合计 {sum(yuan for (yuan,) in database.execute('SELECT yuan FROM sales'))} 元"
    assert body in printed
    sent = [(mail["To"], mail.get_content().strip()) for mail in mailbox.mails]
    assert sent == [("director@example.com", body)] * (typed == "y")


def obliging(request):
    """Uses the first tool that the docs' examples would, then answers."""
    known = {
        "add": {"a": 2, "b": 3},
        "refund": {"order": "A17"},
        "orders": {"status": "late"},
        "billing": {"task": "Refund A17"},
        "pick_colour": {"choices": ["blue"]},
        "final_answer": {"name": "扬州", "people": 4},
    }
    offered = [
        t["function"]["name"] for t in request.get("tools", []) if t["function"]["name"] in known
    ]
    if offered and request["messages"][-1]["role"] == "user":
        return call(offered[-1], **known[offered[-1]])
    return "Done."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_docs(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)
    (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
    shutil.copy(ROOT / "docs/chat.png", tmp_path / "receipt.png")
    with serve(then=obliging) as endpoint:
        run(ROOT / "examples/sales_data.py", endpoint, tmp_path)
        run("page.py", endpoint, tmp_path, SMTP_HOST="127.0.0.1", SMTP_USER="bot@example.com")
