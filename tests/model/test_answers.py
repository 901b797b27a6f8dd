"""An answer with no call to an offered tool, and no leading reasoning, arrives byte for byte."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replies import WRITERS, read_text

from toolhand import Reasoning

PROJECT = Path(__file__).parents[2]
OTHER_CALLS = [write({"path": "a"}).replace("save", "area") for write in WRITERS.values()]
TOKENS = sorted({token for call in OTHER_CALLS for token in re.findall(r"<[^<>]+>|\[\w+\]", call)})
TOKENS += [
    "<think>",
    "<thought>",
    "</thought>",
    "<|im_end|>",
    "<response>",
    "</response>",
    "[THINK]",
]
PROSE = ["Yes", "好的", "the tag", "save", "now", "\n", "\n\n", "\r\n", " ", "  ", *".。:：,\"'`<>{}[]()", "```"]  # fmt: skip
MENTIONS = [
    "the tag </think> ends it",
    "用</think>分割",
    "(</think>)",
    "`</think>`",
    "is:\n</think>",
]
answers = st.lists(
    st.sampled_from(PROSE) | st.sampled_from(TOKENS) | st.sampled_from(OTHER_CALLS + MENTIONS),
    max_size=12,
).map("".join)


def assert_intact(text, size):
    deltas = []
    reply = read_text(text, size=size, emit=deltas.append)
    assert (reply.text, reply.calls, reply.reasoning) == (text, [], None)
    assert not any(isinstance(delta, Reasoning) for delta in deltas)
    assert "".join(delta.text for delta in deltas) == text


@settings(max_examples=400)
@given(start=st.sampled_from(["So,", "看：", "Done.\n", " 1", "# A\n\n"]), rest=answers, size=st.integers(1, 40))  # fmt: skip
def test_any_mix_of_prose_and_markup(start, rest, size):
    # These would be calls to `save` or `now`.
    if not re.search(r"""(?:save|now)\s*(?:[({\["'<>`]|\Z)""", rest):
        assert_intact(start + rest, size)


@given(text=st.text(min_size=1).filter(str.strip), size=st.integers(1, 40))
def test_any_text(text, size):
    assert_intact(text, size)


@pytest.mark.parametrize("files", ["*.md", "docs/*.md", "src/**/*.py", "examples/*.py"])
def test_the_projects_own_files(files):
    texts = [path.read_text() for path in PROJECT.glob(files)]
    assert texts
    for text in filter(None, texts):
        assert_intact(text, 300)
