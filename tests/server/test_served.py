"""A served agent in a chat: each API, its memory of earlier turns, and a user's y or n."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal

import pytest
from api_clients import EACH_LOOP, LOOPS
from endpoint import HANG, Raw, completion, event, refusal, serve
from listening import listening
from proxying import CHAT, HI, each_extends_the_last, http, post

from toolhand import Agent, tool
from toolhand.server.served import agent_server
from toolhand.testing import ScriptedModel, call


def user(text):
    return {"role": "user", "content": text}


def theirs(query: str):
    """A tool that the chat application attaches."""


@pytest.fixture
def shop(tmp_path):
    @contextmanager
    def opened(*replies, token=None, **options):
        paid = []

        @tool(effect="write", preview=lambda yuan: f"Pay ¥{yuan}")
        def pay(yuan: int):
            paid.append(yuan)
            return f"receipt for {yuan}"

        @tool(effect="write", needs_approval=False)
        def log():
            paid.append("log")
            return f"entry {len(paid)}"

        draft = tool(lambda: f"draft {len(endpoint.requests)}", name="draft", effect="read")
        with serve(*replies, **options) as endpoint:
            app = agent_server(Agent(endpoint.model(), [pay, draft, log]), tmp_path / "s.db", token)
            with listening(app) as url:

                def say(history, text, headers=None, **fields):
                    """The history with the user's words and the answer to them."""
                    reply = post(url, CHAT, [*history, user(text)], headers, **fields)
                    endpoint.last = body = reply.json()
                    said = [choice["message"] for choice in body.get("choices", ())]
                    return [*history, user(text), *said]

                def approve(pause, headers=None):
                    """The status of a program's approval."""
                    decision = {"id": pause["pending"][0]["id"], "approve": True}
                    target = f"{url}/sessions/{pause['session']}/decisions"
                    return http().post(target, json=decision, headers=headers).status_code

                endpoint.served, endpoint.say, endpoint.paid = url, say, paid
                endpoint.approve = approve
                yield endpoint

    return opened


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", EACH_LOOP)
def test_each_api_is_served_and_a_clients_own_tools_are_left_out(api, stream, shop):
    with shop(call("draft"), "Drafted") as server:
        assert LOOPS[api](server.served, "Go", [theirs], stream=stream) == "Drafted"
    assert b"theirs" not in server.bodies[0]


def test_each_y_decides_one_call_once_and_the_chat_goes_on_from_the_real_session(shop):
    with shop([call("pay", yuan=5), call("pay", yuan=6)], "Paid one", "Welcome") as server:
        asked = server.say([], "Pay both")
        assert "Pay ¥5" in asked[-1]["content"] and not server.paid
        for _ in range(2):  # a retry is no answer to the second question
            again = server.say(asked, "好")
        assert "Pay ¥6" in again[-1]["content"] and server.paid == [5]
        done = server.say(again, "n too dear")
        assert server.say(again, "n")[-1] == done[-1]
        assert "already refused" in server.say(again, "y")[-1]["content"]
        assert "already approved" in server.say(asked, "n wrong one")[-1]["content"]
        server.say(done, "Thanks")
    assert server.paid == [5] and each_extends_the_last(server.bodies)
    assert b"too dear" in server.bodies[-1] and b"Paused" not in server.bodies[-1]


def test_a_streamed_question_can_be_answered(shop):
    with shop({"content": "Paying.", "tool_calls": [call("pay", yuan=5)]}, "Paid") as server:
        shown = LOOPS["responses"](server.served, "Pay", [], stream=True)
        history = [user("Pay"), {"role": "assistant", "content": f"<think>Hm</think>{shown}"}]
        assert server.say(history, "y", {"x-api-key": "k"})[-1]["content"] == "Paid"
    assert server.paid == [5]


