"""The steps that a small model is taken through. Each script is the model's side of them."""

import json
import re

import pytest
from endpoint import refusal, serve
from hypothesis import given
from hypothesis import strategies as st
from jsonschema_rs import validator_for
from pydantic import BaseModel

from toolhand import Agent, EndpointError, Session, Text, tool
from toolhand.model.guide import addresses, grammar, prompts
from toolhand.model.guide.grounding import Mentions
from toolhand.model.guide.translation import keeps_names
from toolhand.testing import ScriptedModel
from toolhand.tools import Files, fetch_page, get_addr, get_weather


@tool(effect="read")
def read(path: str) -> str:
    return {"index.txt": "See 2026.txt", "2026.txt": "91400", "预算.md": "8250"}[path]


@tool(effect="read")
def listing(folder: str = ".") -> str:
    return f"files of {folder}"


@tool(effect="read")
def locate() -> str:
    return "Bergen"


@tool(effect="write", needs_approval=False)
def save(to: str, text: str, mode: str = "new") -> str:
    return f"saved {to} {text} {mode}"


TOOLS = [read, listing, locate, save]


def draft(*calls):
    return json.dumps(
        [{"name": name, "arguments": given} for name, given in calls], ensure_ascii=False
    )


FINISHED = draft(("give_answer", {}))


def run(prompt, *script, tools=TOOLS, **options):
    model = ScriptedModel(*script, guided=True)
    result = Agent(model, tools).run(prompt, **options)
    assert len(model.requests) == len(result.usage.requests) == len(script)
    return [call.text for call in result.calls], result, model.requests


def allows(request, text):
    return validator_for(request["response_format"]["json_schema"]["schema"]).is_valid(
        json.loads(text)
    )


def test_a_call_on_what_was_asked_runs_unchecked_and_the_answer_is_written_with_no_tools_in_view():
    first = draft(("read", {"path": "2026.txt"}))
    ran, result, requests = run("What is in 2026.txt?", first, first, "It is 91400.")
    assert (ran, result.text) == (["91400"], "It is 91400.")
    assert allows(requests[0], first) and not allows(requests[0], draft(("read", {"file": "a"})))
    assert not allows(requests[1], draft(("locate", {})))
    assert "91400" in str(requests[2]) and "listing" not in str(requests[2])


def test_a_decoy_leads_to_an_answer_that_streams_alone():
    model = ScriptedModel(draft(("small_talk", {})), "You are welcome.", guided=True)
    events = list(Agent(model, TOOLS).stream("Thanks"))
    assert (
        "".join(e.text for e in events if isinstance(e, Text))
        == events[-1].text
        == "You are welcome."
    )


def test_a_call_with_nothing_to_show_for_it_is_checked_and_then_ruled_out():
    ran, result, requests = run(
        "Who wrote Hamlet?",
        draft(("locate", {})),
        "No",
        draft(("answer_question", {})),
        "Shakespeare",
    )
    assert (ran, result.text) == ([], "Shakespeare")
    assert not allows(requests[2], draft(("locate", {})))
    assert requests[0]["messages"][0] == requests[2]["messages"][0]


@pytest.mark.parametrize(("verdict", "ran"), [("Yes", ["91400"]), ("No", [])])
def test_the_choice_of_the_only_tool_is_always_checked(verdict, ran):
    script = [draft(("read", {"path": "2026.txt"})), verdict, *[FINISHED] * len(ran), "Text"]
    assert run("Delete 2026.txt", *script, tools=[read])[0] == ran


def test_an_invented_required_value_never_runs():
    invented = draft(("save", {"to": "/home/user/a.txt", "text": "hello"}))
    assert run("Say hello", invented, draft(("small_talk", {})), "Hello")[0] == []


def test_an_invented_optional_value_is_left_out_of_a_read_but_never_out_of_a_write():
    invented = draft(("listing", {"folder": "/home/user"}))
    assert run("Which files?", invented, "Yes", FINISHED, "Those.")[0] == ["files of ."]
    careful = draft(("save", {"to": "a.txt", "text": "hi", "mode": "append"}))
    assert run("Put hi in a.txt", careful, FINISHED, "Done.")[0] == ["saved a.txt hi append"]


