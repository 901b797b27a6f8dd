"""An error means what its provider means, and a reply costs what its provider charges."""

import json
import time

import pytest
from endpoint import Raw, completion, event, refusal, serve

from toolhand import Agent, EndpointError, Model
from toolhand.messages.usage import RequestUsage
from toolhand.testing import call
from toolhand.wire.failure import Failure, Kind

QUOTA = {"message": "You exceeded your current quota.", "code": "insufficient_quota"}


def add(a: int, b: int = 0):
    return a + b


def read(error, status):
    return Failure.from_body(json.dumps({"error": error}).encode(), status)


@pytest.mark.parametrize(
    ("status", "error", "limit"),
    [
        (400, "Prompt has 8,410 tokens, but the configured context size is 6,000 tokens", 6000),
        (400, "This model's maximum prompt length is 6000 but the request contains 8410 tokens.", 6000),
        (400, "prompt token count of 8410 exceeds the limit of 6000", 6000),
        (400, "length of prompt_tokens (8410) must be less than max_seq_len (6000).", 6000),
        (400, "The input (8410 tokens) is longer than the model's context length (6000 tokens).", 6000),
        (400, "Prompt contains 8410 tokens, too large for model with 6000 maximum context length", 6000),
        (400, "The decoder prompt (length 8410) is longer than the maximum model length of 6000.", 6000),
        (400, {"message": "Provider returned error", "metadata": {"raw": "Input length 8410 exceeds the maximum allowed input length of 6000 tokens."}}, 6000),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 6000. Given: 8410", 6000),
        (413, {"message": "Request too large on tokens per minute (TPM): Limit 6000, Requested 8410", "code": "rate_limit_exceeded"}, 6000),
        (429, "Request too large for gpt on tokens per min (TPM): Limit 6000, Requested 8410.", 6000),
        (400, {"code": "1261", "message": "?"}, None),
        (400, "Please reduce the length of the messages or completion.", None),
        (400, "输入内容过长", None),
        (413, "The body is over the limit of 1048576 bytes", None),
    ],
)  # fmt: skip
def test_an_overflow_is_recognised_with_its_limit(status, error, limit):
    failure = read(error, status)
    assert (failure.kind, failure.limit) == (Kind.OVERFLOW, limit)


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, QUOTA, Kind.NO_CREDIT),
        (400, "max_tokens must be at least 1, got -53.", Kind.OVERFLOW),
        (424, "Model produced invalid sequence as part of ToolUse.", Kind.BAD_SAMPLE),
        (429, QUOTA | {"message": "See https://example.com/error-code#token-limit"}, Kind.RATE_LIMIT),
        (429, QUOTA | {"message": "Allocated quota exceeded, please increase your quota limit."}, Kind.RATE_LIMIT),
        (429, QUOTA | {"message": "Free allocated quota exceeded."}, Kind.NO_CREDIT),
        (429, QUOTA | {"message": "Try again in 2s."}, Kind.RATE_LIMIT),
        (429, {"code": "PostpaidBillOverdue"}, Kind.NO_CREDIT),
        (429, {"type": "exceeded_current_quota_error"}, Kind.NO_CREDIT),
        (403, {"code": "AllocationQuota.FreeTierOnly"}, Kind.NO_CREDIT),
        (400, "ThrottlingException: Too many tokens, please wait before trying again.", Kind.RATE_LIMIT),
        (None, {"code": "Throttling.AllocationQuota"}, Kind.RATE_LIMIT),
        (400, "max_tokens is too large: 99999. This model supports at most 16384.", Kind.REFUSED),
        (400, "Invalid 'messages[1].tool_calls[0].id': string too long.", Kind.REFUSED),
        (422, {"detail": [{"msg": "Field required", "input": "what is a context window?"}]}, Kind.REFUSED),
    ],
)  # fmt: skip
def test_errors_that_look_alike_are_told_apart(status, error, kind):
    assert read(error, status).kind is kind


@pytest.mark.parametrize(
    ("error", "wait"),
    [
        ({"details": [{"retryDelay": "9.2s"}]}, 9.2),
        ({"message": json.dumps({"error": {"details": [{"retryDelay": "26s"}]}})}, 26),
        ("Limit 6000, Used 5000. Please try again in 1m2.5s.", 62.5),
        ("Please try again in 250ms.", 0.25),
        ("Please retry after 7 seconds.", 7),
        ("Please wait 2 minutes before retrying.", 120),
        ("请求过多，请 3 秒后重试", 3),
        ({"metadata": {"retry_after_seconds": 4}}, 4),
        ({"retry_after_ms": 1500}, 1.5),
        ("Try again in a while, or ask 5 more.", None),
    ],
)
def test_a_wait_is_found_in_the_body(error, wait):
    assert read(error, 429).wait == wait


