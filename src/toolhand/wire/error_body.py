"""Finds the reason, the status and the wait in an error's body, however it is wrapped."""

import json
import re
import time
from contextlib import suppress
from typing import Any
lazy import html

_LONGEST = 20_000  # characters that are searched for words
_MAX_DEPTH = 12
_STATUSES = set(map(str, range(400, 600)))
# The keys that hold words, or more of the error, in the order in which they are told.
_REASONS = (
    "error", "errors", "message", "Message", "msg", "detail", "description", "error_description",
    "error_msg", "error_message", "errorMessage", "cause", "innererror", "inner_error",
    "metadata", "raw",  # OpenRouter
    "details", "fieldViolations",  # Gemini
    "base_resp", "status_msg",  # MiniMax
)  # fmt: skip
_ECHOES = ("input", "flagged_input")  # our own request, which may hold any words
_UNITS = {"ms": 0.001, "mil": 0.001, "毫": 0.001, "s": 1, "秒": 1, "m": 60, "分": 60, "h": 3600}
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_SPAN = _NUMBER + r" ?(ms|millisecond|sec(?:ond)?|s|min(?:ute)?|m|hour|h|毫秒|秒|分钟?)s?(?![a-z])"
_WAITS = (
    r"(?:(?:try|again|resets?|available) (?:in|after)|\bwait(?: for)?|(?:retry|reset)_?delay"
    rf"|retry[_-]?after|请在?|等待)\W{{0,6}}(?:about )?((?:{_SPAN} ?)+)"
)
_WAIT_FIELD = r'retry[_-]?after(?:[_-]?(ms|sec\w*))?\\?": ?\\?"?' + _NUMBER + r"(?![\w.])"
_RESET_FIELD = r'X-RateLimit-Reset": "?(\d{13})\b'  # OpenRouter's, in milliseconds since 1970


class ErrorBody:
    def __init__(self, body: bytes) -> None:
        self.status: int | None = None  # the outermost that it names
        self.generation = ""  # what the model wrote, if the server could not parse that
        self._said: list[str] = []
        error = _parsed(body[:1_000_000].decode(errors="replace"))
        whole = "" if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
        self._gather(error, _MAX_DEPTH)
        self.reason = ": ".join(said.removesuffix(".") for said in self._said) or whole[:_LONGEST]
        self.text = f"{self.reason[:_LONGEST]}\n{whole[:_LONGEST]}"  # with its codes and types

    def _gather(self, error: Any, levels: int) -> None:
        if not levels or len(self._said) > 8:
            return
        if isinstance(error, str):
            if (inner := _parsed(error)) is not error:  # a gateway quotes its upstream's body
                count = len(self._said)
                self._gather(inner, levels - 1)
                if len(self._said) > count:
                    return
            said = _without_markup(error[:_LONGEST]).strip()
            if said and not any(said in earlier for earlier in self._said):
                self._said.append(said)
        elif isinstance(error, list):
            for item in error[:8]:
                self._gather(item, levels - 1)
        elif isinstance(error, dict):
            codes = (str(error.get(key)) for key in ("code", "status_code", "status"))
            self.status = self.status or next((int(c) for c in codes if c in _STATUSES), None)
            self.generation = self.generation or str(error.get("failed_generation") or "")
            if place := error.get("loc") or error.get("field"):  # pydantic's, and Gemini's
                self._said.append(".".join(map(str, place if isinstance(place, list) else [place])))
            for key in _REASONS:
                self._gather(error.get(key), levels - 1)

    def wait(self) -> float | None:
        """The longest pause that it asks for, in seconds."""
        waits = [
            sum(float(n) * _seconds_in(unit) for n, unit in re.findall(_SPAN, found[1], re.I))
            for found in re.finditer(_WAITS, self.text, re.I)
        ]
        fields = re.findall(_WAIT_FIELD, self.text, re.I)
        waits += [float(number) * _seconds_in(unit or "s") for unit, number in fields]
        waits += [int(at) / 1000 - time.time() for at in re.findall(_RESET_FIELD, self.text, re.I)]
        return max((wait for wait in waits if wait > 0), default=None)


def _seconds_in(unit: str) -> float:
    return next(seconds for start, seconds in _UNITS.items() if unit.lower().startswith(start))


def _parsed(text: str) -> Any:
    """The object or array in a text, or else the same text."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, object_hook=_without_echoes)
    return text


def _without_echoes(error: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in error.items() if key not in _ECHOES}


def _without_markup(text: str) -> str:
    """The words of a gateway's HTML page, or any other text as it is."""
    if not re.match(r"\s*<(?:!doctype|html|head|body)", text, re.I):
        return text
    markup = r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>"
    return " ".join(html.unescape(re.sub(markup, " ", text, flags=re.I | re.S)).split())
