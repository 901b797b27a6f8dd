"""The loop that tutorials teach, on the official SDKs, for each API that we serve.

Each keeps only the fields that tutorials keep, and returns the final answer.
"""

import functools
import json

import openai
import pytest
lazy import anthropic

from toolhand import Tool

# Anthropic's SDK takes seconds to import, so the quick suite does without it.
EACH_LOOP = ["chat", "responses", pytest.param("anthropic", marks=pytest.mark.live)]


def sdk_of(api):
    return anthropic if api == "anthropic" else openai


@functools.cache
def _sdk(make):
    return make(api_key="k", base_url="http://127.0.0.1:1", max_retries=0)


def openai_at(url, **options):
    return _sdk(openai.OpenAI).with_options(base_url=url, **options)


def anthropic_at(url, **options):
    return _sdk(anthropic.Anthropic).with_options(base_url=url.removesuffix("/v1"), **options)


def run(functions, name, arguments):
    try:
        return str(next(f for f in functions if f.__name__ == name)(**arguments))
    except RuntimeError as error:
        return str(error)


def chat_loop(url, prompt, functions, model="m", stream=False):
    client, messages = openai_at(url), [{"role": "user", "content": prompt}]
    tools = [{"type": "function", "function": Tool(f).spec} for f in functions]
    while True:
        reply = client.chat.completions.create(
            model=model, messages=messages, tools=tools, stream=stream
        )
        parts = [c.choices[0].delta for c in reply] if stream else [reply.choices[0].message]
        text = "".join(part.content or "" for part in parts)
        calls = [
            c.model_dump(include={"id", "type", "function"})
            for p in parts
            for c in p.tool_calls or []
        ]
        if not calls:
            return text
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        for call in calls:
            function = call["function"]
            result = run(functions, function["name"], json.loads(function["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def responses_loop(url, prompt, functions, model="m", stream=False):
    client, items = openai_at(url), [{"role": "user", "content": prompt}]
    tools = [{"type": "function", **Tool(f).spec} for f in functions]
    while True:
        if stream:
            with client.responses.stream(model=model, input=items, tools=tools) as events:
                text = "".join(e.delta for e in events if e.type == "response.output_text.delta")
                response = events.get_final_response()
            assert text == response.output_text
        else:
            response = client.responses.create(model=model, input=items, tools=tools)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        for call in calls:
            result = run(functions, call.name, json.loads(call.arguments))
            items.append(call.model_dump(include={"type", "call_id", "name", "arguments"}))
            items.append(
                {"type": "function_call_output", "call_id": call.call_id, "output": result}
            )


def anthropic_loop(url, prompt, functions, model="m", stream=False):
    client, messages = anthropic_at(url), [{"role": "user", "content": prompt}]
    specs = [Tool(f).spec for f in functions]
    tools = [{"name": spec["name"], "input_schema": spec["parameters"]} for spec in specs]
    while True:
        fields = {"model": model, "max_tokens": 1024, "messages": messages, "tools": tools}
        if stream:
            with client.messages.stream(**fields) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**fields)
        if reply.stop_reason != "tool_use":
            return "".join(block.text for block in reply.content if block.type == "text")
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": run(functions, b.name, b.input)}
            for b in reply.content
            if b.type == "tool_use"
        ]
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": results})


LOOPS = {"chat": chat_loop, "responses": responses_loop, "anthropic": anthropic_loop}
