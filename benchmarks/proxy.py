"""The CPU that the proxy uses on each API, beside LiteLLM's. Needs Linux, uv, unshare and ip.

python benchmarks/proxy.py [--only rounds|litellm] [--litellm PROGRAM]

LiteLLM is installed first. Then everything runs in a network namespace that has only loopback.
"""

import argparse
import http.client
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aiohttp import web
from msgspec.json import decode, encode

UPSTREAM, OURS, THEIRS = 8701, 8702, 8703  # ports, inside the namespace
PAGE = "销售 sales " * 160  # 2 KB
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}, "required": ["page"]}
NAMES = ["fetch", "report_1", "report_2", "report_3", "report_4"]
QUIET = {
    "LITELLM_TELEMETRY": "False",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_LOG": "ERROR",
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
}
LITELLM_CONFIG = f"""
model_list:
  - model_name: m
    litellm_params:
      model: custom_openai/m
      api_base: http://127.0.0.1:{UPSTREAM}/v1
      api_key: k
litellm_settings: {{telemetry: false}}
general_settings: {{master_key: sk-benchmark-only}}
"""
numbers = itertools.count()


class Chat:
    path, history = "chat/completions", "messages"
    tools = tuple(
        {"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in NAMES
    )

    def call_in(self, reply):
        call = reply["choices"][0]["message"]["tool_calls"][0]
        return call["id"], call["function"]["arguments"]

    def round(self, id, arguments):
        call = {"id": id, "type": "function", "function": {"name": "fetch", "arguments": arguments}}
        result = {"role": "tool", "tool_call_id": id, "content": PAGE}
        return [{"role": "assistant", "content": "", "tool_calls": [call]}, result]


class Responses:
    path, history = "responses", "input"
    tools = tuple({"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES)

    def call_in(self, reply):
        call = next(item for item in reply["output"] if item["type"] == "function_call")
        return call["call_id"], call["arguments"]

    def round(self, id, arguments):
        call = {"type": "function_call", "call_id": id, "name": "fetch", "arguments": arguments}
        return [call, {"type": "function_call_output", "call_id": id, "output": PAGE}]


class Messages:
    path, history = "messages", "messages"
    tools = tuple({"name": name, "input_schema": SCHEMA} for name in NAMES)

    def call_in(self, reply):
        return reply["content"][-1]["id"], json.dumps(reply["content"][-1]["input"])

    def round(self, id, arguments):
        call = {"type": "tool_use", "id": id, "name": "fetch", "input": json.loads(arguments)}
        result = {"type": "tool_result", "tool_use_id": id, "content": PAGE}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


async def complete(request):
    """The endpoint, which always calls a tool."""
    await request.read()
    function = {"name": "fetch", "arguments": json.dumps({"page": (number := next(numbers))})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    usage = {"prompt_tokens": 50, "completion_tokens": 9, "total_tokens": 59}
    head = {"id": f"chatcmpl-{number}", "object": "chat.completion", "created": 1, "model": "m"}
    return web.json_response(head | {"choices": [choice], "usage": usage})


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def cpu(self):
        """Milliseconds so far, of all its threads."""
        return time.clock_gettime((~self.process.pid << 3) | 2) * 1000  # clock_getcpuclockid

    def cost(self, api, histories, rounds=1):
        """CPU ms for each request, as each history goes on for so many rounds."""
        connection, before = http.client.HTTPConnection("127.0.0.1", self.port), self.cpu()
        headers = {"Content-Type": "application/json", "Authorization": "Bearer sk-benchmark-only"}
        limit = {"max_tokens": 1024} if api.path == "messages" else {}
        for history in histories:
            for _ in range(rounds):
                body = encode({"model": "m", api.history: history, "tools": api.tools} | limit)
                connection.request("POST", f"/v1/{api.path}", body, headers)
                reply = connection.getresponse()
                data = reply.read()
                assert reply.status == 200, data
                history += api.round(*api.call_in(decode(data)))
        return (self.cpu() - before) / (len(histories) * rounds)


def new_history(api, length):
    prompts = [{"role": "user", "content": f"{text} {next(numbers)}"} for text in ("Hi", "Go")]
    made_up = (
        api.round(f"c{(n := next(numbers))}", f'{{"page": {n}}}') for _ in range(length // 2 - 1)
    )
    return [*prompts, *itertools.chain.from_iterable(made_up)]


def two_messages(server, api):
    return server.cost(api, [new_history(api, 2) for _ in range(50)])


def going_on(server, api):
    histories = [new_history(api, 194) for _ in range(4)]
    server.cost(api, histories)
    return server.cost(api, histories, rounds=5)


def never_seen(server, api):
    return server.cost(api, [new_history(api, 200) for _ in range(20)])


@contextmanager
def started(command, port, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": os.getcwd(), **variables}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield Server(process, port)
        finally:
            process.terminate()


def compare(ours, theirs):
    print("\n| CPU ms a request | Messages | toolhand | LiteLLM | Ratio |\n|---|---|--:|--:|--:|")
    jobs = {"2": two_messages, "200, going on": going_on, "200, never seen": never_seen}
    for api, (name, job) in itertools.product((Chat(), Responses(), Messages()), jobs.items()):
        # The machine's speed drifts, so they take turns. The first turn only warms up.
        _, *turns = [(job(ours, api), job(theirs, api)) for _ in range(4)]
        we, they = (sorted(column)[1] for column in zip(*turns, strict=True))
        print(f"| {api.path} | {name} | {we:.2f} | {they:.1f} | {they / we:.1f}× |", flush=True)


def measure(only, litellm):
    with ExitStack() as stack:
        os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(started([sys.executable, __file__, "--role=endpoint"], UPSTREAM))
        proxy = [sys.executable, "-m", "toolhand", "proxy", f"--port={OURS}"]
        ours = stack.enter_context(
            started([*proxy, f"--base-url=http://127.0.0.1:{UPSTREAM}/v1"], OURS)
        )
        for api in (Chat(), Responses(), Messages()) if only != "litellm" else ():
            seconds = ours.cost(api, [new_history(api, 2)], rounds=1000)
            print(f"1,000 rounds of 2 KB on {api.path}: {seconds:.1f} s of CPU", flush=True)
        if only != "rounds":
            Path("litellm.yaml").write_text(LITELLM_CONFIG)
            command = [litellm, "--config=litellm.yaml", "--host=127.0.0.1", f"--port={THEIRS}"]
            compare(ours, stack.enter_context(started(command, THEIRS, **QUIET)))


def install_litellm():
    folder = Path(tempfile.gettempdir(), "toolhand-benchmark", "litellm")
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", "3.14", folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", folder, "litellm[proxy]"], check=True)
    return str(folder / "bin/litellm")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--only", choices=["rounds", "litellm"])
    parser.add_argument("--litellm")
    parser.add_argument("--role", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.role == "endpoint":
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", complete)
        web.run_app(app, host="127.0.0.1", port=UPSTREAM, access_log=None)
    elif given.role == "isolated":
        measure(given.only, given.litellm)
    else:
        litellm = given.litellm or ("" if given.only == "rounds" else install_litellm())
        again = [sys.executable, __file__, *sys.argv[1:], f"--litellm={litellm}", "--role=isolated"]
        isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        sys.exit(subprocess.run([*isolated, *again]).returncode)
