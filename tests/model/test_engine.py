"""The embedded engine's parts that need no model."""

import pytest

from toolhand.model.engine.embedded import calls_as_text, is_looping
from toolhand.testing import call


@pytest.mark.parametrize(
    ("text", "is_loop"),
    [
        ("8.9" + "0" * 60, True),
        ('"Wi-Fi", ' * 20, True),
        ("1" + "0" * 30, False),
        ("-" * 100, False),
        ("", False),
    ],
)
def test_a_loop_is_noticed(text, is_loop):
    assert is_looping(text) == is_loop


def test_calls_are_written_out_for_a_template_that_would_drop_them():
    message = {"role": "assistant", "content": "", "tool_calls": [call("look", city="北京")]}
    assert (
        calls_as_text(message)["content"]
        == '<tool_call>\n{"name": "look", "arguments": {"city": "北京"}}\n</tool_call>'
    )