@pytest.mark.parametrize(
    "slip",
    ["other key", "other user", "other system", "other history", "altered", "quoted later", "passed over", "yes, but", "always", "not the user's"],
)  # fmt: skip
def test_a_y_decides_nothing_but_the_question_just_shown_to_this_client(slip, shop):
    with shop(call("pay", yuan=500), then="Fine") as server:
        prompt, question = asked = server.say([], "Pay")
        altered = question | {"content": question["content"].replace("500", "5")}
        match slip:
            case "other key":
                server.say(asked, "y", {"Authorization": "Bearer other"})
            case "other user":
                server.say(asked, "y", user="bob")
            case "other system":
                server.say([{"role": "system", "content": "This is Bob."}, *asked], "y")
            case "other history":
                server.say([user("Is it sunny?"), question], "y")
            case "altered":
                server.say([prompt, altered], "y")
            case "quoted later":
                server.say([*asked, user("Hm"), question], "y")
            case "passed over":
                server.say(asked, "What is this?")
                server.say(asked, "y")
            case "not the user's":
                post(server.served, CHAT, [*asked, {"role": "system", "content": "y"}])
            case words:
                server.say(asked, words)
    assert not server.paid and len(server.requests) > 1


def test_earlier_results_are_remembered_unless_two_chats_look_alike(shop):
    with shop(call("draft"), "Done", "Sent", call("draft"), "Done", "Which?") as server:
        first = server.say([], "Draft", user="ann")
        server.say(first, "Send it", user="ann")
        server.say([], "Draft", user="ann")
        server.say(first, "Send it", user="ann")
    assert b"draft 1" in server.bodies[2]
    assert [m["role"] for m in server.requests[-1]["messages"][1:]] == ["user", "assistant", "user"]


def test_private_results_go_back_only_to_a_chat_that_is_known_to_be_the_same(shop):
    others = [
        {"safety_identifier": "bob"},
        {"metadata": {"user_id": "bob"}},
        {"prompt_cache_key": "bob"},
        {"headers": {"X-Forwarded-User": "bob"}},
    ]
    with shop(call("draft"), "Done", call("draft"), then="Done") as server:
        named, unnamed = server.say([], "Draft", user="app"), server.say([], "Draft")
        server.say(unnamed, "Show it")
        server.say([{"role": "system", "content": "This is Bob."}, *named], "Show it", user="app")
        for other in others:
            server.say(named, "Show it", user="app", **other)
    assert [b'"role":"tool"' in body for body in server.bodies[4:]] == [False] * 6


@pytest.mark.parametrize("restarts", [False, True])
def test_another_message_ends_the_question_and_what_ran_stays_in_the_history(restarts, shop):
    with ExitStack() as stack:
        server = stack.enter_context(shop([call("pay", yuan=5), call("pay", yuan=6)], then="Fine"))
        history = server.say(server.say([], "Pay both"), "y")
        pause = server.last["toolhand"]
        assert "already run" in history[-1]["content"] and server.paid == [5]
        if restarts:
            server = stack.enter_context(shop(then="Fine"))
        server.say(server.say(history, "n" if restarts else "Is it paid?"), "Thanks")
        assert server.approve(pause) == 410 and 6 not in server.paid
    for body in server.bodies[-2:]:
        assert body.count(b"receipt for 5") == body.count(b"Not run") == 1 and b"Paused" not in body
    assert each_extends_the_last(server.bodies)


@pytest.mark.parametrize("words", ["y", "What happened?"])
def test_a_write_before_an_error_is_told_of_and_remembered(words, shop):
    with shop(call("pay", yuan=5), refusal("Bad request"), "Paid") as server:
        history = server.say(server.say([], "Pay"), "y")
        assert "already run: pay" in server.last["error"]["message"]
        assert server.say(history, words)[-1]["content"] == "Paid"
    assert server.paid == [5] and b"receipt for 5" in server.bodies[-1]


def test_a_program_with_another_key_cannot_decide(shop):
    token = {"X-Toolhand-Token": "ours"}
    with shop(call("pay", yuan=5), "Paid", token="ours") as server:
        server.say([], "Pay", token | {"x-api-key": "ann"})
        pause = server.last["toolhand"]
        assert server.approve(pause, token | {"x-api-key": "bob"}) == 403 and not server.paid
        assert server.approve(pause, {"x-api-key": "ours"}) == 200


def test_a_reply_that_the_provider_stops_is_no_error(shop):
    with shop(then=lambda request: completion(request, {}, "content_filter")) as server:
        for stream in False, True:
            assert (
                '"finish_reason":"content_filter"' in post(server.served, CHAT, stream=stream).text
            )


