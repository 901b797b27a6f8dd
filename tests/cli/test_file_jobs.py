"""Ordinary jobs on large files take few requests and few tokens, with the default tools."""

import io
import json
import re

import openpyxl
import pytest
from documents import pdf
from smtp import smtp_server

from toolhand import Agent
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("in_empty_folder")
BYTES_PER_TOKEN = 3  # of a request's JSON; real tokenizers fit more


def cheaply(prompt, *replies):
    model = ScriptedModel(*replies)
    result = Agent(model, AgentBuilder().toolset.values(), approve=lambda _: True).run(prompt)
    assert [one.text for one in result.calls if one.error] == [] and len(model.requests) <= 5
    sent = json.dumps(model.requests, separators=(",", ":"), ensure_ascii=False)
    assert len(sent.encode()) / BYTES_PER_TOKEN <= 10_000
    return result.text


def last_result(request):
    return request["messages"][-1]["content"]


def test_a_one_line_change_in_2700_lines(tmp_path):
    lines = [f"option_{n} = compute({n}, scale=2)  # see the manual\r\n" for n in range(2700)]
    lines[1900] = "TIMEOUT = 30\r\n"
    (tmp_path / "app.py").write_bytes("".join(lines).encode())

    def read_around(request):
        path, number, _ = last_result(request).split(":")
        return call("read_file", path=path, line=int(number) - 3, count=7)

    def change(request):
        old = last_result(request).split("\n")[3]
        return call("edit_file", path="app.py", old=old, new="TIMEOUT = 60")

    search = call("search_files", pattern="timeout")
    cheaply("Make the timeout 60.", search, read_around, change, "Done")
    lines[1900] = "TIMEOUT = 60\r\n"
    assert (tmp_path / "app.py").read_bytes() == "".join(lines).encode()


def test_three_errors_in_a_20_mb_log(tmp_path):
    calm = b"2027-01-04 09:00:00 INFO request served in 12 ms.\n" * 140_000
    causes = [b"disk full", b"lost connection", b"out of memory"]
    (tmp_path / "app.log").write_bytes(b"".join(calm + b"ERROR %b\n" % cause for cause in causes))
    search = call("search_files", pattern="error|fatal", path="app.log")
    answer = cheaply("What went wrong?", call("list_files"), search, last_result)
    assert re.findall(r":(\d+): ERROR (.*)", answer) == [
        ("140001", "disk full"),
        ("280002", "lost connection"),
        ("420003", "out of memory"),
    ]


def test_a_fact_on_page_40_of_a_pdf(tmp_path):
    pages = ["The harbour was calm, and the boats came in on time. " * 40] * 60
    pages[39] += "\nThe warranty lasts 26 months."
    (tmp_path / "manual.pdf").write_bytes(pdf(*pages))
    search = call("search_files", pattern="warranty", path="manual.pdf")

    def read_there(request):
        return call("read_file", path="manual.pdf", page=int(last_result(request).split()[1][:-1]))

    assert "26 months" in cheaply("How long is the warranty?", search, read_there, last_result)


def as_csv(result):
    return "\n".join(
        ",".join(map(str, json.loads(line)))
        for line in result.splitlines()
        if line.startswith('["')
    )


def gbk_sales(folder):
    rows = '007,北京,"1,200"\r\n008,上海,30\r\n' * 25_000
    (folder / "销售.csv").write_bytes(f"销售报表\r\n编号,城市,金额\r\n{rows}".encode("gbk"))
    return "销售.csv", "销售"


def two_sheets(folder):
    book = openpyxl.Workbook()
    book.active.title = "订单"
    for row in ["店", "金额"], ["01", 10_000_000], ["02", 750_000], ["01", 20_000_000]:
        book.active.append(row)
    shops = book.create_sheet("门店")
    for row in ["店", "城市"], ["01", "北京"], ["02", "上海"]:
        shops.append(row)
    book.save(folder / "销售.xlsx")
    return "销售.xlsx", "订单 JOIN 门店 USING (店)"


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("make", [gbk_sales, two_sheets])
def test_sales_by_city_are_mailed_as_a_workbook(tmp_path, monkeypatch, make):
    path, tables = make(tmp_path)
    sql = f"SELECT 城市, sum(金额) 总额 FROM {tables} GROUP BY 1 ORDER BY 2"
    with smtp_server(tmp_path) as mailbox:
        for name, value in mailbox.settings.items():
            monkeypatch.setenv(name, value)
        cheaply(
            "按城市汇总销售额，发给 boss@example.com",
            call("read_file", path=path),
            call("query_tables", paths=[path], sql=sql),
            lambda request: call(
                "write_file", path="汇总.xlsx", content=as_csv(last_result(request))
            ),
            call(
                "send_email",
                to=["boss@example.com"],
                subject="汇总",
                body="见附件",
                attachments=["汇总.xlsx"],
            ),
            "已发送。",
        )
    (attachment,) = mailbox.mails[0].iter_attachments()
    sheet = openpyxl.load_workbook(io.BytesIO(attachment.get_content())).active
    assert list(sheet.values) == [("城市", "总额"), ("上海", 750_000), ("北京", 30_000_000)]