def test_a_translated_file_name_is_put_back_and_the_prompt_is_translated_once():
    script = [draft(("read", {"path": "budget.md"})), '"How much is in 预算.md?"', FINISHED, "8250"]
    ran, _, requests = run("预算.md 里是多少？", *script)
    assert (
        ran == ["8250"] and "In English: How much is in" in requests[-2]["messages"][-1]["content"]
    )


@pytest.mark.parametrize(
    ("prompt", "written", "meant"),
    [
        ("List the docs folder.", "/home/user/docs", "docs"),
        ("docs目录里有什么", "C:\\Users\\me\\docs", "docs"),
        ("Open src/a.py or b.py", "/home/src/a.py", "src/a.py"),
        ("Which version is in a.toml?", "path/to/file.txt", "a.toml"),
        ("Compare a.txt with b.txt", "path/to/file.txt", None),
        ("List this folder", "/home/user/documents", None),
        ("Send the report to bob@corp.com", "report.txt", None),
        ("Summarise https://a.example/b.html", "b.txt", None),
        ("打开https://a.example/b，看看", "https://a.example/c", "https://a.example/b"),
        ("看看app.ini里的端口", "config.ini", "app.ini"),
        ("Open a file, e.g. the first", "a.txt", None),
    ],
)
def test_the_address_that_was_meant(prompt, written, meant):
    assert addresses.meant(written, prompt) == meant


def test_a_word_from_a_file_goes_to_no_tool_that_was_not_asked_for():
    script = [
        draft(("read", {"path": "index.txt"})),
        draft(("listing", {"folder": "See"})),
        "Ok",
    ]
    assert run("What is in index.txt?", *script)[0] == ["See 2026.txt"]


def test_a_decoy_is_overruled_once_when_the_request_names_a_tool():
    script = [draft(("do_arithmetic", {})), draft(("locate", {})), FINISHED, "Ok"]
    ran, _, requests = run("Locate me", *script)
    assert ran == ["Bergen"] and not allows(requests[1], script[0])


def test_a_decoy_is_overruled_once_when_the_request_has_an_address():
    script = [draft(("small_talk", {})), draft(("save", {"to": "wei@corp.com", "text": "hi"}))]
    assert run("Say hi to wei@corp.com", *script, FINISHED, "Ok")[0] == [
        "saved wei@corp.com hi new"
    ]


def test_the_model_cannot_decline_or_finish_while_a_named_file_is_untouched():
    reads = [draft(("read", {"path": name})) for name in ("index.txt", "2026.txt")]
    *_, requests = run("Compare index.txt with 2026.txt", *reads, FINISHED, "Ok")
    assert not allows(requests[0], draft(("do_arithmetic", {})))
    assert [allows(request, FINISHED) for request in requests[1:3]] == [False, True]


@pytest.mark.parametrize(
    ("said", "is_invented"),
    [("a wire", True), ("ten amps", False), ("十安", False), ("0.01 kA", False)],
)
def test_a_required_number_cannot_come_from_nothing(said, is_invented):
    source = Mentions(f"The field of {said}", "Today is Monday, 2027-01-04.")
    assert source.invented({"x": 10}, {"required": ["x"]}) == ["x"] * is_invented


def test_a_later_question_is_answered_with_the_earlier_data_in_view():
    session = Session()
    run(
        "Is 2026.txt empty?",
        draft(("read", {"path": "2026.txt"})),
        FINISHED,
        "No.",
        session=session,
    )
    *_, requests = run(
        "What is the figure?", draft(("do_arithmetic", {})), "91400", session=session
    )
    assert "91400" in str(requests[-1])


def test_a_result_leads_to_the_next_call_and_a_write_waits_for_the_read_before_it():
    ran, *_ = run(
        "Follow index.txt and copy the figure to out.txt",
        draft(("read", {"path": "index.txt"}), ("save", {"to": "out.txt", "text": "figure"})),
        draft(("read", {"path": "2026.txt"})),
        draft(("save", {"to": "out.txt", "text": "91400"})),
        draft(("save", {"to": "out.txt", "text": "91400", "mode": "old"})),
        "Done.",
    )
    assert ran == ["See 2026.txt", "91400", "saved out.txt 91400 new"]


def test_invalid_arguments_go_back_with_their_error():
    script = [
        draft(("read", {"path": "2026.txt", "lines": 1})),
        draft(("read", {"path": "2026.txt"})),
        FINISHED,
        "Ok",
    ]
    ran, _, requests = run("Read 2026.txt", *script)
    assert (
        ran[1] == "91400" and "lines is not a parameter" in requests[1]["messages"][-1]["content"]
    )


