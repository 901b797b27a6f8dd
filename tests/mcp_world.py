"""A small MCP server with no SDK, so it starts at once and can break any rule.

Run as a program it speaks stdio, and `mcp_http.py` puts it on a socket. A call's arguments say what
it does: `tools` replaces its list, `result` or `error` is its answer, and `act` names a misdeed.
"""

import json
import os
import sys

CHANGED = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}


def listed(name, reads=False, **more):
    schema, hints = {"type": "object"}, {"readOnlyHint": reads}
    return {"name": name, "inputSchema": schema, "annotations": hints, **more}


def text(words):
    return {"type": "text", "text": words}


class World:
    def __init__(self, *tools, announces=False):
        self.tools, self.announces, self.ran = list(tools), announces, []

    def replies(self, message):
        if "id" not in message or "method" not in message:
            return []
        reply, asked = {"jsonrpc": "2.0", "id": message["id"]}, message.get("params", {})
        match message["method"]:
            case "initialize":
                can, info = (
                    {"tools": {"listChanged": self.announces}},
                    {"name": "w", "version": "1"},
                )
                said = {"protocolVersion": "2025-06-18", "capabilities": can, "serverInfo": info}
                return [reply | {"result": said}]
            case "tools/list":
                return [reply | {"result": {"tools": self.tools}}]
            case "tools/call":
                self.ran.append(asked["name"])
                given = asked.get("arguments", {})
                self.tools = given.get("tools", self.tools)
                usual = {"content": [text(f"{asked['name']} {os.getpid()}")]}
                answer = {"result": given.get("result", usual)}
                answer = {"error": given["error"]} if "error" in given else answer
                return [*[CHANGED] * ("tools" in given), reply | answer]
        return [reply | {"error": {"code": -32601, "message": "No such method"}}]


def command(*tools, flags=()):
    return sys.executable, ["-IS", __file__, json.dumps(tools), *flags]


def main():
    world, out = World(*json.loads(sys.argv[1])), sys.stdout.buffer
    if "noisy" in sys.argv:
        out.write('启动\n{"level": "info"}\nready> \N{BOM}'.encode("gb18030"))
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "strict" in sys.argv and message["method"] == "server/discover":
            sys.exit("expected initialize")
        act = message.get("params", {}).get("arguments", {}).get("act")
        if act == "flood":
            out.write(b"x" * 33 * 2**20)
            out.flush()
            continue
        if act == "crash":
            sys.exit("noise\n" * 500_000 + "Error: out of ink\n    at main\nNode.js v26")
        for reply in world.replies(message):
            data = json.dumps(reply).replace("HALF", "\\ud83d")
            out.write(data.encode() + b"\n")
        out.flush()
        if act == "leave":
            return


if __name__ == "__main__":
    main()
