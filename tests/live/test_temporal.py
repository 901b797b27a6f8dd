import asyncio
import json
import random
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from command import COMMAND, toolhand
from endpoint import HANG, Raw, refusal, serve
from pydantic import BaseModel
from temporal_world import look_then_pay, until

from toolhand import Agent, EndpointError, LimitReached, SessionError, UsageError
from toolhand.integrations import temporal
from toolhand.integrations.temporal import Workers
from toolhand.integrations.temporal.client import connect
from toolhand.testing import ScriptedModel, call

pytestmark = [pytest.mark.live, pytest.mark.timeout(420)]


@pytest.fixture
def workers(fleet):
    return Workers(fleet.address, queue=fleet.queue)


def histories(address, name):
    async def read():
        client, found, run = await connect(address, {}), [], None
        while run != "":
            handle = client.get_workflow_handle(f"toolhand/{name}", run_id=run)
            found.append(await handle.fetch_history())
            run = (
                found[-1]
                .events[0]
                .workflow_execution_started_event_attributes.continued_execution_run_id
            )
        return found

    return asyncio.run(read())


def test_an_approval_goes_through_after_every_worker_has_restarted(fleet):
    with serve(then=look_then_pay()) as endpoint:
        fleet.start(endpoint, TOOLHAND_API_KEY="sk-very-secret")
        paused = toolhand("ask", "安娜", *fleet.flags, "--session", "restart", "--json")
        assert paused.returncode == 3, paused.stderr
        (pending,) = json.loads(paused.stdout)["pending"]
        assert f"toolhand resume restart {' '.join(fleet.flags)} --approve=" in paused.stderr
        fleet.close()
        fleet.start(endpoint, TOOLHAND_API_KEY="sk-very-secret")
        wrong = toolhand("resume", "restart", *fleet.flags, "--approve", "nothing")
        assert (wrong.returncode, pending["id"] in wrong.stderr) == (2, True)
        for _ in range(2):
            done = toolhand("resume", "restart", *fleet.flags, "--approve", pending["id"])
            assert (done.returncode, done.stdout) == (0, "paid 安娜\n"), done.stderr
    assert fleet.ledger == ["look 安娜", "pay 安娜"]


def test_a_denial_reaches_the_model_and_a_later_prompt_sees_the_conversation(fleet, workers):
    with serve(then=look_then_pay()) as endpoint:
        fleet.start(endpoint)
        paused = workers.run("ann")
        assert (paused.status, paused.usage.input_tokens) == ("paused", 100)
        done = workers.run(session=paused.session, deny=[paused.pending[0].id], reason="Too much.")
        assert "Too much." in done.text and done.usage.input_tokens == 50
        assert workers.run("bob", session=paused.session).pending[0].arguments["who"] == "bob"
        assert workers.run("cy", session=paused.session).pending[0].arguments["who"] == "cy"
    assert [m["content"] for m in endpoint.requests[-1]["messages"] if m["role"] == "user"] == [
        "ann",
        "bob",
        "cy",
    ]
    assert fleet.ledger == ["look ann", "look bob", "look cy"]


def test_a_dead_workers_read_and_request_run_again_and_its_write_becomes_a_question(fleet, workers):
    hung = []

    def model(request):
        prompt, last = request["messages"][1]["content"], request["messages"][-1]
        if prompt == "request" and not hung:
            hung.append(True)
            return Raw([HANG])
        if last["role"] == "tool" or prompt == "request":
            return "Done."
        return (
            call("look", what="a", seconds=5)
            if prompt == "read"
            else call("pay", who="b", seconds=5)
        )

    with serve(then=model) as endpoint, ThreadPoolExecutor() as pool:
        fleet.start(endpoint, "--allow", "pay")
        runs = [pool.submit(workers.run, prompt) for prompt in ("read", "write", "request")]
        until(lambda: hung and len(fleet.ledger) == 2)
        with pytest.raises(UsageError, match="no session"):
            workers.run(session="never")
        fleet.kill()
        fleet.start(endpoint, "--allow", "pay")
        read, write, request = (run.result() for run in runs)
        assert (read.text, request.text, write.pending[0].reason) == (
            "Done.",
            "Done.",
            "outcome unknown",
        )
        assert Counter(fleet.ledger) == {"look a": 2, "pay b": 1}
        stale = [write.pending[0].call_id]
        assert workers.run(session=write.session, approve=stale).pending == write.pending
        assert workers.run(session=write.session, approve=[write.pending[0].id]).text == "Done."
        assert Counter(fleet.ledger)["pay b"] == 2