def test_a_cut_off_draft_never_runs():
    ran, *_ = run(
        "Put hi in a.txt", '[{"name": "save", "arguments": {"to": "a.txt", "text": "h', "Sorry."
    )
    assert not any(text.startswith("saved") for text in ran)


def test_thanks_does_not_repeat_the_last_turns_call():
    session, call = Session(), draft(("save", {"to": "a.txt", "text": "hi"}))
    run("Put hi in a.txt", call, FINISHED, "Done.", session=session)
    assert (
        run("Thanks", call, "No", draft(("small_talk", {})), "Welcome.", session=session)[0] == []
    )


def test_a_forced_tool_and_a_typed_answer():
    class Figure(BaseModel):
        value: int

    script = [draft(("locate", {})), FINISHED, draft(("final_answer", {"value": 3}))]
    ran, result, requests = run("Go", *script, tool_choice="locate", output=Figure)
    assert (ran, result.output) == (["Bergen"], Figure(value=3))
    assert not allows(requests[0], draft(("listing", {})))


def no_tools(request):
    return refusal("the model does not support tools") if "tools" in request else None


@pytest.mark.parametrize(
    ("name", "pages", "is_guided"),
    [
        ("smollm2:1.7b", {}, True),
        ("Org/Tiny-360M-Instruct", {}, True),
        ("gemma3:12b", {}, False),
        ("Qwen3-30B-A3B", {}, False),
        ("Qwen2.5-7B-Instruct-1M", {}, False),
        ("mine", {}, False),
        ("mine", {"/v1/models": {"data": [{"meta": {"n_params": 1_700_000_000}}]}}, True),
        ("mine", {"/api/tags": {"models": [{"name": "mine:latest", "details": {"parameter_size": "1.7B"}}]}}, True),
        ("mine", {"/api/tags": {"models": [{"name": "mine:latest", "details": {"parameter_size": "8.0B"}}]}}, False),
    ],
)  # fmt: skip
def test_size_decides_and_a_reply_that_holds_the_call_or_the_answer_is_taken(
    name, pages, is_guided
):
    written = '<tool_call>{"name": "read", "arguments": {"path": "2026.txt"}}</tool_call>'
    with serve(written, "It is 91400.", rule=no_tools, pages=pages) as endpoint:
        result = Agent(endpoint.model(name), TOOLS).run("Read 2026.txt")
    assert (result.text, len(endpoint.requests)) == ("It is 91400.", 2)
    assert ("response_format" in endpoint.requests[0]) == is_guided


def test_an_endpoint_that_refuses_schemas_gets_none():
    def rule(request):
        return refusal("response_format is unavailable") if "response_format" in request else None

    with serve(draft(("small_talk", {})), "Hello", rule=rule) as endpoint:
        assert Agent(endpoint.model(guided=True), TOOLS).run("Hi").text == "Hello"


@pytest.mark.parametrize(
    ("value", "is_invented"),
    [
        ("docs/a.txt", False), ("./a.txt", False), ("New York, NY", False), ("USD", False),
        ("select count(*) from sales", False), ("上海市", False), ("fast", False), ("America/New_York", False), (".", False),
        ("b.txt", True), ("/home/a.txt", True), ("bob@example.com", True), ("London", True),
        (40.7128, True), (0.05, False), (1500000, False), (1234.5, False),
    ],
)  # fmt: skip
def test_what_counts_as_invented(value, is_invented):
    source = Mentions("Read a.txt in docs, for new york or 上海, at 1,234.5")
    schema = {"properties": {"x": {"description": "Such as fast."}}}
    assert source.invented({"x": value}, schema) == ["x"] * is_invented


@given(st.text(max_size=40))
def test_a_value_that_was_said_is_never_invented(value):
    assert not Mentions(f"Use {value} here").invented({"x": value}, {})


def test_the_grammar_takes_every_valid_call_of_a_nested_or_recursive_schema():
    class Node(BaseModel):
        name: str
        children: list[Node] = []

    def plant(root: Node, tags: dict[str, int], pair: tuple[int, str], note: str | None = None): ...

    given = {"root": {"name": "a", "children": [{"name": "b"}]}, "tags": {"x": 1}, "pair": [1, "a"]}
    validator = validator_for(grammar.calls([tool(plant).spec], grammar.Choices()))
    assert validator.is_valid([{"name": "plant", "arguments": given}])
    assert not validator.is_valid([])


