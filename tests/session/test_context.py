import json
import re
from itertools import count, pairwise

import pytest
from endpoint import Raw, completion, refusal, serve

from toolhand import Agent, ContextOverflow, Session
from toolhand.session.facts import Compacted, Finished
from toolhand.testing import ScriptedModel, call


def tokens(request):
    return len(json.dumps(request, ensure_ascii=False).encode()) // 4


def worker(rounds, **extra):
    numbers = count()

    def reply(request):
        if "tools" not in request:
            message = "So far, many pages were fetched."
        else:
            message = call("fetch", page=n) if (n := next(numbers)) < rounds else "Done"
        return completion(request, message, usage={"prompt_tokens": tokens(request)}, **extra)

    return reply


def fetch(page: int):
    return f"Page {page}. " + "Sales rose in the east. " * 12


def test_a_long_result_is_cut_and_can_be_paged():
    text, pages = "".join(f"{n},华东\n" for n in range(12_000)), []

    def read_on(request):
        page, *more = re.split(
            r'\n\[Cut at .*id="(.+)" and offset=(\d+)\.\]', request["messages"][-1]["content"]
        )
        pages.append(page)
        return call("read_result", id=more[0], offset=int(more[1])) if more else "Done"

    def dump():
        return text

    result = Agent(ScriptedModel(call("dump"), *[read_on] * 9), [dump]).run("Go")
    assert "".join(pages) == text and len(pages) > 2
    assert result.session.to_messages()[2]["content"] == text


@pytest.mark.parametrize("says_limit", [True, False])
@pytest.mark.parametrize("rounds", [150, pytest.param(1000, marks=pytest.mark.live)])
def test_many_rounds_in_eight_thousand_tokens(says_limit, rounds, tmp_path):
    message = (
        "This model's maximum context length is 8000 tokens."
        if says_limit
        else "Prompt is too long"
    )
    session = Session(tmp_path / "long.db")
    with serve(
        then=worker(rounds), rule=lambda r: tokens(r) > 8000 and refusal(message)
    ) as endpoint:
        assert (
            Agent(endpoint.model(), [fetch], max_turns=1001).run("Fetch all", session=session).text
            == "Done"
        )
    extending = sum(later.startswith(earlier[:-2]) for earlier, later in pairwise(endpoint.bodies))
    assert extending >= 0.9 * len(endpoint.paths)
    assert {"role": "user", "content": "Fetch all"} in endpoint.requests[-1]["messages"]
    reopened = Session(tmp_path / "long.db")
    assert [f.text for f in reopened.facts if isinstance(f, Finished)] == list(
        map(fetch, range(rounds))
    )
    assert reopened.state.transcript.messages == session.state.transcript.messages


def test_old_results_go_before_anything_is_summarised():
    def fetch(page: int):
        return "word " * 800

    with serve(then=worker(12)) as endpoint:
        facts = Agent(endpoint.model(context=8000), [fetch]).run("Go").session.facts
    assert {fact.summary for fact in facts if isinstance(fact, Compacted)} == {None}
    assert max(map(tokens, endpoint.requests)) < 8000


def test_ollamas_silent_limit_is_learned_and_kept():
    pages = {"/api/ps": {"models": [{"name": "test:latest", "context_length": 2048}]}}
    with serve(then=worker(60, system_fingerprint="fp_ollama"), pages=pages) as endpoint:
        agent = Agent(endpoint.model(), [fetch], max_turns=99)
        assert agent.run("Go").text == "Done"
        assert max(map(tokens, endpoint.requests)) < 2048
        with pytest.raises(ContextOverflow, match="OLLAMA_CONTEXT_LENGTH"):
            agent.run("word " * 5000)


def test_a_result_from_before_the_limit_was_known_is_cut_to_fit():
    def fetch(page: int):
        return "word " * 6000

    overflow = Raw(
        {"error": {"type": "exceed_context_size_error", "message": "too big", "n_ctx": 4096}}, 400
    )
    with serve(then=worker(1), rule=lambda r: tokens(r) > 4096 and overflow) as endpoint:
        assert Agent(endpoint.model(), [fetch]).run("Go").text == "Done"
    assert "read_result" in endpoint.requests[-1]["messages"][-1]["content"]


def test_a_prompt_that_can_never_fit_does_not_end_the_session():
    rule = lambda r: tokens(r) > 2000 and refusal("maximum context length is 2000 tokens")  # noqa: E731
    with serve(then=worker(0), rule=rule) as endpoint:
        agent, session = Agent(endpoint.model(), [fetch]), Session()
        with pytest.raises(ContextOverflow):
            agent.run("word " * 4000, session=session)
        assert agent.run("Never mind", session=session).text == "Done"