def test_a_stopped_worker_finishes_its_write_and_a_busy_session_refuses_a_prompt(fleet, workers):
    with serve(call("pay", who="a", seconds=3), "Done.") as endpoint, ThreadPoolExecutor() as pool:
        fleet.start(endpoint, "--allow", "pay")
        run = pool.submit(workers.run, "Go", session="busy")
        until(lambda: fleet.ledger)
        with pytest.raises(SessionError, match="in use"):
            workers.run("Again", session="busy")
        fleet.processes[0].send_signal(signal.SIGTERM)
        assert fleet.processes[0].wait() == 0
        fleet.start(endpoint)
        assert (run.result().text, fleet.ledger) == ("Done.", ["pay a"])


def test_a_failed_run_resumes_and_no_key_is_in_its_history(fleet, workers):
    with serve(refusal("Bad key sk-very-secret", 401), "Hello.") as endpoint:
        fleet.start(endpoint, TOOLHAND_API_KEY="sk-very-secret")
        with pytest.raises(EndpointError, match="401") as raised:
            workers.run("Hi", session="key")
        (history,) = histories(fleet.address, "key")
        assert raised.value.status == 401
        assert workers.run(session="key").text == "Hello."
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert b"Bad key" in stored and b"sk-very-secret" not in stored
    assert endpoint.headers[0]["Authorization"] == "Bearer sk-very-secret"


def test_a_long_conversation_stays_inside_the_limits_and_remembers_its_writes(
    fleet, workers, monkeypatch
):
    rounds = iter(range(10**6))

    def model(request):
        if "tools" not in request:
            return "A summary."
        if (number := next(rounds)) in (0, 150):
            return call("pay", who="once")
        return call("look", what=str(number), size=3_000_000 if number == 1 else 30_000)

    (Path(fleet.folder) / "config.toml").write_text("max_turns = 200")
    monkeypatch.setenv("TOOLHAND_HOME", str(fleet.folder))
    with serve(then=model) as endpoint:
        fleet.start(endpoint, "--allow", "pay")
        paused = workers.run("Go", session="long")
        assert (paused.pending[0].reason, fleet.ledger.count("pay once")) == ("repeat", 1)
        assert paused.usage.input_tokens == 50 * len(endpoint.requests)
    found = histories(fleet.address, "long")
    assert len(found) > 2
    assert max(sum(event.ByteSize() for event in history.events) for history in found) < 10 * 2**20


def test_five_hundred_conversations_on_three_workers_that_are_killed(fleet, workers):
    chance = random.Random(0)

    async def run(endpoint):
        runs = asyncio.gather(*(workers.arun(f"n{number}") for number in range(500)))
        for paid in sorted(chance.sample(range(10, 450), 6)):
            while sum(line.startswith("pay") for line in fleet.ledger) < paid and not runs.done():
                await asyncio.sleep(0.1)
            fleet.kill(chance.randrange(3))
            fleet.start(endpoint, "--allow", "pay")
        return await runs

    with serve(then=look_then_pay(0.3)) as endpoint:
        for _ in range(3):
            fleet.start(endpoint, "--allow", "pay")
        outcomes = asyncio.run(run(endpoint))
    ledger = Counter(fleet.ledger)
    for number, outcome in enumerate(outcomes):
        if outcome.status == "done":
            assert (outcome.text, ledger[f"pay n{number}"]) == (f"paid n{number}", 1)
        else:
            assert outcome.pending[0].reason == "outcome unknown" and ledger[f"pay n{number}"] <= 1
    print(Counter(outcome.status for outcome in outcomes))
    assert any(outcome.status == "paused" for outcome in outcomes)


def test_a_batch_that_is_killed_rejoins_its_rows(fleet, tmp_path):
    file = tmp_path / "rows.txt"
    file.write_text("".join(f"n{number}\n" for number in range(40)))
    with serve(then=look_then_pay(0.2)) as endpoint:
        fleet.start(endpoint, "--allow", "pay")
        first = subprocess.Popen([*COMMAND, "batch", file, *fleet.flags])
        until(lambda: len(fleet.ledger) > 30)
        first.kill()
        first.wait()
        done = toolhand("batch", file, *fleet.flags)
    assert done.returncode == 0, done.stderr
    lines = [json.loads(line) for line in Path(f"{file}.results.jsonl").read_text().splitlines()]
    assert sorted((line["row"], line["text"]) for line in lines) == [
        (n + 1, f"paid n{n}") for n in range(40)
    ]
    assert set(Counter(fleet.ledger).values()) == {1}


