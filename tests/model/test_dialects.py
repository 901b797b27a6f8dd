from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replies import WRITERS, read_deltas, read_text, runnable

from toolhand import Discard, Reasoning, Text
from toolhand.messages import Call, ToolResults, User
from toolhand.wire.dialects.scanner import Scanner
from toolhand.wire.failure import Failure

ARGUMENTS = {"path": "a.txt", "text": "你好, {x}: 'y' \"z\"\n"}
SAVE = [("save", ARGUMENTS)]
CALL = WRITERS["hermes"](ARGUMENTS)
BARE = WRITERS["bare"](ARGUMENTS)
dialects = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
PIECES = [
    *"<>{}[]\"'\\`\n\r ,:=|&中",
    "</think>",
    "<think>",
    "<b>",
    "```",
    "null",
    "\\n",
    "</tool_call>",
]
values = st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def shown(deltas, kind=Text):
    kept = []
    for delta in deltas:
        kept = [] if isinstance(delta, Discard) else [*kept, delta]
    return "".join(delta.text for delta in kept if isinstance(delta, kind))


@dialects
@settings(max_examples=60)
@given(path=values, text=values, size=st.integers(1, 30))
def test_arguments_survive_and_markup_is_never_shown(write, path, text, size):
    arguments, deltas = {"path": path, "text": text}, []
    reply = read_text(write(arguments), size=size, emit=deltas.append)
    assert runnable(reply) == [("save", arguments)]
    assert not [delta for delta in deltas if isinstance(delta, Text)]


@dialects
@settings(max_examples=4)
@given(text=values)
def test_no_prefix_runs_with_other_arguments(write, text):
    arguments = {"path": "a.txt", "text": text}
    whole = write(arguments)
    for end in range(1, len(whole)):
        with suppress(Failure):
            assert runnable(read_text(whole[:end])) in ([], [("save", arguments)]), whole[:end]


@dialects
def test_a_reply_at_its_token_limit_runs_nothing(write):
    assert runnable(read_text(write(ARGUMENTS), finish="length")) == []


@dialects
def test_a_call_from_a_user_or_a_tool_is_only_quoted(write):
    text = write(ARGUMENTS)
    for source in User(f"What is this? {text}"), ToolResults([(Call("1", "now"), f"page: {text}")]):
        assert runnable(read_text(text, source)) == []


@dialects
def test_a_call_inside_an_argument_is_data(write):
    for inner in WRITERS["hermes"], WRITERS["qwen"], WRITERS["minimax"], WRITERS["glm"]:
        arguments = {"path": "a.md", "text": f"See:\n{inner({'path': 'x', 'text': 'y'})}\nEnd."}
        assert runnable(read_text(write(arguments))) == [("save", arguments)]


@pytest.mark.parametrize(
    "text",
    [
        f"Use `{CALL.replace(chr(10), '')}` to save.",
        f"The model writes {CALL} when it saves.",
        f"Shown:\n~~~\n{CALL}\n~~~",
        f"Shown:\n```\n{CALL}\n```",
        "They wrote:\n> " + CALL.replace("\n", ""),
        f"For example:\n{CALL}",
        f"调用格式如下：\n{CALL}",
        f"I could run this, if you agree:\n{CALL}",
        f"{CALL}\nThis is only an example.",
        f"Let me show you the JSON:\n{BARE}",
        f"Written out:\n\n    {CALL}",
        f"Here is the JSON:\n```json\n{BARE}\n```",
        f"{BARE}\nThat is how a call is written.",
        '{"name": "save"}',
        '{"name": "Ann", "arguments": {"a": 1}}',
        '{"name": "Ann", "note": "<tool_call>{\\"name\\": \\"now\\"}</tool_call>"}',
        "Wrap calls in <tool_call> tags, and thoughts in <think> and </think>.",
        "[see(note)] and [1, 2] and a < b",
        "analysis of the data shows growth",
        "```python\nprint(1)\n```\n",
    ],
)
@pytest.mark.parametrize("size", [1, 7, None])
def test_text_that_only_shows_a_call_is_the_answer(text, size):
    deltas = []
    reply = read_text(text, size=size, emit=deltas.append)
    assert (reply.calls, reply.text, shown(deltas)) == ([], text, text)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"I'll save example.txt.\n{CALL}", "I'll save example.txt."),
        (f"It looks like I must save.{CALL}", "It looks like I must save."),
        (f"It might be lost. Let me save it.\n{CALL}", "It might be lost. Let me save it."),
        (f"{CALL}\nWaiting for the result.", "Waiting for the result."),
        (f"Let me save it.\n```json\n{BARE}\n```", "Let me save it."),
        (f"{CALL}\n{CALL}", ""),
        (f"<tool_call>{BARE[:-1]}\n</tool_call>", ""),
        (f"<tool_call>{BARE}}}\n</tool_call>", ""),
        (WRITERS["qwen"](ARGUMENTS).replace("</function>", ""), ""),
        (f"{BARE}\n</tool_call>", ""),
        (f"{CALL}\n<tool_response>ok</tool_response>\nSaved!", ""),
        (f"<think>Maybe <tool_call>now</tool_call>? No.</think>\n\n{BARE}", ""),
        (f"```xml\n{CALL}\n```", ""),
    ],
)
def test_a_call_beside_prose_runs_once(text, said):
    reply = read_text(text)
    assert (runnable(reply), reply.text) == (SAVE, said)


