"""Reads replies with no socket, and writes calls in each dialect."""

import json

from endpoint import streamed

from toolhand.messages import Offer, Request, Transcript, User
from toolhand.wire.chat.reader import ChatReader

TEXT = {"type": "string"}
OFFER = Offer(
    [
        {"name": "save", "parameters": {"properties": {"path": TEXT, "text": TEXT}}},
        {"name": "now", "parameters": {"properties": {}}},
    ]
)


def read(chunks, *history, emit=None, meant=None, offer=OFFER):
    """`meant` answers any doubt about a call. Without it, there must be none."""
    reader = ChatReader(Request(Transcript(list(history) or [User("Go.")]), offer), emit)
    for chunk in chunks:
        reader.receive(chunk)
    reader.close()
    reply = reader.reply()
    assert meant is not None or not reader.doubt
    return reader.doubt.settle(meant) if reader.doubt else reply


def read_deltas(deltas, *history, finish="stop", **options):
    return read([piece.encode() for piece in streamed(deltas, finish).body], *history, **options)


def read_text(text, *history, size=None, **options):
    size = size or len(text) or 1
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    return read_deltas([{"content": piece} for piece in pieces], *history, **options)


def runnable(reply):
    return [(call.name, json.loads(call.arguments)) for call in reply.calls if not call.problem]


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def each(arguments, form, between=""):
    return between.join(form.format(key, value) for key, value in arguments.items())


def dsml(wrapper, a):
    values = each(a, '<｜DSML｜parameter name="{}" string="true">{}</｜DSML｜parameter>\n')
    return f'<｜DSML｜{wrapper}>\n<｜DSML｜invoke name="save">\n{values}</｜DSML｜invoke>\n</｜DSML｜{wrapper}>'


def call_json(a, key="arguments"):
    return dumps({"name": "save", key: a})


M3 = "]<]minimax[>["
BEGIN, END = (
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>",
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
)
# Each writes a call to `save` with the arguments `a`.
WRITERS = {
    "bare": call_json,
    "fenced": lambda a: f"```json\n{call_json(a)}\n```",
    "hermes": lambda a: f"<tool_call>\n{call_json(a)}\n</tool_call>",
    "hermes-array": lambda a: f"<tool_call>[{call_json(a)}]</tool_call>",
    "granite": lambda a: f"<|tool_call|>[{call_json(a)}]",
    "openai": lambda a: dumps({"tool_calls": [{"function": {"name": "save", "arguments": dumps(a)}}]}),
    "qwen": lambda a: "<tool_call>\n<function=save>\n"
    + each(a, "<parameter={}>\n{}\n</parameter>\n") + "</function>\n</tool_call>",
    "v3": lambda a: f"{BEGIN}function<｜tool▁sep｜>save\n```json\n{dumps(a)}\n```{END}",
    "v3.1": lambda a: f"{BEGIN}save<｜tool▁sep｜>{dumps(a)}{END}",
    "v3.2": lambda a: dsml("function_calls", a),
    "v4": lambda a: dsml("tool_calls", a),
    "llama-tag": lambda a: f"<|python_tag|>{call_json(a, 'parameters')}<|eom_id|>",
    "llama-function": lambda a: f"<function=save>{dumps(a)}</function>",
    "llama-list": lambda a: "[save(" + each(a, "{}={!r}", ", ") + ")]",
    "mistral": lambda a: f"[TOOL_CALLS]save[ARGS]{dumps(a)}",
    "mistral-array": lambda a: f"[TOOL_CALLS] [{call_json(a)}]",
    "glm": lambda a: "<tool_call>save\n"
    + each(a, "<arg_key>{}</arg_key>\n<arg_value>{}</arg_value>\n") + "</tool_call>",
    "kimi": lambda a: "<|tool_calls_section_begin|><|tool_call_begin|>functions.save:0"
    f"<|tool_call_argument_begin|>{dumps(a)}<|tool_call_end|><|tool_calls_section_end|>",
    "minimax": lambda a: '<minimax:tool_call>\n<invoke name="save">\n'
    + each(a, '<parameter name="{}">{}</parameter>\n') + "</invoke>\n</minimax:tool_call>",
    "harmony": lambda a: "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>"
    f"commentary to=functions.save <|constrain|>json<|message|>{dumps(a)}<|call|>",
    "harmony-role": lambda a: f"<|start|>assistant to=functions.save<|channel|>commentary json<|message|>{dumps(a)}",
    "harmony-stripped": lambda a: f"analysisWe save.assistantcommentary to=functions.save json{dumps(a)}",
    "gemma": lambda a: "<|tool_call>call:save{" + each(a, '{}:<|"|>{}<|"|>', ",") + "}<tool_call|>",
    "harmony-open": lambda a: f" to=functions.save<|channel|>commentary json<|message|>{dumps(a)}",
    "kimi-k3": lambda a: '<|open|>tools<|sep|><|open|>call tool="save" index="1"<|sep|>'
    + each(a, '<|open|>argument key="{}" type="string"<|sep|>{}<|close|>argument<|sep|>') + "<|close|>call<|sep|><|close|>tools<|sep|>",
    "minimax-m3": lambda a: ('§<tool_call>\n§<invoke name="save">'.replace("§", M3)
    + each(a, M3 + "<{0}>{1}" + M3 + "</{0}>") + f"{M3}</invoke>\n{M3}</tool_call>"),
    "longcat": lambda a: "<longcat_tool_call>save\n"
    + each(a, "<longcat_arg_key>{}</longcat_arg_key>\n<longcat_arg_value>{}</longcat_arg_value>\n") + "</longcat_tool_call>",
    "name-as-tag": lambda a: f"<save>{dumps(a)}</save>",
    "elements": lambda a: "<save>\n" + each(a, "<{0}>\n{1}\n</{0}>\n") + "</save>",
    "phi": lambda a: f"functools[{call_json(a)}]",
    "apertus": lambda a: f"<|tools_prefix|>[{dumps({'save': a})}]<|tools_suffix|>",
    "solar": lambda a: f"<|tool_calls|><|tool_call:begin|>c1<|tool_call:name|>save<|tool_call:args|>{dumps(a)}<|tool_call:end|>",
    "inkling": lambda a: f"save<|content_invoke_tool_json|>{call_json(a, 'args')}",
    "functionary": lambda a: f">>>save\n{dumps(a)}",
    "gemma3": lambda a: "```tool_code\nprint(default_api.save(" + each(a, "{}={!r}", ", ") + "))\n```",
}  # fmt: skip
