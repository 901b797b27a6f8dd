"""The HTML part of a mail says what was approved."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from toolhand.tools.mail.formatting import as_html


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and 2**3**4",
        "长*宽*高",
        r"C:\a\_b\*.txt \\server\share",
        "__init__.py and _a_",
        "count(*) and count(*) in a/*/b/*/c",
        "&copy; 1~~2~~3 <b>",
        "[ref]: http://x.test",
        "[here](http://x.test 'title')",
        "> 5",
        "Total\n=====",
    ],
)
def test_text_beside_markdown_stays_as_typed(text):
    assert as_html(text) is None
    assert LexborHTMLParser(as_html(f"**Hi**\n\n{text}")).body.text() == f"Hi\n{text}\n"


@pytest.mark.parametrize(
    "text",
    [
        "3. x\n7. y",
        "007. x",
        "1) x",
        "| a | b |\n|--|--|\n| 1 | 2 | 999 |",
        "| a | b |\n|--|--|\n| 1 | 2 | - |",
        "```pay 5\nx\n```",
        "100\n+ 5",
        "100\n- 5",
        "# of items: 5",
    ],
)
def test_there_is_no_html_if_it_would_differ(text):
    assert as_html(f"**Hi**\n\n{text}") is None


def test_ordinary_markdown_is_formatted():
    html = as_html(
        "# Sales\n\n*Up*, (***far***) `a*b`\n这是**重点**。\n\n3. x\n   - z\n4. y\n\n```\nq\n```"
    )
    for part in "<h1>", "<em>Up", "<strong>far", "<code>a*b", "<strong>重点", 'start="3"', "<pre>":
        assert part in html


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*"a2 \n*_\\`#|-[]()&;<>~", "**", "|-|\n"]), max_size=20))
def test_only_marks_are_ever_left_out(pieces):
    body = "**Hi**\n\n" + "".join(pieces)
    html = as_html(body)
    shown = LexborHTMLParser(html).body.text() if html else body
    assert re.sub(r"[\s*`#|-]", "", shown) == re.sub(r"[\s*`#|-]", "", body)