SAVE = draft(("save", {"to": "a.txt", "text": "hello"}))


@pytest.mark.parametrize("approved", [True, False])
def test_the_answer_is_told_whether_a_write_was_done(approved):
    def reply(request):
        if "response_format" not in request:
            return request["messages"][0]["content"]
        return FINISHED if "Already done" in str(request) else SAVE

    model, asking = ScriptedModel(*[reply] * 5, guided=True), tool(save, needs_approval=True)
    result = Agent(model, [read, listing, asking], approve=lambda _: approved).run(
        "Save hello in a.txt"
    )
    assert ("has been done" in result.text, "was not done" in result.text) == (
        approved,
        not approved,
    )


def test_a_result_that_begins_with_error_is_no_failure():
    @tool(effect="read")
    def read(path: str) -> str:
        return "Error: disk full at 09:14"

    first = draft(("read", {"path": "app.log"}))
    *_, requests = run(
        "What is in app.log?", first, first, "Disk full.", tools=[read, listing, save]
    )
    assert "09:14" in requests[-1]["messages"][-1]["content"]


def test_an_imported_result_is_not_said_to_have_been_done():
    written = {"id": "a", "function": {"name": "save", "arguments": "{}"}}
    session = Session.from_messages(
        [
            {"role": "user", "content": "Save it"},
            {"role": "assistant", "tool_calls": [written]},
            {"role": "tool", "tool_call_id": "a", "content": "The user said no."},
        ]
    )
    *_, requests = run(None, FINISHED, "Not saved.", session=session)
    assert "has been done" not in str(requests[-1])


@pytest.mark.parametrize("status", [400, 500])
def test_a_check_that_fails_lets_no_call_through(status):
    saved = []

    def note(text: str):
        saved.append(text)

    with serve(draft(("note", {"text": "hello"})), then=refusal("down", status)) as endpoint:
        agent = Agent(endpoint.model(guided=True), [note])
        with pytest.raises(EndpointError, match="down") as raised:
            agent.run("Say hello")
    assert not saved and raised.value.session.usage.input_tokens == 50


def test_a_check_with_no_verdict_lets_no_write_through():
    ran, result, _ = run("Say hello to a.txt", SAVE, "", "Hello!", tools=[save])
    assert (ran, result.text) == ([], "Hello!")


@pytest.mark.parametrize("approved", [True, False])
def test_a_write_that_was_denied_or_failed_is_not_asked_for_again_in_other_words(approved):
    @tool(effect="write")
    def refund(order: str, note: str = ""):
        raise ValueError("closed")

    def reply(request):
        if "response_format" not in request:
            return "Yes"
        return draft(("refund", {"order": "A17", "note": f"wording {len(model.requests)}"}))

    model, asked = ScriptedModel(*[reply] * 9, guided=True), []
    Agent(model, [refund], approve=lambda call: asked.append(call) or approved).run("Refund A17")
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("prompt", "given", "used"),
    [
        ("帮我看一下 a1.ini", 1, 0), ("Is port 8080 in a1.ini?", 1, 0), ("Show a1.ini", 10, 0),
        ("Show the first line of a1.ini", 1, 1), ("Show ten lines of a1.ini", 10, 10),
    ],
)  # fmt: skip
def test_a_limit_that_nobody_asked_for_is_left_out_of_a_read(prompt, given, used):
    @tool(effect="read")
    def show(path: str, count: int = 0):
        return f"count {count}"

    first = draft(("show", {"path": "a1.ini", "count": given}))
    assert run(prompt, first, FINISHED, "Done", tools=[*TOOLS, show])[0] == [f"count {used}"]


@pytest.mark.parametrize(
    ("said", "value", "is_invented"),
    [
        ("Refund order 1234", 500, True), ("Refund order 1234", 5000, True), ("Refund A17", 49.99, True),
        ("Refund 1234 tomorrow", 49.99, True), ("Refund 49.99 on 1234", 49.99, False),
        ("Extend 1234 by 2 hours", 120, False), ("Take 12.75% off 1234", 0.1275, False),
        ("Mail ann@corp.com", ["ann@corp.com"], False), ("Mail ann@corp.com", ["ann@corp.com", "bob@corp.com"], True),
        ("Ship 1234 to Oslo", {"city": "Oslo", "floor": 7}, True), ("Add 100,200", [100, 200], False),
    ],
)  # fmt: skip
def test_every_number_and_every_item_of_a_list_needs_a_source(said, value, is_invented):
    invented = Mentions(said).invented({"order": 1234, "x": value}, {})
    assert ("x" in invented) == is_invented


