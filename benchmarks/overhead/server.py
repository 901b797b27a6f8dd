"""A scripted endpoint. The prompt is a JSON script, so the server keeps no state."""

import asyncio
import json
import socket

from aiohttp import web
from msgspec.json import decode, encode
from workloads import WORD, expected_text


def reply_for(script, results):
    """A whole message, and the same as deltas."""
    if results >= script["rounds"] * script["calls"]:
        return {"content": WORD * script["chunks"]}, [{"content": WORD}] * script["chunks"]
    arguments = json.dumps({"page": results, "text": expected_text(script)})
    if script["dialect"]:
        text = f'<tool_call>{{"name": "{script["tool"]}", "arguments": {arguments}}}</tool_call>'
        return {"content": text}, [{"content": text[i : i + 20]} for i in range(0, len(text), 20)]
    calls, deltas = [], []
    for index in range(script["calls"]):
        call = {"id": f"call_{results + index}", "type": "function"}
        calls.append(call | {"function": {"name": script["tool"], "arguments": arguments}})
        pieces = [
            {"function": {"arguments": arguments[i : i + 20]}} for i in range(0, len(arguments), 20)
        ]
        head = call | {"function": {"name": script["tool"], "arguments": ""}}
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in [head, *pieces]]
    return {"content": None, "tool_calls": calls}, deltas


async def complete(request):
    raw = await request.read()
    body = decode(raw)
    if body["messages"][-1]["role"] == "user":
        request.app["sizes"][:] = [len(raw), len(encode(body.get("tools")))]
    script = decode(next(m for m in body["messages"] if m["role"] == "user")["content"])
    message, deltas = reply_for(script, sum(m["role"] == "tool" for m in body["messages"]))
    await asyncio.sleep(script["latency"])
    finish = "tool_calls" if "tool_calls" in message else "stop"
    usage = {
        "prompt_tokens": len(raw) // 4,
        "completion_tokens": 9,
        "total_tokens": len(raw) // 4 + 9,
    }
    head = {"id": f"chatcmpl-{len(body['messages'])}", "created": 1, "model": "m"}
    if not body.get("stream"):
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
        whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return web.Response(body=encode(whole), content_type="application/json")

    def event(delta, finish=None, **extra):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return b"data: %s\n\n" % encode(
            head | {"object": "chat.completion.chunk", "choices": [choice]} | extra
        )

    events = [
        *map(event, [{"role": "assistant"}, *deltas]),
        event({}, finish, usage=usage),
        b"data: [DONE]\n\n",
    ]
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for piece in events[:-1] if script["gap"] else ():
        await response.write(piece)
        await asyncio.sleep(script["gap"])
    await response.write_eof(events[-1] if script["gap"] else b"".join(events))
    return response


async def last_size(request):
    return web.json_response("{:,} ({:,})".format(*request.app["sizes"]))


app = web.Application(client_max_size=2**28)
app["sizes"] = []
app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/size", last_size)])
listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
web.run_app(app, sock=listener, backlog=8192, print=None, access_log=None)
