"""Families that write a name and JSON between tokens of their own. Each is a row of data."""

from .dialect import NAME, Dialect, Source, Thought, Written, json_body


def _deepseek(words: str) -> str:
    return f"<[|｜]{words.replace(' ', '[▁_ ]')}[|｜]>"


def _gemma_body(source: Source) -> list[Written]:
    return [(source.name, source.members(")"))] if source.skip("(") else json_body(source)


_SEPARATOR = _deepseek("tool sep")
_INKLING = r"<\|message_model\|>"

DIALECTS = [
    Dialect(
        "deepseek",  # V3 puts the name after the separator, V3.1 before it, and Step 3 puts XML
        body=rf"(?:function\s*{_SEPARATOR}\s*|(?={NAME}\s*{_SEPARATOR}))({NAME})\s*(?:{_SEPARATOR})?",
        opener=rf"{_deepseek('tool calls? begin')}(?:function{_SEPARATOR}(?=<))?",
        closer=_deepseek("tool calls? end"),
        header=_deepseek("Assistant"),
        ending=_deepseek("end of sentence"),
    ),
    Dialect(
        "kimi",
        body=rf"({NAME})(?::\d+)?\s*<\|tool_call_argument_begin\|>",
        opener=r"<\|tool_calls?(?:_section)?_begin\|>",
        closer=r"<\|tool_calls?(?:_section)?_end\|>",
        thoughts=[Thought("◁think▷", "◁/think▷")],
        unfinished=r"◁[/\w]{0,6}",
    ),
    Dialect(
        "gemma",
        body=rf"call:({NAME})",
        read=_gemma_body,
        opener=r"<\|tool_call>|<start_function_call>",
        closer=r"<tool_call\|>|<end_function_call>",
        ending=r"<(?:end_of_turn|turn\||\|tool_response)>",
        thoughts=[Thought(r"<\|channel>thought", r"<channel\|>", may_be_open=True)],
        unfinished=r"<\|channel>\w{0,6}",
    ),
    Dialect(
        "solar",
        body=rf"[\w-]*<\|tool_call:name\|>({NAME})<\|tool_call:args\|>",
        opener=r"<\|tool_call(?:s|:begin)\|>",
        closer=r"<\|(?:tool_call:end|calls)\|>",
        header=r"<\|begin\|>assistant|<\|content\|>",
        thoughts=[Thought(r"<\|think\|>", r"<\|end\|>")],
        unfinished=r"<\|begin\|>\w{0,8}",
    ),
    Dialect(
        "functionary",
        body=rf"(?:>>>|\A)({NAME})\n?(?=\{{)",
        bare=rf"(?:>>>|\A){NAME}\n?\{{",
        unfinished=rf"(?<![\w|｜\"/])>{{1,3}}|>>>{NAME}\n?",
    ),
    Dialect(
        "mistral",
        body=rf"({NAME})\s*(?:(?:\[CALL_ID\]\w+)?\[ARGS\]|(?=\{{|```json))",
        opener=r"\[TOOL_CALLS\]",
        thoughts=[Thought(r"\[THINK\]", r"\[/THINK\]")],
        unfinished=r"\[/?[A-Z_ ]{0,20}",
    ),
    Dialect(
        "react",  # and Qwen-Agent's form of it
        body=rf"(?:Action|✿FUNCTION✿): ?({NAME})\s*(?:Action Input|✿ARGS✿):",
        bare=rf"Action: ?{NAME}\s*Action Input:",
        tag="✿FUNCTION✿:",
        first_words=["Action: "],
        unfinished=r"✿\w{0,8}✿?|Action: ?[\w.-]{0,128}\s?[\w ]{0,12}",
    ),
    # The rest put the name inside the JSON.
    Dialect(
        "cohere",
        opener=r'<\|START_ACTION\|>|Action:\n(?=```json\s*\[\s*\{\s*"tool_name")',
        closer=r"<\|END_ACTION\|>",
        header=r"<\|(?:START_RESPONSE|START_TEXT|CHATBOT_TOKEN)\|>",
        ending=r"<\|END_(?:RESPONSE|TEXT|OF_TURN_TOKEN)\|>",
        thoughts=[Thought(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>", may_be_open=True)],
    ),
    Dialect(
        "inkling",
        opener=rf"(?:(?:{_INKLING}|\A){NAME})?<\|content_invoke_tool_json\|>",
        header=rf"{_INKLING}|<\|content_text\|>",
        ending=r"<\|(?:end_message|content_model_end_sampling)\|>",
        thoughts=[Thought(r"<\|content_thinking\|>", r"<\|end_message\|>")],
    ),
    Dialect(
        "apertus",
        opener=r"<\|tools_prefix\|>",
        closer=r"<\|tools_suffix\|>",
        thoughts=[Thought(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>")],
    ),
    Dialect(
        "gigachat",
        opener=r"<\|function_call\|>|function call<\|role_sep\|>",
        ending=r"<\|message_sep\|>",
        first_words=["function call<|role_sep|>"],
    ),
    Dialect(
        "internlm", opener=r"<\|action_start\|>(?: ?<\|plugin\|>)?", closer=r"<\|action_end\|>"
    ),
    Dialect("phi", opener=r"functools(?=\[\s{0,40}\{)", first_words=["functools[{"]),
    Dialect("granite", opener=r"<\|tool_call\|>", closer=r"<\|/tool_call\|>"),
    Dialect(
        "apriel",
        ending=r"\[END FINAL RESPONSE\]",
        thoughts=[Thought("", r"\[BEGIN FINAL RESPONSE\]", may_be_open=True)],
    ),
]
