"""Finding, recalling, continuing and exporting a conversation."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from command import at, in_process
from endpoint import HANG, Raw, event, serve
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pseudo_terminal import after, terminal

from toolhand import Agent
from toolhand.cli.display.export import as_markdown
from toolhand.cli.display.timeline import Entry
from toolhand.cli.settings import home
from toolhand.testing import ScriptedModel, call

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def look_up(city: str):
    return "hidden ``` 42"


def talk(name, prompt, *replies):
    Agent(ScriptedModel(*replies), [look_up]).run(prompt, session=home.open_session(name))


def test_search_finds_words_in_prompts_and_answers():
    talk("sales", "查一下华东的销售额", call("look_up", city="上海"), 'Ｑ３ rose 5%,\n"sharply".')
    talk("trip", "Plan a trip", "Été à Paris, in Q3.")
    talk("broken", "华东", "Yes")
    with closing(sqlite3.connect(home.store().path)) as database, database:
        database.execute("UPDATE facts SET fact = '{' WHERE session = 'broken'")
    expected = {"销售": ["sales"], "华 SHARPLY": ["sales"], "q3": ["trip", "sales"], "éTÉ": ["trip"], "%": ["sales"], '"sharply"': ["sales"], "华东 paris": [], "hidden": [], "text": []}  # fmt: skip
    for words, names in expected.items():
        lines = in_process("sessions", "--search", words).stdout.splitlines()
        assert [line.split()[0] for line in lines[::2]] == names, words
    assert in_process("sessions", "--search", "rose").stdout.endswith(
        '    Ｑ３ rose 5%, "sharply".\n'
    )
    assert "some words" in str(in_process("sessions", "--search", " ").exception)
    assert "not both" in str(in_process("sessions", "--search", "a", "--delete", "trip").exception)


def test_a_resumed_chat_recaps_and_a_stopped_answer_can_be_continued():
    talk("s", "The first", "One")
    talk("s", "The second", call("look_up", city="上海"), "Two")
    talk("s", "The third", "# **Three**")
    full_line = "很久以前" * 10  # an echoed ^C after it would wrap
    with (
        serve(Raw([event({"content": full_line}), HANG]), "**注意：**这是重点") as endpoint,
        terminal("-c", *at(endpoint)) as chat,
    ):
        chat.answer(after("Answer: Three"), "讲故事\r")
        chat.answer(full_line, "\x03")
        chat.answer(after("stopped"), "继续\r")
        chat.answer(after("\n注意：这是重点\n"), "exit\r")
    assert "last 2 of 3 turns:\n  You: The second\n  Asked for: look_up\n  Answer: Two" in chat.text
    assert chat.text.count(full_line) == 1
    assert [m["content"] for m in endpoint.requests[1]["messages"][-2:]] == [full_line, "继续"]


def test_export_keeps_answers_as_markdown_and_the_rest_as_text():
    talk("s", "What of __init__?", call("look_up", city="上海"), "It is **42**.")
    assert in_process("show", "s", "--markdown", "s.md").exit_code == 0
    text = Path("s.md").read_text("utf-8")
    assert in_process("show", "s", "--markdown", "-").stdout == text
    shown = MarkdownIt().render(text)
    assert all(part in shown for part in ("of __init__?", "上海", "hidden ``` 42", "<strong>42"))
    assert "cannot be written" in str(in_process("show", "s", "--markdown", "no/s.md").exception)


TEXTS = st.lists(st.sampled_from(["a", "\n", "\r", "\n\n", "```", "~~~", "- ", "<img src=x>", "<!--", "![a]", "(b)", "[a]: b"]), min_size=1).map("".join)  # fmt: skip


@settings(max_examples=60)
@given(TEXTS, TEXTS)
def test_no_text_breaks_out_of_an_export(first, second):
    steps = [Entry("question", first), Entry("request", second, {"answer": second})]
    steps += [Entry("call", first, {"result": first}), Entry("request", "end", {"answer": first})]
    shown = MarkdownIt().render(as_markdown(first, "", [*steps, Entry("note", "last")]))
    assert "<img" not in shown and "<!--" not in shown and shown.endswith("<h3>last</h3>\n")