def test_a_read_may_take_a_required_measure_from_memory_but_not_an_id():
    @tool(effect="read")
    def look(at: float) -> str:
        return f"saw {at}"

    script = [draft(("look", {"at": 48.8566})), "Yes", FINISHED, "Ok"]
    assert run("Paris?", *script, tools=[look])[0] == ["saw 48.8566"]
    assert run("Paris?", draft(("look", {"at": 12345})), "Sorry", tools=[look])[0] == []


def test_a_long_file_is_paged(tmp_path):
    (tmp_path / "a.log").write_text("started\n" * 3000 + "the end\n")

    def next_page(request):
        offset = re.search(r"offset=(\d+)", request["messages"][-1]["content"])[1]
        return draft(("read_file", {"path": "a.log", "offset": int(offset)}))

    script = [draft(("read_file", {"path": "a.log"})), next_page, FINISHED, "Ok"]
    ran, *_ = run("What is in a.log?", *script, tools=[Files(tmp_path)])
    assert len(ran) == 2 and "the end" in ran[1]


@pytest.mark.parametrize(("prompt", "ran"), [("and my city", ["Bergen"]), ("and no more", [])])
def test_a_tool_with_no_arguments_is_a_second_step_if_the_request_speaks_of_it(prompt, ran):
    @tool(effect="read")
    def home() -> str:
        """The user's city."""
        return "Bergen"

    script = [draft(("read", {"path": "2026.txt"})), draft(("home", {})), *[FINISHED] * len(ran)]
    tools = [read, save, home]
    assert run(f"Give 2026.txt {prompt}", *script, "Ok", tools=tools)[0] == ["91400", *ran]


def shown(request):
    listed = re.findall(r"^- (\w+)\(", request["messages"][0]["content"], re.M)
    return [name for name in listed if name not in prompts.DECOYS | prompts.FINISH]


@pytest.mark.parametrize(
    ("prompt", "wanted", "unwanted"),
    [
        ("Which port does a.ini give?", {"read_file"}, {"get_weather", "fetch_page"}),
        ("Put the weather in Oslo in a.txt", {"get_weather", "write_file"}, {"fetch_page"}),
        ("Summarise https://a.example/b", {"fetch_page"}, {"read_file", "write_file"}),
        ("Should I take an umbrella?", {"get_weather"}, {"write_file", "fetch_page"}),
        ("What is in the Makefile?", {"read_file"}, {"write_file"}),
    ],
)
def test_only_the_few_tools_that_fit_are_shown(tmp_path, prompt, wanted, unwanted):
    tools = [Files(tmp_path), fetch_page, get_weather, get_addr]
    names = set(shown(run(prompt, "No.", tools=tools)[2][0]))
    assert wanted <= names and not unwanted & names and len(names) <= 6


def test_a_result_adds_the_tool_for_what_it_names_and_a_follow_up_keeps_it(tmp_path):
    (tmp_path / "a.txt").write_text("7")
    tools, session = [Files(tmp_path), get_weather, get_addr, locate], Session()
    script = [draft(("list_files", {})), draft(("read_file", {"path": "a.txt"})), FINISHED, "7"]
    ran, _, requests = run("List the files, and show one", *script, tools=tools, session=session)
    assert ran[1] == "7" and shown(requests[1]) == [*shown(requests[0]), "read_file"]
    assert "read_file" in shown(run("Is that a city?", "No.", tools=tools, session=session)[2][0])


WRITE = draft(("write_file", {"path": "a.ini", "content": "port = 81"}))
EDIT = draft(("edit_file", {"path": "a.ini", "old": "port = 80", "new": "port = 81"}))
INI = "host = alpha\nport = 80\nuser = ann\n"


