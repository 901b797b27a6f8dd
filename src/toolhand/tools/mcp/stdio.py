"""A server's process. The SDK starts and ends it, and this bounds what it may make us keep."""

import codecs
import json
import os
import re
import threading
from collections.abc import AsyncIterator, Buffer, Callable
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

from toolhand.support.text import clean
from toolhand.support.threads import in_thread
from toolhand.tools.mcp.target import MAX_MESSAGE, Target, too_long

_CODEC = "toolhand_mcp_lines"
_KEPT = 8192  # bytes of stderr
_COMPLAINT = re.compile(r"\s*[\w.]*(?:error|exception)\b", re.I)
# The SDK makes the decoder, so this is how that reaches its connection.
_end: ContextVar[Callable[[Exception], None]] = ContextVar("end")


class Process:
    """One start of a command. Its stderr comes to us, where it cannot control the terminal."""

    def __init__(self, target: Target) -> None:
        self._target, self._stderr = target, b""

    @asynccontextmanager
    async def streams(self, end: Callable[[Exception], None]) -> AsyncIterator[Any]:
        """The SDK's transport. `end` is called when the connection is of no more use."""
        _end.set(end)
        target = self._target
        server = StdioServerParameters(
            command=target.address, args=target.args, env=target.env, cwd=target.cwd
        )
        server.encoding = _CODEC
        ours, theirs = os.pipe()
        reader = threading.Thread(target=self._keep_tail, args=[ours], daemon=True)
        reader.start()
        try:
            with open(theirs, "w", encoding="utf-8") as stderr:
                async with stdio_client(server, stderr) as streams:
                    yield streams
        finally:
            await in_thread(lambda: reader.join(1))  # a grandchild may hold the pipe open

    def last_words(self) -> str:
        """The last error on stderr, or else its last line. Node ends a crash with its version."""
        lines = self._stderr.decode(errors="replace").strip().splitlines() or [""]
        return next(filter(_COMPLAINT.match, reversed(lines)), lines[-1]).strip()

    def _keep_tail(self, pipe: int) -> None:
        with open(pipe, "rb", buffering=0) as stderr:
            while chunk := stderr.read(2**16):
                self._stderr = (self._stderr + chunk)[-_KEPT:]


class _Lines(codecs.IncrementalDecoder):
    """Passes on whole messages. The encoding is the SDK's only hook before it buffers a line."""

    def __init__(self, errors: str = "replace") -> None:
        super().__init__(errors)
        self._unfinished = bytearray()

    def decode(self, input: Buffer, final: bool = False) -> str:
        whole, newline, rest = bytes(input).rpartition(b"\n")
        lines = []
        if newline:
            lines, self._unfinished = (self._unfinished + whole).split(b"\n"), bytearray()
        self._unfinished += rest
        if len(self._unfinished) > MAX_MESSAGE:
            self._unfinished.clear()
            _end.get()(too_long())
        return "".join(_message(line) for line in lines if b'"jsonrpc"' in line)


def _message(line: bytearray) -> str:
    # A byte order mark, or a banner with no line end, may come first.
    text = line[max(line.find(b"{"), 0) :].decode(errors="replace")
    if "\\ud" in text:  # JavaScript cuts emoji in half, and the SDK refuses a half
        with suppress(ValueError, RecursionError):
            text = clean(json.dumps(json.loads(text), ensure_ascii=False))
    return f"{text}\n"


_UTF_8 = codecs.lookup("utf-8")
codecs.register(
    {_CODEC: codecs.CodecInfo(_UTF_8.encode, _UTF_8.decode, incrementaldecoder=_Lines)}.get
)
