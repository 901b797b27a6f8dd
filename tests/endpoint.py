"""A scripted HTTP server on loopback. As a chat endpoint, it refuses a malformed history."""

import json
import select
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from toolhand import Model
from toolhand.testing import as_message

HANG = object()  # in a stream: send keep-alives until the client leaves
DROP = object()  # in a stream: break the connection
USAGE = {"prompt_tokens": 50, "completion_tokens": 10}


@dataclass
class Raw:
    """An HTTP reply as it is. A list is sent piece by piece, and a float in it is a pause."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def refusal(message, status=400, **headers):
    return Raw({"error": {"message": message}}, status, headers)


def event(delta=None, finish=None, **extra):
    chunk = {"id": "r1", "choices": [{"delta": delta or {}, "finish_reason": finish}], **extra}
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n"


def deltas_of(message, size=5):
    def pieces(text):
        return [text[at : at + size] for at in range(0, len(text), size)]

    for key in sorted(message.keys() - {"role", "tool_calls"}, reverse=True):
        value = message[key]
        yield from (
            {key: p} for p in (pieces(value) if value and isinstance(value, str) else [value])
        )
    for index, call in enumerate(message.get("tool_calls") or []):
        arguments = call["function"].get("arguments")
        first, *rest = (
            pieces(arguments) if arguments and isinstance(arguments, str) else [arguments]
        )
        head = {**call, "index": index, "function": {**call["function"], "arguments": first}}
        yield {"tool_calls": [head]}
        yield from ({"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in rest)


def streamed(deltas, finish="stop", **extra):
    ending = [event(None, finish, **{"usage": USAGE, **extra})] if finish else []
    return Raw([*map(event, deltas), *ending, "data: [DONE]\n\n"])


def completion(request, reply, finish="stop", **extra):
    message = as_message(reply)
    if request.get("stream"):
        return streamed(deltas_of(message), finish, **extra)
    choice = {"message": message, "finish_reason": finish}
    return Raw(
        {"id": "r1", "model": request["model"], "choices": [choice], "usage": USAGE, **extra}
    )


def history_fault(messages):
    seen, unanswered = set(), set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered or not isinstance(message["content"], str):
                return "a result answers no call"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered or message.get("tool_calls") == []:
            return "a call has no result"
        for call in message.get("tool_calls") or []:
            if not call["id"] or call["id"] in seen:
                return "an id is empty or repeated"
            if not isinstance(json.loads(call["function"]["arguments"]), dict):
                return "arguments are not an object"
            seen.add(call["id"])
            unanswered.add(call["id"])
    return "a call has no result" if unanswered else None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.gets.append(url.path)
        page = self.server.pages.get(url.path, Raw("not found", 404))
        page = page(dict(parse_qsl(url.query))) if callable(page) else page
        self.send(page if isinstance(page, Raw) else Raw(page))

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        server.paths.append(self.path)
        server.headers.append(self.headers)
        if fault := history_fault(request.get("messages", [])):
            server.faults.append(fault)
            return self.send(refusal(fault))
        if refused := server.rule(request):
            return self.send(refused)
        server.requests.append(request)
        server.bodies.append(body)
        reply = next(server.replies, server.then)
        reply = reply(request) if callable(reply) else reply
        return self.send(reply if isinstance(reply, Raw) else completion(request, reply))

    def send(self, raw):
        self.send_response(raw.status)
        for name, value in {**raw.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in raw.body if isinstance(raw.body, list) else [raw.body]:
            if isinstance(piece, float):
                time.sleep(piece)
                continue
            if piece is HANG:
                try:
                    while not select.select([self.connection], [], [], 0.02)[0]:
                        self.write(": keep-alive\n\n")
                finally:
                    self.server.client_left.set()
            if piece is HANG or piece is DROP:
                self.close_connection = True
                return
            self.write(piece if isinstance(piece, str) else json.dumps(piece))
        self.wfile.write(b"0\r\n\r\n")

    def write(self, text):
        if data := text.encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Server(ThreadingHTTPServer):
    request_queue_size = 512
    block_on_close = False

    def model(self, name="test", **options):
        return Model(name, base_url=self.url, **options)


@contextmanager
def serve(*replies, then=None, rule=lambda request: None, pages=None):
    """Play `replies` in order, and `then` ever after. `pages` answers GET requests by path."""
    server = Server(("127.0.0.1", 0), Handler)
    server.origin = f"http://127.0.0.1:{server.server_port}"
    server.url, server.rule, server.pages = f"{server.origin}/v1", rule, pages or {}
    server.replies, server.then = iter(replies), then or refusal("The script has ended.")
    server.requests, server.bodies, server.headers = [], [], []
    server.paths, server.gets, server.faults = [], [], []
    server.client_left = threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
    assert not server.faults