@pytest.mark.parametrize(
    ("prompt", "before", "script", "after"),
    [
        ("Set port = 81 in a.ini", INI, [WRITE, WRITE, EDIT], INI.replace("80", "81")),
        ("Set port = 81 in a.ini", INI, [EDIT, EDIT], INI.replace("80", "81")),
        ("Overwrite a.ini with port = 81", INI, [WRITE, WRITE], "port = 81"),
        ("Set port = 81 in a.ini", None, [WRITE], "port = 81"),
    ],
    ids=["rewritten", "edited", "overwritten", "new"],
)
def test_a_file_is_read_before_it_is_written_and_keeps_its_other_text(
    tmp_path, prompt, before, script, after
):
    if before:
        (tmp_path / "a.ini").write_text(before)
    model = ScriptedModel(*script, FINISHED, "Done.", guided=True)
    result = Agent(model, [Files(tmp_path)], approve=lambda _: True).run(prompt)
    assert [call.name for call in result.calls][:-1] == ["read_file"]
    assert (tmp_path / "a.ini").read_text().strip() == after.strip()
    assert result.text == "Done." and "does not exist" not in str(model.requests[-1])


@pytest.mark.parametrize(
    ("prompt", "is_chinese"),
    [("2026.txt 里是多少？", True), ("What does 预算 mean in 2026.txt?", False), ("2026.txt の内容は何ですか", False), ("用英文说说 2026.txt 的内容", False)],
)  # fmt: skip
def test_the_question_ends_the_prompt_and_chinese_is_asked_for_in_chinese(prompt, is_chinese):
    *_, requests = run(prompt, draft(("read", {"path": "2026.txt"})), FINISHED, "91400")
    system, *_, last = requests[-1]["messages"]
    assert last["content"].endswith(f"```\n\n{prompt}")
    assert ("in Chinese" in system["content"]) == is_chinese


@pytest.mark.parametrize("given", [{}, {"city": "London"}, {"city": "my city"}])
def test_what_the_user_leaves_unsaid_about_themselves_is_looked_up(given):
    @tool(effect="read")
    def weather(city: str = "") -> str:
        return f"Rain in {city}"

    @tool(effect="read")
    def whereabouts() -> dict:
        """The user's city."""
        return {"city": "Bergen", "ip": "203.0.113.7"}

    script = [draft(("weather", given)), FINISHED, "Rain."]
    ran, *_ = run("The weather in my city?", *script, tools=[weather, whereabouts, save])
    assert ran[1:] == ["Rain in Bergen"]
    script[0] = draft(("weather", {"city": "Oslo"}))
    ran, *_ = run("I want the weather in Oslo", *script, tools=[weather, whereabouts, save])
    assert ran == ["Rain in Oslo"]


def test_a_call_is_held_to_the_file_that_was_named_and_an_edit_to_the_line(tmp_path):
    (tmp_path / "a.ini").write_text(INI)
    model = ScriptedModel(EDIT, EDIT, "Done.", guided=True)
    Agent(model, [Files(tmp_path)], approve=lambda _: True).run("Set the port in a.ini to 81")
    first, second, _ = model.requests
    assert allows(first, EDIT) and not allows(first, EDIT.replace("a.ini", "/home/a.ini"))
    assert allows(second, EDIT) and not allows(second, EDIT.replace("port = 80", "port"))


@pytest.mark.parametrize(
    ("prompt", "path"),
    [("Open my notes.txt", "my notes.txt"), ("Open a.txt in docs", "docs/a.txt"), ("读一下会议.txt", "会议.txt")],
)  # fmt: skip
def test_a_name_may_have_spaces_or_a_folder_apart(prompt, path):
    assert path in addresses.readings(addresses.files_in(prompt)[0], prompt)


@pytest.mark.parametrize(
    "prompt",
    ["Copy a.txt into b.txt", "Put the serial number in a new file, b.txt", "看下 账单/水电.md"],
)
def test_a_name_is_not_read_as_any_other_file(prompt):
    name = addresses.files_in(prompt)[-1]
    assert all(" " in path or path == name for path in addresses.readings(name, prompt))
    assert "a.txt into b.txt" not in addresses.readings(name, prompt)


def test_a_first_choice_of_read_is_not_checked_if_the_request_has_a_word_of_its_name():
    @tool(effect="read")
    def airport_shuttle() -> str:
        return "8:30"

    script = [draft(("airport_shuttle", {})), FINISHED, "At 8:30."]
    assert run("When is the airport bus?", *script, tools=[*TOOLS, airport_shuttle])[0] == ["8:30"]