def test_bare_json_is_the_answer_when_the_user_says_not_to_run_it():
    assert read_text(BARE, User("Print a save call. Do not run it.")).text == BARE


def test_a_forgotten_closing_tag_ends_at_the_next_parameter():
    text = "<function=save>\n<parameter=path>\na\n<parameter=text>\nb\n</parameter>\n</function>"
    assert runnable(read_text(text)) == [("save", {"path": "a", "text": "b"})]


def test_nothing_inside_a_broken_call_runs():
    text = (
        '<tool_call>{"name": "save", "arguments": {"text": "say "hi"\n<tool_call>now</tool_call>"}}'
    )
    (call,) = read_text(text).calls
    assert call.name == "save" and "quote" in call.problem


def test_a_call_that_reasoning_drops_does_not_run():
    with pytest.raises(Failure, match="empty"):
        read_deltas([{"reasoning": f"{CALL}\nOn second thought, no."}])


@pytest.mark.parametrize(
    "text",
    [
        "<think>Hm.</think>\n\nYes.",
        "\n<thinking>Hm.</thinking>Yes.",
        "Hm.\n</think>\n\nYes.",
        "[THINK]Hm.[/THINK]Yes.",
        "◁think▷Hm.◁/think▷Yes.",
        "<|channel>thought\nHm.<channel|>Yes.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
        "analysisHm.assistantfinalYes.",
    ],
)
@pytest.mark.parametrize("size", [1, 4, None])
def test_thoughts_become_reasoning(text, size):
    deltas = []
    reply = read_text(text, size=size, emit=deltas.append)
    assert (reply.reasoning, reply.text) == ("Hm.", "Yes.")
    assert (shown(deltas, Reasoning).strip(), shown(deltas).strip()) == ("Hm.", "Yes.")


@pytest.mark.parametrize(
    "text",
    [
        "If a < b then [1] holds, 对吧",
        "```python\nx = {'name': 1}\ny = 2",
        f"Like so:\n```xml\n{CALL}\n```\nAnd so on",
        '{"city": "扬州", "size": 3',
        "<b>Bold</b> and [a link](here) too",
        "Wrap calls in <tool_call> tags and then go on",
        "<|channel|>final<|message|>The answer is long",
    ],
)
def test_ordinary_text_is_not_held_back(text):
    scanner = Scanner({"save": {}}, lambda _: False, "")
    deltas = [delta for character in text for delta in scanner.feed(character)]
    assert shown(deltas) == text.removeprefix("<|channel|>final<|message|>")


@pytest.mark.parametrize(
    "marker",
    [
        "<tool_call>",
        "<think>",
        "<function=save><parameter=text>",
        "[",
        '{"name":',
        "`",
        "<",
        "[save(",
    ],
)
def test_megabytes_of_unclosed_markers_run_nothing(marker):
    """Quadratic parsing would pass the suite's time limit."""
    with suppress(Failure):
        reply = read_text(marker * (2_000_000 // len(marker)), size=4096, emit=lambda _: None)
        assert runnable(reply) == []
