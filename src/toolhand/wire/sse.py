"""Cuts a reply's bytes into JSON documents, whether it is a stream or not.

The bytes decide, because endpoints mislabel replies and ignore `stream` in both directions.
"""

import re
from io import BytesIO

from toolhand.wire.failure import Failure, Kind

MAX_REPLY_BYTES = 256 * 2**20
DONE = b"[DONE]"

_PADDING = b" \t\r\n\xef\xbb\xbf"  # keep-alive lines, and a byte order mark
_NEXT, _LARGE = b"\n\ndata:", 1000  # what parts two events; bytes in a chunk of many
_APPENDED_DONE = re.compile(rb"data: ?\[DONE\]\s*\Z")


class EventParser:
    def __init__(self) -> None:
        self.is_whole = False
        self.beginning = b""
        self._size = 0
        self._unended: list[bytes] = []
        self._data: list[bytes] = []
        self._is_error = self._after_cr = False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each server-sent event that this chunk completes."""
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            raise Failure(f"The reply is larger than {MAX_REPLY_BYTES >> 20} MB", Kind.REFUSED)
        if not self.beginning:
            chunk = chunk.lstrip(_PADDING)
            self.beginning, self.is_whole = chunk[:200], chunk.startswith((b"{", b"["))
        if self.is_whole:
            self._unended.append(chunk)
            return []
        if len(chunk) > _LARGE and (events := self._many_plain_events(chunk)):
            return events
        return self._by_line(chunk)

    def _many_plain_events(self, chunk: bytes) -> list[bytes] | None:
        """The same as `_by_line`, but quicker, if each event in the middle is one line of data."""
        start, end = chunk.find(_NEXT), chunk.rfind(b"\n\n")
        if not 0 < start < end - len(_NEXT) or b"\r" in chunk:
            return None
        lines = BytesIO(chunk[start + 2 : end + 2]).readlines()  # twice as quick as `split`
        plain = [line[5:].strip() for line in lines[::2] if line.startswith(b"data:")]
        if len(plain) + lines[1::2].count(b"\n") != len(lines):
            return None
        return self._by_line(chunk[: start + 2]) + plain + self._by_line(chunk[end + 2 :])

    def _by_line(self, chunk: bytes) -> list[bytes]:
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = lines.pop() if lines and chunk[-1] not in b"\r\n" else None
        if lines and self._unended:
            lines[0] = b"".join([*self._unended, lines[0]])
            self._unended = []
        if rest:
            self._unended.append(rest)
        return self._events(lines)

    def finish(self) -> list[bytes]:
        rest = b"".join(self._unended)
        return [_APPENDED_DONE.sub(b"", rest)] if self.is_whole else self._events([rest, b""])

    def _events(self, lines: list[bytes]) -> list[bytes]:
        events, data = [], self._data
        for line in lines:
            if line.startswith(b"data:"):
                line = line[5:].strip()
                # Some servers leave out the blank line between events.
                if data and data[-1].endswith(b"}") and line.startswith((b"{", DONE)):
                    events.append(data.pop() if len(data) == 1 else self._take())
                data.append(line)
            elif not line:
                if data:
                    events.append(data.pop() if len(data) == 1 else self._take())
                    if self._is_error:
                        raise Failure.from_body(events[-1])
                self._is_error = False
            elif line.startswith(b"event:"):
                self._is_error = line[6:].strip() == b"error"
            elif line.startswith(b"error:"):  # llama-server
                raise Failure.from_body(line[6:])
            elif line.startswith(b"{"):  # a bare error after the stream began
                events.append(line)
        return events

    def _take(self) -> bytes:
        data = b"\n".join(self._data)
        self._data.clear()
        return data