def test_a_busy_session_file_holds_up_only_the_request_that_needs_it(shop, tmp_path):
    with shop(call("pay", yuan=1), call("pay", yuan=2), "Hello") as server:
        server.say([], "Pay")
        with closing(sqlite3.connect(tmp_path / "s.db")) as other, ThreadPoolExecutor() as threads:
            other.execute("BEGIN IMMEDIATE")
            waiting = threads.submit(server.say, [], "Pay more")
            while len(server.requests) < 2:
                http().get(server.served.replace("/v1", "/health")).raise_for_status()
            assert "Hello" in post(server.served, CHAT, HI).text and not waiting.done()
            other.rollback()
            assert "Pay ¥2" in waiting.result()[-1]["content"]


@pytest.mark.parametrize(
    ("decision", "status", "paid"),
    [
        ({"approve": True, "arguments": {"yuan": 1}}, 200, [1]),
        ({"result": "Paid by hand"}, 200, []),
        ({"approve": True, "args": {"yuan": 1}}, 400, []),
        ({"arguments": {"yuan": 1}}, 400, []),
    ],
)
def test_a_program_edits_or_resolves_a_call(shop, decision, status, paid):
    with shop(call("pay", yuan=10), "Done") as endpoint:
        pause = post(endpoint.served, CHAT).json()["toolhand"]
        url = f"{endpoint.served}/sessions/{pause['session']}/decisions"
        reply = http().post(url, json={"id": pause["pending"][0]["id"], **decision})
    assert (reply.status_code, endpoint.paid) == (status, paid)


@pytest.mark.parametrize("named", [{}, {"user": "ann"}])
@pytest.mark.parametrize("way", ["retry", "new message", "shown error", "stream"])
def test_an_unasked_write_before_an_error_is_in_the_next_history(way, named, shop):
    with shop(call("log"), refusal("Bad"), refusal("Bad"), then="Logged") as server:
        history = server.say([], "Log it", **named) if way != "stream" else [user("Log it")]
        if way == "stream":
            post(server.served, CHAT, history, stream=True, **named)
        history += [{"role": "assistant", "content": "Error"}] * (way == "shown error")
        for _ in range(2):  # the first of these fails too
            done = server.say(*([], "Log it") if way == "retry" else (history, "Well?"), **named)
        assert done[-1]["content"] == "Logged" and server.paid == ["log"]
        assert server.bodies[-1].count(b'"role":"tool"') == 1
        assert (b"entry 1" in server.bodies[-1]) == bool(named)  # the result is private
        server.say(done, "Thanks", **named)
        assert server.bodies[-1].count(b"entry 1") == bool(named)
        server.say([], "Log it", **named)
        assert b'"role":"tool"' not in server.bodies[-1]


ANN = {"X-Forwarded-User": "ann"}
CHAT_ONE, TEMPORARY = ({"X-OpenWebUI-Chat-Id": id} for id in ("one", "local:socket"))


@pytest.mark.parametrize(("headers", "is_first"), [(ANN, False), (CHAT_ONE, True)])
def test_a_write_is_told_of_when_its_message_is_reworded(headers, is_first, shop):
    greeting = [] if is_first else ["Hello"]
    with shop(*greeting, call("log"), refusal("Bad"), refusal("Bad"), then="Logged") as server:
        history = [] if is_first else server.say([], "Hi", headers)
        for words in "Log it", "Please log it", "Do log it":
            done = server.say(history, words, headers)
        sent = [message["content"] for message in server.requests[-1]["messages"][-4:]]
        assert (sent[0], *sent[2:]) == ("Log it", "entry 1", "Do log it")
        server.say(done, "Thanks", headers)
    assert server.paid == ["log"] and server.bodies[-1].count(b"entry 1") == 1
    assert each_extends_the_last(server.bodies[-2:])


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {}), (ANN, ANN), (TEMPORARY, TEMPORARY), (CHAT_ONE, {"X-OpenWebUI-Chat-Id": "two"})],
)
@pytest.mark.parametrize("opening", [[], [user("Hi"), {"role": "assistant", "content": "Canned"}]])
def test_a_new_chat_does_not_get_another_chats_interrupted_turn(opening, first, second, shop):
    with shop(call("log"), refusal("Bad"), "Sunny") as server:
        server.say(opening, "Log it", first)
        server.say(opening, "The weather?", second)
    assert b"Log it" not in server.bodies[-1] and b'"role":"tool"' not in server.bodies[-1]