def test_a_model_that_repeats_its_call_is_turned_to_the_tool_that_is_left():
    @tool(effect="read")
    def owner(ticket: str) -> str:
        return "Ana"

    @tool(effect="read")
    def phone(name: str) -> str:
        return "4417"

    first, second = draft(("owner", {"ticket": "T-8"})), draft(("phone", {"name": "Ana"}))
    script = [first, first, second, second, "4417"]
    ran, _, requests = run("The phone of T-8's owner?", *script, tools=[owner, phone, save])
    assert ran == ["Ana", "4417"] and not allows(requests[2], first)


def test_after_a_denial_the_model_may_stop_though_another_file_was_named(tmp_path):
    model = ScriptedModel(WRITE, FINISHED, "Not done.", guided=True)
    agent = Agent(model, [Files(tmp_path)], approve=lambda _: False)
    assert agent.run("Put port = 81 in a.ini and b.ini").text == "Not done."
    assert allows(model.requests[1], FINISHED)


@tool(effect="read")
def order(order_id: str) -> dict:
    """An order's status."""
    return {"order_id": order_id, "tracking": "ZX9"}


@tool(effect="read")
def track(tracking: str) -> str:
    """Where a parcel is."""
    return {"ZX9": "Leipzig"}[tracking]


@tool(effect="read")
def forecast(city: str = "") -> str:
    return f"Rain in {city}"


ORDER = draft(("order", {"order_id": "B-7"}))


@pytest.mark.parametrize("guess", [None, "B-7", "12345"], ids=["none", "wrong", "made up"])
def test_a_field_of_a_result_goes_to_the_parameter_of_its_name(guess):
    guesses = [draft(("track", {"tracking": guess}))] if guess else []
    script = [*guesses, ORDER, FINISHED, "Leipzig."]
    ran, _, requests = run("Where is the parcel of B-7?", *script, tools=[order, track, save])
    assert ran[-1] == "Leipzig" and "KeyError" not in str(requests[-2:])


@pytest.mark.parametrize("guess", ["Ann Lee", "李安", "12345"])
def test_a_write_waits_for_the_look_up_of_its_id(guess):
    @tool(effect="read")
    def find_student(name: str) -> dict:
        return {"id": "S-61"}

    @tool(effect="write", needs_approval=False)
    def enrol(student_id: str) -> str:
        return f"Enrolled {student_id}"

    def reply(request):
        if "Translate" in str(request):
            return '"Enrol Ann Lee"'
        drafts = [draft(("enrol", {"student_id": guess})), FINISHED, look_up]
        drafts[0] = drafts[0].replace(guess, "S-61") if "S-61" in str(request) else drafts[0]
        return (
            next((d for d in drafts if allows(request, d)), "")
            if "<tools>" in str(request)
            else "Ok"
        )

    look_up = draft(("find_student", {"name": "Ann Lee"}))
    agent = Agent(ScriptedModel(*[reply] * 7, guided=True), [find_student, enrol, order])
    assert [c.text for c in agent.run("Enrol Ann Lee (李安)").calls][1:] == ["Enrolled S-61"]


def test_the_answer_is_not_shown_the_line_that_only_led_to_another_file():
    reads = [draft(("read", {"path": name})) for name in ("index.txt", "2026.txt")]
    *_, requests = run("Get the figure, by index.txt", *reads, FINISHED, "91400")
    assert "91400" in str(requests[-1]) and "See 2026.txt" not in str(requests[-1])


def test_a_result_leads_to_no_tool_that_the_request_does_not_speak_of():
    ran, *_ = run("The status of B-7?", ORDER, FINISHED, "Sent.", tools=[order, track, save])
    assert len(ran) == 1


@pytest.mark.parametrize("guess", ["Trip", "trip.txt", "London"])
def test_a_named_file_is_read_before_a_call_that_guesses_what_it_says(tmp_path, guess):
    (tmp_path / "trip.txt").write_text("We fly to Oslo.")
    first, second = (draft(("forecast", {"city": city})) for city in (guess, "Oslo"))
    tools = [Files(tmp_path), forecast]
    ran, _, requests = run("The forecast for trip.txt", first, second, "Rain.", tools=tools)
    assert ran == ["We fly to Oslo.", "Rain in Oslo"] and not allows(requests[1], FINISHED)