def test_a_wait_may_be_the_time_of_a_reset():
    headers = {"X-RateLimit-Reset": str(int(time.time() + 3600) * 1000)}
    assert read({"metadata": {"headers": headers}}, 429).wait > 3000


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Raw({"error": {"message": "Provider returned error", "metadata": {"raw": '{"error": {"message": "Retired, sk-secret-key."}}'}}}, 400), "400: Provider returned error: Retired"),
        (Raw({"error": {"message": "Bad.", "details": [{"fieldViolations": [{"field": "top_k", "description": "Too high"}]}]}}, 400), "Bad: top_k: Too high"),
        (Raw({"detail": [{"loc": ["body", "seed"], "msg": "Not an integer"}]}, 422), "body.seed: Not an integer"),
        (Raw({"errors": [{"message": "No such route"}]}, 400), "400: No such route"),
        (Raw(f"<html><style>{'p{}' * 300}</style><h1>Blocked &amp; logged</h1>", 400), "400: Blocked & logged"),
        (Raw({"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}), "top it up"),
        (refusal("Please retry in 5m.", 429), "Try again in 300 s"),
        (Raw({"error": {"details": [{"quotaId": "RequestsPerDay"}, {"retryDelay": "1s"}]}}, 429), "not come back soon"),
    ],
)  # fmt: skip
def test_the_real_reason_is_shown(reply, said):
    with serve(reply, "trap") as endpoint, pytest.raises(EndpointError, match=said) as raised:
        Agent(endpoint.model(api_key="sk-secret-key")).run("Hi")
    assert "sk-secret-key" not in str(raised.value)


def test_qwen_is_asked_for_parallel_calls_and_its_quota_comes_back():
    with serve(Raw({"error": QUOTA}, 429), then="Hi") as endpoint:
        model = endpoint.model("qwen:qwen-plus")
        for agent in (
            Agent(model, [add]),
            Agent(model, [add], parallel_tool_calls=False),
            Agent(model),
        ):
            assert agent.run("Hi").text == "Hi"
    assert [r.get("parallel_tool_calls") for r in endpoint.requests] == [True, True, False, None]


@pytest.mark.parametrize(
    "said",
    [refusal("This model only supports single tool-calls at once!", 500), refusal("Multiple tool calls are not supported.")],
)  # fmt: skip
def test_a_turn_with_several_calls_is_split_where_it_must_be(said):
    def rule(request):
        return any(len(m.get("tool_calls", ())) > 1 for m in request["messages"]) and said

    three = {"content": "Adding.", "tool_calls": [call("add", a=n) for n in range(3)]}
    with serve(three, "Done", rule=rule) as endpoint:
        assert Agent(endpoint.model(), [add]).run("Go").text == "Done"
    last = endpoint.requests[-1]
    assert [m["content"] for m in last["messages"][-6:]] == ["Adding.", "0", "", "1", "", "2"]
    assert "tools" in last


@pytest.mark.filterwarnings("ignore:.*tool_choice")
@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ("tool_choice", "add", refusal("tool_choice 'specified' is incompatible with thinking enabled")),
        ("tool_choice", "required", refusal("Thinking may not be enabled when tool_choice forces tool use.")),
        ("max_completion_tokens", 9, Raw({"message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "max_completion_tokens"]}]}}, 422)),
    ],
)  # fmt: skip
def test_a_refused_field_is_sent_in_another_way(field, value, said):
    with serve(call("add", a=1), "1", rule=lambda request: field in request and said) as endpoint:
        assert Agent(endpoint.model(), [add], **{field: value}).run("Go").text == "1"


def test_a_stream_that_groq_stopped_is_not_the_answer():
    stopped = [event({"content": "It is"}), event(None, "stop", x_groq={"error": "over_capacity"})]
    whole = [event({"content": "3"}, "stop", x_groq={"usage": {"prompt_tokens": 7}})]
    with serve(Raw(stopped), Raw(whole)) as endpoint:
        *_, result = Agent(endpoint.model()).stream("1+2?")
    assert (result.text, result.usage.input_tokens) == ("3", 7)


def test_a_whole_azure_address_keeps_its_path_once():
    path = "/openai/deployments/m/chat/completions?api-version=2026-01-01"
    with serve("Hi") as endpoint:
        Agent(Model("m", base_url=endpoint.origin + path)).run("Hi")
    assert endpoint.paths == [path]


def test_a_router_is_asked_about_the_model_in_use():
    def props(query):
        return {"chat_template_caps": {"supports_tools": query.get("model") != "mine"}}

    sizes = {"tiny": 10**9, "mine": 10**11}
    models = [{"id": name, "meta": {"n_params": size}} for name, size in sizes.items()]
    with serve(then="Hi", pages={"/props": props, "/v1/models": {"data": models}}) as endpoint:
        Agent(endpoint.model("mine"), [add]).run("Hi")
    assert len(endpoint.requests) == 2
    assert not {"tools", "response_format"} & endpoint.requests[1].keys()


@pytest.mark.parametrize(
    ("usage", "tokens", "cost"),
    [
        ({"total_tokens": 160}, (100, 60, 50), None),
        ({"total_tokens": 160, "cache_read_input_tokens": 50}, (150, 10, 0), None),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, (100, 10, 0), 21),
        ({"cost": 20, "is_byok": False, "cost_details": {"upstream_inference_cost": 20}}, (100, 10, 0), 20),
    ],
)  # fmt: skip
def test_all_that_is_paid_for_is_counted(usage, tokens, cost):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, **usage}
    with serve(lambda request: completion(request, "Hi", usage=usage)) as endpoint:
        total = Agent(endpoint.model()).run("Hi").usage
    assert (total.input_tokens, total.output_tokens, total.reasoning_tokens) == tokens
    assert total.cost == cost


def test_a_cache_write_costs_more_than_a_miss():
    def cost(writes):
        usage = RequestUsage(model="gpt-6-astra", provider="openai", started=1.8e9)
        usage.count({"input_tokens": 1000, "input_tokens_details": {"cache_write_tokens": writes}})
        return usage.cost

    assert cost(1000) == pytest.approx(cost(0) * 1.25)


def test_gemini_is_priced_under_the_name_that_it_lists():
    assert RequestUsage("", "models/gemini-2.5-flash", 1000, provider="google").cost > 0
