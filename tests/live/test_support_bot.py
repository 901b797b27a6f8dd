"""examples/support_bot.py on two server processes and PostgreSQL, with Chromium and many users."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import uuid
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import httpx2
import psycopg
import pytest
from endpoint import DROP, HANG, Raw, event, refusal, serve
from yarl import URL
lazy from playwright.sync_api import expect, sync_playwright

from toolhand.testing import call

pytestmark = pytest.mark.live

ROOT = Path(__file__).parent.parent.parent
ONLY_LOOPBACK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
BUSY = "I am still working on your last request."
MARKUP = "<img src=x onerror=\"document.title='run'\"><b>你好</b>"
USERS = 200
HELD_SESSIONS = """SELECT 1 FROM pg_locks JOIN pg_database ON oid = database
    WHERE locktype = 'advisory' AND datname = current_database()"""


def model(request):
    """Follows "Refund DOLLARS [of ORDER]", looking the order up if need be, and repeats all else."""
    messages = request["messages"]
    start = max(at for at, message in enumerate(messages) if message["role"] == "user")
    prompt = messages[start]["content"]
    results = [message["content"] for message in messages[start:] if message["role"] == "tool"]
    if not (asked := re.match(r"Refund (\d+)(?: of (\d+))?", prompt)):
        return f"You said {prompt}"
    if not results:
        return call("list_orders")
    if len(results) == 1:
        order = asked[2] or json.loads(results[0])[0]["id"]
        return call("refund", order=int(order), dollars=int(asked[1]))
    return f"You had {results[0]}. {results[1]}"


def wait_until(condition):
    for _ in range(1200):
        if value := condition():
            return value
        time.sleep(0.05)
    raise TimeoutError


@contextmanager
def bot_process(variables):
    with socket.create_server(("127.0.0.1", 0), backlog=USERS) as listener:
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "--app-dir",
            ROOT / "examples",
            "support_bot:app",
        ]
        command += ["--fd", str(listener.fileno()), "--log-level", "warning"]
        process = subprocess.Popen(
            command, env=os.environ | variables, pass_fds=[listener.fileno()]
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield SimpleNamespace(url=url, process=process)
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def shop():
    if not (admin := os.environ.get("TEST_POSTGRES_ADMIN")):
        pytest.skip("Run it under .ci/databases.")
    name = f"shop_{uuid.uuid4().hex}"
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    url = str(URL(admin).with_path(name))
    with ExitStack() as stack:
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        page = (ROOT / "docs/web-services.md").read_text("utf-8")
        database.execute(re.search(r'"(CREATE TABLE orders.*?)"', page, re.S)[1])
        endpoint = stack.enter_context(serve(then=model))
        variables = {"DATABASE_URL": url, "SECRET_KEY": uuid.uuid4().hex}
        variables |= {"DEEPSEEK_API_KEY": "k", "DEEPSEEK_BASE_URL": endpoint.url}
        one, other = (stack.enter_context(bot_process(variables)) for _ in range(2))
        for server in (one, other):
            httpx2.get(server.url, timeout=60, trust_env=False).raise_for_status()
        yield SimpleNamespace(
            url=url, database=database, endpoint=endpoint, variables=variables,
            one=one.url, other=other.url,
        )  # fmt: skip


@pytest.fixture(autouse=True)
def afresh(shop):
    shop.database.execute("DELETE FROM orders")
    shop.endpoint.requests.clear()
    shop.endpoint.replies = iter(())


def refunds(shop):
    return [row[0] for row in shop.database.execute("SELECT refunded FROM orders ORDER BY id")]


@contextmanager
def refunds_held_up(shop):
    """Locks the orders. It gives a function that waits until a refund is stuck on them."""
    stuck = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    with psycopg.connect(shop.url) as connection:
        connection.execute("SELECT FROM orders FOR UPDATE")
        yield lambda: wait_until(lambda: shop.database.execute(stuck).fetchone())


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    assert chromium, "Install Debian's chromium."
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK) as browser,
    ):
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


def visit(page, url):
    with page.expect_request_finished(lambda request: request.url.endswith("/chat")):
        page.goto(url)


def say(page, text):
    page.get_by_label("You:").fill(text)
    page.get_by_role("button", name="Send").click()


def test_a_refund_is_asked_for_on_one_process_and_approved_on_the_other(shop, page):
    log, approve = page.locator("#log"), page.get_by_role("button", name="Approve")
    visit(page, shop.one)
    say(page, "Refund 5")
    expect(log).to_contain_text("approval: Refund $5 of order")
    page.reload()
    expect(approve).to_be_visible()
    assert refunds(shop) == [0]

    visit(page, shop.other)
    with refunds_held_up(shop):
        approve.dblclick()
        expect(page.get_by_role("alert")).to_have_text(BUSY)
    expect(log).to_contain_text(re.compile(r"assistant: You had .* Refunded\."))
    expect(approve).to_have_count(0)

    visit(page, shop.one)
    expect(log).to_contain_text(re.compile(r"user: Refund 5\s+assistant: You had .* Refunded\."))
    say(page, "Refund 7")
    page.get_by_role("button", name="Deny").click()
    expect(log).to_contain_text(re.compile("assistant: You had .* denied"))
    assert refunds(shop) == [5]


def test_text_is_streamed_and_stays_text(shop, page):
    log = page.locator("#log")
    broken = Raw([event({"content": "This attempt breaks off."}), 0.1, DROP])
    shop.endpoint.replies = iter([broken, Raw([event({"content": MARKUP}), HANG])] * 2)

    def leave_in_mid_answer(shown):
        expect(log).to_have_text(shown)
        expect(page.locator("img, b")).to_have_count(0)
        shop.endpoint.client_left.clear()
        page.goto("about:blank")
        assert shop.endpoint.client_left.wait(30)
        wait_until(lambda: not shop.database.execute(HELD_SESSIONS).fetchone())

    visit(page, shop.one)
    say(page, MARKUP)
    leave_in_mid_answer(MARKUP)
    page.goto(shop.other)
    leave_in_mid_answer(f"Loading… {MARKUP}")
    page.goto(shop.one)
    expect(log).to_have_text(f"user: {MARKUP}\nassistant: You said {MARKUP}")
    expect(page.locator("img, b")).to_have_count(0)
    assert page.title() == "Support"


def test_an_endpoints_error_is_told_without_its_details_and_a_reload_tries_again(shop, page):
    shop.endpoint.replies = iter([refusal("Account 4711 has no balance.", 402)])
    visit(page, shop.one)
    say(page, "Hello")
    expect(page.get_by_role("alert")).to_contain_text("Something went wrong")
    expect(page.locator("#log")).to_have_text("user: Hello")
    assert "4711" not in page.content()
    page.reload()
    expect(page.locator("#log")).to_have_text("user: Hello\nassistant: You said Hello")


def events_in(body):
    return [json.loads(line[5:]) for line in body.splitlines() if line.startswith("data:")]


class Visitor(httpx2.Client):
    def __init__(self):
        super().__init__(timeout=60, trust_env=False)

    def chat(self, url, **body):
        return events_in(self.post(f"{url}/chat", json=body).raise_for_status().text)

    def question(self, url, text=None):
        (question,) = self.chat(url, text=text)[-1]["pending"]
        return question


def test_a_visitor_reaches_nothing_of_anothers(shop):
    with Visitor() as ann, Visitor() as bob, Visitor() as edited:
        question = ann.question(shop.one, "Refund 5")
        error, state = bob.chat(shop.other, approve=question["id"])
        assert (error["type"], state["lines"], state["pending"]) == ("error", [], [])

        his = bob.question(shop.other, f"Refund 9 of {question['arguments']['order']}")
        assert "no such order" in bob.chat(shop.other, approve=his["id"])[-1]["lines"][-1]

        (hers,) = shop.database.execute("SELECT customer FROM orders ORDER BY id").fetchone()
        claim = b64encode(json.dumps({"id": hers}).encode()).decode()
        edited.cookies["session"] = f"{claim}.{bob.cookies['session'].partition('.')[2]}"
        assert edited.chat(shop.one) == [{"type": "state", "lines": [], "pending": []}]
        assert ann.question(shop.other) == question
    assert refunds(shop) == [0, 0, 0]


def test_a_refund_is_finished_and_recorded_after_its_visitor_has_left(shop):
    with Visitor() as ann:
        approval = {"approve": ann.question(shop.one, "Refund 5")["id"]}
        with refunds_held_up(shop) as wait_for_refund:
            with ann.stream("POST", f"{shop.one}/chat", json=approval):
                wait_for_refund()
            assert ann.chat(shop.other, **approval)[0]["text"] == BUSY
        wait_until(lambda: ann.chat(shop.other)[0]["type"] != "error")
        state = ann.chat(shop.one, **approval)[-1]
    assert state["lines"][-1].endswith("Refunded.\n") and not state["pending"]
    assert refunds(shop) == [5]


def test_a_refund_whose_process_died_is_not_repeated_unasked(shop):
    with Visitor() as ann, bot_process(shop.variables) as doomed:
        approval = {"approve": ann.question(shop.one, "Refund 5")["id"]}
        with (
            refunds_held_up(shop) as wait_for_refund,
            ann.stream("POST", f"{doomed.url}/chat", json=approval),
        ):
            wait_for_refund()
            doomed.process.kill()
            doomed.process.wait()
        (question,) = wait_until(lambda: ann.chat(shop.other, **approval)[-1]["pending"])
    assert question["reason"] == "outcome unknown" and refunds(shop) == [0]


def test_many_users_at_once_see_only_their_own_data(shop):
    everyone = threading.Barrier(USERS, timeout=60)

    def when_all_have_asked(request):
        everyone.wait()
        return model(request)

    async def user(number):
        first, second = (shop.one, shop.other) if number % 2 else (shop.other, shop.one)
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as client:

            async def chat(url, **body):
                async with client.post(f"{url}/chat", json=body, raise_for_status=True) as response:
                    return events_in(await response.text())

            asked = await chat(first, text=f"Refund {number % 40 + 1} for user-{number}")
            (question,) = asked[-1]["pending"]
            return question["arguments"]["order"], asked + await chat(
                second, approve=question["id"]
            )

    async def all_users():
        return await asyncio.gather(*map(user, range(USERS)))

    def whose(value):
        text = json.dumps(value)
        return set(re.findall(r"user-\d+", text)), set(
            re.findall(r"\w{8}(?:-\w{4}){3}-\w{12}", text)
        )

    shop.endpoint.replies = iter([when_all_have_asked] * USERS)
    seen = asyncio.run(all_users())

    rows = shop.database.execute("SELECT id, customer, refunded FROM orders")
    orders = {id: (customer, refunded) for id, customer, refunded in rows}
    customers = {}
    for number, (order, events) in enumerate(seen):
        customer, refunded = orders.pop(order)
        customers[f"user-{number}"] = customer
        assert refunded == number % 40 + 1
        assert whose(events) == ({f"user-{number}"}, {customer})
        streamed = "".join(event["text"] for event in events if event["type"] == "text")
        assert f"assistant: {streamed}\n" == events[-1]["lines"][-1]
    assert not orders and len(shop.endpoint.requests) == 3 * USERS
    for request in shop.endpoint.requests:
        (name,), mentioned = whose(request)
        assert mentioned <= {customers[name]}


def test_it_has_under_a_hundred_lines():
    files = [ROOT / "examples/support_bot.py", *(ROOT / "examples/support_page").iterdir()]
    assert sum(len(file.read_text("utf-8").splitlines()) for file in files) < 100