def test_a_write_waits_for_the_file_that_its_text_is_to_come_from(tmp_path):
    (tmp_path / "a.txt").write_text("6604")
    writes = [draft(("write_file", {"path": "b.txt", "content": c})) for c in ("a.txt", "6604")]
    model = ScriptedModel(*writes, "Done.", guided=True)
    Agent(model, [Files(tmp_path)], approve=lambda _: True).run("Put a.txt in b.txt")
    assert (tmp_path / "b.txt").read_text().strip() == "6604"


def test_a_result_can_lead_only_to_a_read(tmp_path):
    (tmp_path / "a.txt").write_text("See b.txt")
    script = [draft(("read_file", {"path": "a.txt"})), FINISHED, "Ok"]
    *_, requests = run("Open a.txt", *script, tools=[Files(tmp_path)])
    assert allows(requests[1], draft(("read_file", {"path": "b.txt"})))
    for path in ("a.txt", "b.txt"):
        assert not allows(requests[1], draft(("write_file", {"path": path, "content": "x"})))


def test_a_file_is_changed_again_only_for_words_of_the_request_that_are_left(tmp_path):
    def after(prompt, old, new, *rest):
        (tmp_path / "a.txt").unlink(missing_ok=True)
        write = draft(("write_file", {"path": "a.txt", "content": "slow steady"}))
        edit = draft(("edit_file", {"path": "a.txt", "old": old, "new": new}))
        model = ScriptedModel(write, edit, *rest, "Done.", guided=True)
        Agent(model, [Files(tmp_path)], approve=lambda _: True).run(prompt)
        return (tmp_path / "a.txt").read_text().strip()

    prompt = "Create a.txt and put slow steady in it"
    assert after(prompt, "slow", "steady") == "slow steady"
    assert after(f"{prompt}, then add quick", "slow", "quick", FINISHED) == "slow steady\nquick"


def test_files_are_searched_unchecked_only_when_the_user_speaks_of_files(tmp_path):
    search, tools = draft(("search_files", {"pattern": "gold"})), [Files(tmp_path)]
    assert (
        run("Search for gold", search, "No", draft(("small_talk", {})), "Ok", tools=tools)[0] == []
    )
    assert run("Search files for gold", search, "Ok", tools=tools)[0] == ["No match."]


@pytest.mark.parametrize(
    ("asked", "english", "is_kept"),
    [
        ("深圳多少度？", "How warm is Shanghai?", False), ("深圳多少度？", "How warm is Shenzhen?", True),
        ("中国的首都", "The capital of China", True), ("香港多少度？", "How warm is Hong Kong?", True),
        ("Погода в Пекине", "The weather in Beijing", True), ("读 app.ini", "Read a.csv", False),
    ],
)  # fmt: skip
def test_a_translation_with_a_wrong_name_is_not_trusted(asked, english, is_kept):
    assert keeps_names(english, asked) == is_kept


@pytest.mark.parametrize(
    ("address", "kind"),
    [("example.com", "url"), ("docs.python.org/3", "url"), ("ann@corp.com", "email"), ("a.conf", "file"), ("x.com.txt", "file")],
)  # fmt: skip
def test_the_kind_of_an_address(address, kind):
    assert addresses.kind_of(address) == kind


@pytest.mark.parametrize(("asked", "calls"), [("Who is first in", 1), ("The total of", 2)])
def test_a_table_that_was_read_whole_is_queried_only_if_the_request_calls_for_it(
    tmp_path, asked, calls
):
    (tmp_path / "a.csv").write_text("who,n\nAnn,2\nBo,3\n")
    query = draft(("query_tables", {"paths": ["a.csv"], "sql": "select sum(n) from a"}))
    script = [draft(("read_file", {"path": "a.csv"})), query][:calls]
    assert len(run(f"{asked} a.csv?", *script, "Ok", tools=[Files(tmp_path)])[0]) == calls


def test_a_question_does_not_have_values_looked_up_for_a_write():
    @tool(effect="write", needs_approval=False)
    def set_status(order_id: str, status: str): ...

    guess = draft(("set_status", {"order_id": "B-7", "status": "late"}))
    script = [guess, ORDER, "Yes", FINISHED, "Sent."]
    *_, requests = run("What is the status of B-7?", *script, tools=[order, track, set_status])
    assert allows(requests[3], FINISHED) and not allows(requests[3], guess)
