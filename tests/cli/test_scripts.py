import shlex
from pathlib import Path

import pytest
from command import at, in_process
from endpoint import serve
from pseudo_terminal import terminal

from toolhand.testing import call

pytestmark = pytest.mark.usefixtures("in_empty_folder")


TOOLS = """
from pathlib import Path
from toolhand import Agent, Model, tool

_tools = [tool(lambda: 1, name="pick", elsewhere=True), tool(lambda: 1, name="refund", effect="write")]
billing = Agent(Model("m", base_url=Path("url").read_text()), _tools).as_tool(name="billing", description="Pay.")
"""


def offered(request):
    return [one["function"]["name"] for one in request.get("tools", [])]


@pytest.mark.parametrize(
    ("flags", "is_offered"),
    [
        ([], True),
        (["--builtin", "files"], False),
        (["--no-tools"], False),
        (["--builtin", "scripts"], True),
    ],
)
def test_scripts_are_among_the_usual_tools(flags, is_offered):
    with serve("Hi") as endpoint:
        assert in_process("ask", "Go", *at(endpoint), *flags).exit_code == 0
    assert ("run_script" in offered(endpoint.requests[0])) == is_offered


def test_many_calls_are_abridged_and_show_has_them_all():
    with serve(call("run_script", code="for n in range(25): list_files()"), "Done") as endpoint:
        said = in_process("ask", "Go", *at(endpoint), "--session", "s").stderr
    assert said.count("← list_files") == 10 and "(25 calls)" in said
    assert in_process("show", "s").stdout.count("run_script › list_files") == 25


def test_one_question_lists_all_of_a_scripts_writes():
    code = """
for names in ("abc", "de"):
    together(write_file, [{"path": n, "content": "text of " + n} for n in names], return_exceptions=True)
"""
    with (
        serve(call("run_script", code=code), "Done.") as endpoint,
        terminal("ask", "Go", *at(endpoint)) as screen,
    ):
        screen.answer(r"(?s)3 times.*text of a.*text of b.*text of c.*Run all 3\?[^>]*>\Z", "y\r")
        screen.answer(r"Run all 2\?[^>]*>\Z", "e\r")
        screen.answer(r"(?s)Run it\?[^>]*>\Z", "n\r")
        screen.answer(r"(?s)> n\n.*Run it\?[^>]*>\Z", "y\r")
        screen.wait_for(r"Done\.")
    assert [name for name in "abcde" if Path(name).exists()] == list("abce")


def test_resume_decides_inside_an_agent_and_gives_a_result():
    Path("mine.py").write_text(TOOLS)
    with serve(
        call("billing", task="Go"), call("pick"), call("refund"), "Paid", "Done"
    ) as endpoint:
        Path("url").write_text(endpoint.url)
        paused = in_process("ask", "Go", *at(endpoint), "--tools", "mine.py", "--session", "s")
        for _ in range(2):
            paused = in_process(*shlex.split(paused.stderr.splitlines()[-1])[1:])
    assert paused.stdout == "Done\n" and endpoint.requests[2]["messages"][-1]["content"] == "RESULT"