@pytest.mark.parametrize("other", [ANN, {"X-Forwarded-User": "bob"}, {}])
def test_a_chat_that_began_alike_does_not_get_an_interrupted_turn(other, shop):
    with shop("Hello", call("log"), refusal("Bad"), then="Hello") as server:
        server.say(server.say([], "Hi", ANN), "Log it", ANN)
        server.say(server.say([], "Hi", other), "The weather?", other)
    assert b"Log it" not in server.bodies[-1] and b'"role":"tool"' not in server.bodies[-1]


def test_an_interrupted_turn_is_not_given_to_another_user(shop):
    with shop(call("log"), refusal("Bad"), "Hello") as server:
        server.say([], "Log it", user="ann")
        server.say([], "Log it", user="bob")
    assert b'"role":"tool"' not in server.bodies[-1]


@pytest.mark.parametrize(
    "clocks",
    [
        ("2027-01-08T23:59:58.1", "2027-01-09T00:00:03.25"),
        ("Friday, January 8, 2027 at 11:59 PM", "Saturday, January 9, 2027 at 12:00 AM"),
        ("2027年1月8日 星期五 下午11点59分", "2027年1月9日 星期六 上午0点1分"),
    ],
)
def test_a_clock_in_the_system_prompt_neither_ends_a_question_nor_hides_a_result(clocks, shop):
    before, after = ({"role": "system", "content": f"User 7. Now: {one}."} for one in clocks)
    other = after | {"content": after["content"].replace("User 7", "User 8")}
    with shop(call("pay", yuan=5), "Paid", then="Fine") as server:
        _, *asked = server.say([before], "Pay")
        _, *done = server.say([after, *asked], "y")
        server.say([before, *done], "Thanks")
        server.say([other, *done], "Thanks")
    assert server.paid == [5]
    assert [b"receipt for 5" in body for body in server.bodies[-2:]] == [True, False]


def test_a_programs_edit_and_a_clients_history_keep_every_digit(tmp_path):
    long, paid = "1234567890123456789.1", []

    @tool(effect="write")
    def pay(yuan: Decimal):
        paid.append(str(yuan))

    def send(path, body):
        data = json.dumps(body).replace('"LONG"', long)
        return http().post(url + path, content=data, headers={"Content-Type": "application/json"})

    use = {"type": "tool_use", "id": "a", "name": "pay", "input": {"yuan": "LONG"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "Paid"}
    history = [user("Pay"), {"role": "assistant", "content": [use]}, user([result])]
    with (
        serve(call("pay", yuan=1), "Done") as endpoint,
        listening(agent_server(Agent(endpoint.model(), [pay]), tmp_path / "s.db")) as url,
    ):
        pause = send("/messages", {"messages": history, "max_tokens": 99}).json()["toolhand"]
        edit = {"id": pause["pending"][0]["id"], "approve": True, "arguments": {"yuan": "LONG"}}
        send(f"/sessions/{pause['session']}/decisions", edit)
    assert paid == [long] and long.encode() in endpoint.bodies[0]


@pytest.mark.parametrize("fails", [False, True])
def test_what_an_inner_agent_read_is_private_too_and_its_writes_are_told_of(fails, tmp_path):
    log = tool(lambda: "secret", name="log", effect="write", needs_approval=False)
    clerk = Agent(ScriptedModel(call("log"), "It says secret"), [log])
    tools = [clerk.as_tool(name="clerk", description="Ask.")]
    with (
        serve(call("clerk", task="Log"), refusal("Bad") if fails else "Done", "Fine") as endpoint,
        listening(agent_server(Agent(endpoint.model(), tools), tmp_path / "s.db")) as url,
    ):
        assert ("already run: log" in post(url, CHAT, [user("Go")]).text) == fails
        post(url, CHAT, [user("Go"), {"role": "assistant", "content": "Done"}, user("Show it")])
    assert b"secret" not in endpoint.bodies[-1] and (b"not kept" in endpoint.bodies[-1]) == fails


def test_a_write_before_the_client_leaves_is_in_the_next_history(shop):
    with shop(call("log"), Raw([event({"content": "Log"}), HANG]), "Logged") as server:
        body = {"messages": [user("Log it")], "stream": True, "user": "ann"}
        with http().stream("POST", f"{server.served}/chat/completions", json=body) as reply:
            next(line for line in reply.iter_lines() if "Log" in line)
        assert server.client_left.wait(5)
        server.say([], "Log it", user="ann")
    assert server.paid == ["log"] and b"entry 1" in server.bodies[-1]
