"""Runs the Chinese tutorial as one program, which must print the output that the page shows."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from endpoint import serve
from smtp import smtp_server

from toolhand.testing import call

PAGE = (Path(__file__).parent.parent / "docs/tutorial.zh-CN.md").read_text("utf-8")
# Should the page stop following the environment, it fails before it looks up an outside host.
# A terminal shows what is typed, and a pipe does not.
PRELUDE = """
import builtins, sys

def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        assert arguments[0] == "127.0.0.1", arguments
    if event == "socket.connect":
        assert arguments[1][0] == "127.0.0.1", arguments

def input(prompt):
    print(typed := builtins.input(prompt))
    return typed

sys.addaudithook(stay_on_loopback)
"""
BY_REGION = "SELECT region, sum(yuan) FROM sales GROUP BY region ORDER BY 2 DESC"


def last(request):
    return request["messages"][-1]["content"]


def rows(result):
    return [json.loads(line) for line in result.splitlines()[1:-1]]


def after(expected, reply):
    """A reply that is given only to a last message that holds `expected`."""
    return lambda request: reply if expected in last(request) else f"Unexpected: {last(request)}"


def mail(body):
    return call("send_email", to=["director@example.com"], subject="销售数据", body=body)


SCRIPT = [
    {"reasoning_content": "要查气温。", "tool_calls": [{"id": "c1", **call("get_temperature", city="北京")}]},
    lambda request: f"北京现在 {last(request)} 度。",
    call("get_temperature", city="上海"),
    lambda request: f"上海现在 {last(request)} 度。",
    call("get_temperature", city="拉萨"),
    after("KeyError", "抱歉，我查不到拉萨的气温。"),
    call("get_weather", city="杭州"),
    after("Open-Meteo", "杭州正在下小雨，带把伞吧。"),
    call("read_file", path="待办.md"),
    after("订会议室", call("edit_file", path="待办.md", old="[ ] 订会议室", new="[x] 订会议室")),
    "已经勾掉了。",
    call("search_web", query="周报怎么写"),
    after("fjords.example", "先写结论，再列数据，最后写下周计划。"),
    call("read_file", path="待办.md"),
    after("写周报", call("search_web", query="写周报 模板")),
    after("不要发到网上", "好的，不搜了。你还剩一件事：写周报。"),
    call("describe_database"),
    after("yuan", call("query_database", sql=BY_REGION)),
    lambda request: "{}卖得最好，共 {} 元。".format(*rows(last(request))[0]),
    call("query_database", sql="SELECT sum(yuan), email FROM sales, staff"),
    after('13000,"director@example.com"', mail("合计 13000 元。")),
    after("按区域分开写", call("query_database", sql=BY_REGION)),
    lambda request: mail("，".join(f"{region} {yuan} 元" for region, yuan in rows(last(request))) + "。"),
    after("Sent", "邮件已经发给销售总监。"),
]  # fmt: skip


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.S))


def test_the_tutorial_prints_and_sends_what_it_says(web, tmp_path):
    (tmp_path / "page.py").write_text(PRELUDE + blocks("python"), "utf-8")
    with serve(*SCRIPT) as endpoint, smtp_server(tmp_path) as mailbox:
        variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
        variables |= {"DEEPSEEK_API_KEY": "k", "DEEPSEEK_BASE_URL": endpoint.url, "PYTHONUTF8": "1"}
        done = subprocess.run(
            [sys.executable, "page.py"], cwd=tmp_path, input="按区域分开写\ny\n",
            env=variables | mailbox.settings, capture_output=True, encoding="utf-8",
        )  # fmt: skip
    assert (done.returncode, done.stderr) == (0, "")
    printed = done.stdout.replace(str(tmp_path), "…")
    assert [line.rstrip() for line in printed.splitlines()] == blocks("text").splitlines()
    assert len(endpoint.requests) == len(SCRIPT)

    by_hand, with_its_result, generated, _, imported = endpoint.requests[:5]
    assert with_its_result["messages"][1]["reasoning_content"] == "要查气温。"
    written, made = (request["tools"][0]["function"] for request in (by_hand, generated))
    assert made["description"] == written["description"]
    assert made["parameters"]["properties"] == written["parameters"]["properties"]
    assert imported["messages"][-2]["content"] == "北京现在 -2 度。"

    assert [query["q"] for query in web.sent if "q" in query] == ["周报怎么写"]
    assert any(query.get("name") == "杭州" for query in web.sent)
    sent = [(mail["To"], mail.get_content().strip()) for mail in mailbox.mails]
    assert sent == [("director@example.com", "华东 8300 元，华南 4700 元。")]