def test_an_agent_of_your_own_with_its_output_type_and_limits(address):
    class Sum(BaseModel):
        total: int

    def add(a: int, b: int) -> int:
        return a + b

    calls = [call("add", a=1, b=2), call("add", a="x", b=1)]
    model = ScriptedModel(
        calls, "three", call("final_answer", total=3), *[call("add", a=n, b=0) for n in range(3)]
    )

    async def run():
        agent = Agent(model, [add], output=Sum, max_turns=3)
        worker = asyncio.create_task(temporal.serve(agent, address, queue="own"))
        workers = Workers(address, queue="own")
        try:
            assert (await workers.arun("Add")).output == {"total": 3}
            with pytest.raises(LimitReached, match="max_turns=3"):
                await workers.arun("Loop")
        finally:
            worker.cancel()
            await asyncio.wait([worker])

    asyncio.run(run())
    assert [m["content"][:7] for m in model.requests[1]["messages"][-2:]] == ["3", "Error: "]


def test_the_manuals_example(address, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/scaling.md").read_text("utf-8")
    program = page.split("```py\n")[1].split("```")[0].replace("localhost:7233", address)
    with serve(call("refund", order="A17"), lambda r: r["messages"][-1]["content"]) as endpoint:
        monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
        monkeypatch.setenv("DEEPSEEK_BASE_URL", endpoint.url)
        done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Refunded A17.\n", "")


def test_a_result_from_before_the_limit_was_known_is_cut_to_fit(fleet, workers):
    def rule(request):
        return len(json.dumps(request)) > 16_000 and refusal(
            "maximum context length is 8000 tokens"
        )

    with serve(call("look", what="all", size=30_000), "Done", rule=rule) as endpoint:
        fleet.start(endpoint)
        assert workers.run("Go").text == "Done"
    assert "read_result" in endpoint.requests[-1]["messages"][-1]["content"]


def test_private_data_does_not_leave_a_later_run_unasked(web, fleet, workers):
    with serve(
        call("look", what="notes"), "Seen.", call("search_web", query="saw"), "Sent."
    ) as endpoint:
        fleet.start(endpoint)
        workers.run("Look", session="private")
        (question,) = workers.run("Go on", session="private").pending
        assert (question.reason, web.sent) == ("sending", []) and "private" in question.why
        assert workers.run(session="private", approve=[question.id]).text == "Sent."
    assert len(web.sent) == 1


def test_rows_get_only_the_tools_that_the_worker_was_asked_for(fleet, tmp_path):
    (rows := tmp_path / "rows.txt").write_text("Go")
    with serve([call("look", what="a"), call("get_weather")], "Done.") as endpoint:
        fleet.start(endpoint)
        toolhand("batch", str(rows), *fleet.flags)
    names = {tool["function"]["name"] for tool in endpoint.requests[0]["tools"]}
    assert names == {
        "look",
        "pay",
        "read_file",
        "list_files",
        "search_files",
        "edit_file",
        "write_file",
        "query_tables",
    }  # by --tools and --root
    calls = json.loads((tmp_path / "rows.txt.results.jsonl").read_text())["calls"]
    assert [(c["name"], c["outcome"]) for c in calls] == [
        ("look", "done"),
        ("get_weather", "refused"),
    ]


def test_a_script_outlives_a_worker_that_dies_in_a_read_and_one_that_dies_in_a_write(
    fleet, workers
):
    code = """
print(pay(who="a"), look(what="b", seconds=3))
try:
    pay(who="c", seconds=30)
except RuntimeError:
    print(pay(who="d"))
"""

    def model(request):
        last = request["messages"][-1]
        return last["content"] if last["role"] == "tool" else call("run_script", code=code)

    flags = ["--allow", "pay", "--builtin", "scripts"]
    with serve(then=model) as endpoint, ThreadPoolExecutor() as pool:
        fleet.start(endpoint, *flags)
        running = pool.submit(workers.run, "Go")
        for fatal in ("look b", "pay c"):
            until(lambda fatal=fatal: fatal in fleet.ledger)
            fleet.kill()
            fleet.start(endpoint, *flags)
        result = running.result()
        # After an unknown outcome, the next call to that tool asks too.
        for reason, decision in (("outcome unknown", "deny"), ("repeat", "approve")):
            assert [pending.reason for pending in result.pending] == [reason]
            result = workers.run(session=result.session, **{decision: [result.pending[0].id]})
    assert result.text.partition("]\n")[2] == "paid a saw b\npaid d"
    assert fleet.ledger == ["pay a", "look b", "look b", "pay c", "pay d"]
