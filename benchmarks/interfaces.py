"""Client CPU through each interface, beside a hand-written loop on the official SDK.

python benchmarks/interfaces.py. The scripted server runs in another process.
"""

import asyncio
import json
import multiprocessing
import socket
import statistics
import time

import openai
from aiohttp import web

from toolhand import Agent, Model, Tool

# The prompt tells the server how many rounds to call, and how many chunks the answer has.
WORKLOADS = {"1 call": (1, 10), "100 rounds of 2 KB": (100, 10), "5,000 chunks": (0, 5000)}


def fetch(page: int) -> str:
    """Use to fetch a page."""
    return f"{page} " + "销售 sales " * 160


async def complete(request):
    body = await request.json()
    rounds, chunks = json.loads(next(m for m in body["messages"] if m["role"] == "user")["content"])
    done = sum(m["role"] == "tool" for m in body["messages"])
    function = {"name": "fetch", "arguments": f'{{"page": {done}}}'}
    call = {"index": 0, "id": f"c{done}", "type": "function", "function": function}
    deltas = [{"tool_calls": [call]}] if done < rounds else [{"content": "字 "}] * chunks
    envelope = {"id": "r", "model": "m", "usage": {"prompt_tokens": 10**6}}
    if not body.get("stream"):
        message = {
            "role": "assistant",
            **(deltas[0] if done < rounds else {"content": "字 " * chunks}),
        }
        return web.json_response(
            envelope | {"choices": [{"message": message, "finish_reason": "stop"}]}
        )
    events = [{"id": "r", "choices": [{"delta": delta}]} for delta in deltas]
    events.append(envelope | {"choices": [{"delta": {}, "finish_reason": "stop"}]})
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
    return web.Response(text=text, content_type="text/event-stream")


def serve(listener):
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/chat/completions", complete)
    web.run_app(app, sock=listener, print=None)


def sdk_loop(client, tools, prompt, stream):
    messages = [{"role": "user", "content": prompt}]
    while True:
        reply = client.chat.completions.create(
            model="m", messages=messages, tools=tools, stream=stream
        )
        parts = [c.choices[0].delta for c in reply] if stream else [reply.choices[0].message]
        if not parts[0].tool_calls:
            return "".join(part.content or "" for part in parts)
        (call,) = parts[0].tool_calls
        result = fetch(**json.loads(call.function.arguments))
        messages.append({"role": "assistant", "tool_calls": [call.model_dump()]})
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


async def last(events):
    return [event async for event in events][-1]


def main():
    listener = socket.create_server(("127.0.0.1", 0))
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    agent = Agent(Model("m", base_url=url), [fetch], max_turns=200)
    tools = [{"type": "function", "function": Tool(fetch).spec}]
    with asyncio.Runner() as runner, openai.OpenAI(base_url=url, api_key="k") as client:
        ways = {
            "SDK": lambda p: sdk_loop(client, tools, p, False),
            "run": lambda p: agent.run(p).text,
            "arun": lambda p: runner.run(agent.arun(p)).text,
            "SDK stream": lambda p: sdk_loop(client, tools, p, True),
            "stream": lambda p: list(agent.stream(p))[-1].text,
            "astream": lambda p: runner.run(last(agent.astream(p))).text,
        }
        print(f"| CPU ms | {' | '.join(ways)} |")
        for name, (rounds, chunks) in WORKLOADS.items():
            medians = []
            for way in ways.values():
                times = []
                for _ in range(51 if rounds == 1 else 7):
                    began = time.process_time()
                    assert way(json.dumps([rounds, chunks])) == "字 " * chunks
                    times.append(time.process_time() - began)
                medians.append(f"{statistics.median(times) * 1000:.1f}")
            print(f"| {name} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main()
