"""What the terminal understands, and what the user and the model are told."""

import time
from pathlib import Path

import pytest
from endpoint import serve

from toolhand import Pending, Session, UsageError, tool
from toolhand.cli.approval import describe
from toolhand.cli.display.markdown import PARSER
from toolhand.cli.main import _with_command
from toolhand.cli.settings import surroundings
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.support.answers import read_answer

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_answers_in_english_and_chinese():
    for typed in ("y", "Yes", "好", "好的。", "可以", "ｙ", " ＹＥＳ！"):
        assert read_answer(typed) == ("yes", ""), typed
    for typed in ("", "好？", "可以吗", "好，但是改名", "yes but later", "a lot", "nice", "不错"):
        assert read_answer(typed) is None, typed
    assert read_answer("ａ") == ("always", "")
    denials = {"ｎ": "", "不可以": "", "不要，改成 b，好吗": "改成 b，好吗", "no, .env": ".env", "n ./b": "./b", "不要覆盖": "不要覆盖"}  # fmt: skip
    for typed, reason in denials.items():
        assert read_answer(typed) == ("no", reason)


@pytest.mark.parametrize(
    ("name", "effect", "cause"),
    [
        ("refund", "write", "makes a change"),
        ("read_file", "read", "hidden file"),
        ("salary", "read", "set to need approval"),
        ("unmarked", None, "may change something"),
    ],
)
def test_a_question_says_why_it_is_asked(name, effect, cause):
    asking = tool(lambda: None, name=name, effect=effect)
    assert cause in describe(Pending("1", name, {}), asking)[0]


def test_emphasis_needs_no_space_in_chinese():
    for text, shown in {
        "**注意：**这是重点": "<strong>注意：</strong>这是重点",
        "这是**“重点”**吗": "这是<strong>“重点”</strong>吗",
        "**注意：**Python 和 *「甲」*乙": "<strong>注意：</strong>Python 和 <em>「甲」</em>乙",
        "**一：**甲，**二：**乙": "<strong>一：</strong>甲，<strong>二：</strong>乙",
        "长 * 宽 * 高 `**甲：**乙`": "长 * 宽 * 高 <code>**甲：**乙</code>",
        "**a:**b 文件_名_称": "**a:**b 文件_名_称",
    }.items():
        assert PARSER.renderInline(text) == shown


def test_a_prompt_needs_no_command_but_a_mistyped_command_is_no_prompt():
    for words in (["你好"], ["what", "is", "here"], ["Hello"], ["list the files", "-c"]):
        assert _with_command(words) == ["ask", *words]
    assert _with_command([]) == ["chat"] and _with_command(["help", "ask"]) == ["ask", "--help"]
    for words in (["sesions"], ["resum", "job"], ["login"], ["list", "--all"]):
        with pytest.raises(UsageError, match="no command"):
            _with_command(words)


def test_the_model_is_told_the_same_line_in_every_request():
    with serve(then="Hi") as endpoint:
        session = Session()
        for _ in range(2):
            builder = AgentBuilder("m", endpoint.url, instructions="Be brief.")
            builder.agent(session=session).run("Hi", session=session)
    first, second = (request["messages"][0]["content"] for request in endpoint.requests)
    assert first == second
    assert first.startswith(f"Be brief.\n\nThe working folder is {Path.cwd()}. The time zone is ")


def test_rows_and_servers_are_told_only_with_the_file_tools():
    bare, usual = AgentBuilder("ollama:m", no_tools=True), AgentBuilder("ollama:m")
    assert bare.agent().instructions == usual.for_rows(usual.connect()).instructions == ""
    assert bare.agent(session=Session()).instructions.startswith("The time zone")
    assert "working folder" in usual.agent().instructions


@pytest.mark.parametrize(("zone", "told"), [("Asia/Shanghai", "Asia/Shanghai (UTC+08:00)"), ("IST-5:30", "IST (UTC+05:30)")])  # fmt: skip
def test_the_time_zone(zone, told):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        found = surroundings._time_zone.__wrapped__()
    time.tzset()
    assert found == told


def test_each_parameter_of_the_web_tools_is_described():
    agent = AgentBuilder("ollama:m", builtin=("search,weather,location",)).agent()
    schemas = agent.setup.offer.schemas.values()
    parameters = [one for schema in schemas for one in schema.get("properties", {}).values()]
    assert len(parameters) >= 5 and all(one.get("description") for one in parameters)
