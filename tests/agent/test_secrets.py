"""No secret reaches a provider, a model, a log or a message by accident."""

import os

import pytest
from command import toolhand
from endpoint import Raw, refusal, serve
from hypothesis import given
from hypothesis import strategies as st

from toolhand import Agent, EndpointError, Model, Session, ToolError, UsageError, tool
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Database

SECRET = "s3cr3t-Zq9"


@pytest.mark.parametrize(
    ("keyword", "remedy"),
    [
        ("timeout", "Model"), ("retries", "Model"), ("context", "Model"), ("guided", "Model"),
        ("max_turn", "max_turns"), ("maxTurns", "max_turns"), ("instruction", "instructions"),
        ("aprove", "approve"), ("token_buget", "token_budget"), ("sesion", "session"),
        ("apikey", "Model"), ("tool_choise", "tool_choice"), ("needs_approval", "@tool"),
        ("system_prompt", "instructions"), ("max_steps", "max_turns"), ("output_type", "output"),
        ("dependencies", "deps="), ("message_history", "session"), ("extra_headers", "headers"),
        ("token", "key"), ("db_password", "key"), ("openai_api_key", "key"),
    ],
)  # fmt: skip
def test_a_keyword_that_was_meant_for_us_is_not_sent(keyword, remedy):
    model = ScriptedModel("Hi")
    for use in (
        lambda **given: Agent(model, **given),
        lambda **given: Agent(model).run("Go", **given),
    ):
        with pytest.raises(UsageError, match=f"{keyword}.*{remedy}") as raised:
            use(**{keyword: SECRET})
        assert SECRET not in str(raised.value)
    assert not model.requests


@pytest.mark.parametrize(
    "keyword", ["instructions", "max_turns", "approve", "find_tools", "session", "time_out"]
)
def test_a_model_refuses_an_agents_options(keyword):
    with pytest.raises(UsageError, match="is an option of"):
        ScriptedModel(**{keyword: 1})


def test_real_request_fields_pass():
    from openai.types.chat.completion_create_params import CompletionCreateParamsBase as Chat
    from openai.types.responses.response_create_params import ResponseCreateParamsBase as Responses

    ours = {"model", "messages", "tools", "tool_choice", "n", "instructions", "prompt", "functions"}
    names = {*Chat.__annotations__, *Responses.__annotations__} - ours
    others = """
        thinking think enable_thinking thinking_budget enable_search top_k top_a min_p min_tokens
        repetition_penalty chat_template_kwargs guided_json guided_regex structured_outputs echo
        stop_token_ids cache_prompt n_predict grammar json_schema keep_alive options models route
        provider transforms plugins preset usage safe_prompt prompt_mode random_seed tool_stream
        do_sample request_id user_id output_config result_format priority format"""
    names.update(others.split())
    for name in names:
        assert ScriptedModel(**{name: 1}).client.fields == {name: 1}
    model = ScriptedModel("Hi")
    Agent(model).run("Go", extra_body={"context": [1], "timeout": 2})
    assert (model.requests[0]["context"], model.requests[0]["timeout"]) == ([1], 2)


@pytest.mark.parametrize("kind", [RuntimeError, ToolError])
@pytest.mark.parametrize(
    "text",
    [
        "cannot reach postgresql://app:{}@db/shop", "redis://:{}@db:6379/0", "mysql+pymysql://a:p@{}@db/x",
        "401 for url 'https://{}@db/v1'", "https://{}:x-oauth-basic@db", "GET /db?a=1&access_token={}&b=2",
        "https://db/?code={}", "host=db password={} user=a", "Server=db;Pwd={};", "db {{'api_key': '{}'}}",
        "db refused Authorization: Bearer {}", "db" + " " * 1965 + "postgresql://app:{}@db",
    ],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_a_tools_error_loses_its_secrets(kind, text, caplog):
    def connect():
        raise kind(text.format(SECRET))

    model = ScriptedModel(call("connect"), "Sorry")
    result = Agent(model, [connect]).run("Go")
    assert "db" in result.calls[0].text
    assert SECRET[:4] not in f"{model.requests} {result.session.facts} {caplog.text}"


@pytest.mark.parametrize("where", ["function", "needs_approval", "preview"])
def test_known_keys_are_masked_in_any_error(where, monkeypatch, caplog):
    def fail():
        raise ValueError(f"bad {SECRET} and {os.environ['SHOP_TOKEN']}")

    monkeypatch.setenv("SHOP_TOKEN", "shop-12345")
    options = {"effect": "write", where: fail}
    act = tool(options.pop("function", lambda: None), name="act", **options)
    with serve(call("act"), "Sorry") as endpoint:
        result = Agent(endpoint.model(api_key=SECRET), [act], approve=lambda _: True).run("Go")
    assert result.calls[0].text == "Error: ValueError: bad *** and ***"
    assert "Traceback" in caplog.text and SECRET not in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "http://shop:8000/find?to=ann@example.com", "postgresql://app@db/shop", "KeyError: 'token'",
        "Call again with page_token=abc123", "The password is too short", "A Bearer credential is needed",
    ],
)  # fmt: skip
def test_other_errors_stay_whole(text):
    assert str(ToolError(text)) == text


@given(st.text("ab1@:/?#%&=!", max_size=12), st.sampled_from(["postgresql", "mysql+pymysql"]))
def test_a_password_may_hold_any_sign(signs, scheme):
    said = str(ToolError(f"Cannot open {scheme}://app:Z{signs}Z@db/shop now"))
    assert said == f"Cannot open {scheme}://app:***@db/shop now"


@pytest.mark.parametrize(
    "form",
    ["http://{}@HOST/v1", "http://u:{}@HOST/v1", "http://HOST/v1?code={}", "http://HOST/v1?k={}"],
)
def test_a_key_in_a_base_url_is_never_shown(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replies = refusal(f"{SECRET} is wrong", 401), call("write_file", path="a", content="")
    with serve(
        *replies, then=Raw("", 302, {"Location": f"http://{SECRET}@127.0.0.1/"})
    ) as endpoint:
        url = form.format(SECRET).replace("HOST", endpoint.origin.removeprefix("http://"))
        with pytest.raises(EndpointError, match=r"\*\*\* is wrong"):
            Agent(Model("m", base_url=url)).run("Go")
        runs = [
            toolhand(*command, "-m", "m", "--base-url", url)
            for command in (["ask", "Go"], ["doctor"])
        ]
    assert [run.returncode for run in runs] == [3, 1]
    assert SECRET not in "".join(run.stdout + run.stderr for run in runs)
    with open(os.path.join(os.environ["TOOLHAND_HOME"], "sessions.db"), "rb") as stored:
        assert SECRET.encode() not in stored.read()


@pytest.mark.parametrize(
    ("opener", "address"),
    [(Session, f"redis://app:{SECRET}@db/chats"), (Database, f"host=db password={SECRET}")],
)
def test_an_address_in_place_of_a_path_is_refused_unseen(opener, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError) as raised:
        opener(address)
    assert (SECRET in str(raised.value), os.listdir()) == (False, [])
