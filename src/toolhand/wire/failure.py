"""A failed attempt. An endpoint's words are read here, once; all other code goes by the kind."""

import json
import re
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from toolhand.wire.quirks import Quirk, points_into_tools, revealed_by


class Kind(Enum):
    PASSING = auto()  # a busy server, or a reply that broke off
    DROPPED = auto()  # the connection broke during the reply
    UNREACHABLE = auto()
    RATE_LIMIT = auto()
    BAD_SAMPLE = auto()  # the server could not parse the model's call
    EMPTY = auto()
    OUT_OF_TOKENS = auto()  # before any answer
    OVERFLOW = auto()  # of the context
    NO_CREDIT = auto()
    BAD_KEY = auto()
    BAD_MODEL = auto()  # or a bad base URL
    REFUSED = auto()  # for something in this one request


_STATUSES = set(map(str, range(400, 600)))
_BAD_SAMPLE = r"tool_use_failed|output_parse_failed|failed_generation|pars\w+ tool call"
_NO_CREDIT = r"insufficient[_ ](?:quota|balance|credit)|credit balance|arrearage|余额不足|欠费"
_OVERFLOW = (
    r"context[ _](?:length|size|window)|maximum context|(?:prompt|input) is too long"
    r"|too many tokens|token limit|input token count|range of input length|超[过出长].{0,12}长度"
)
_LIMIT = (
    r"(?:n_ctx\W+|context (?:length|size|window)(?: is| of)?(?: only)?\W+|tokens > |token limit\W+"
    r"|input length should be \[1, |tokens allowed \()(\d{3,8})"
)
_ABOUT_CONTENT = (
    r"moderat|flagged|guardrail|content[ _-]?(?:polic|filter|management|safety|exists risk)"
    r"|(?:usage|safety) (?:polic|guideline|system|check|filter)|inappropriate|prohibited content"
    r"|sensitive (?:content|word|information)|data_?inspection|firewall|request (?:was )?blocked"
    r"|敏感|违规|审核|不安全"
)
_ABOUT_MODEL = (
    r"(?:unknown|invalid|unsupported|no such|not a valid)[ _]model(?![ _](?:output|response))"
    r"|\bmodel\b\S*(?: \S+){0,3} (?:not (?:exist|found)|(?:been )?decommissioned)"
    r"|model_not_(?:found|supported)|model (?:name|identifier)|模型不存在"
)
_ABOUT_KEY = (
    r"(?:invalid|incorrect)[ _]api[ _-]?key|api[ _-]?key(?: is)?[ _](?:not valid|invalid|expired)"
    r"|location is not supported"
)


class Failure(Exception):
    def __init__(self, message: str, kind: Kind = Kind.PASSING, status: int | None = None) -> None:
        super().__init__(message)
        self.kind, self.status = kind, status
        self.suggests: list[Quirk] = []  # what might mend the request, likeliest first
        self.is_about_one_tool = self.is_certain = False
        self.limit: int | None = None  # the context that an overflow names, in tokens
        self.generation = ""  # what the model wrote, in a bad sample
        self.wait: float | None = None  # the pause in seconds that the server asked for
        self.may_retry = True  # unless the server forbids it
        self.is_paced = False  # the next try waits its turn, so it needs no pause of its own

    @classmethod
    def needing(cls, quirk: Quirk, message: str) -> Failure:
        """A failure for our own finding that the endpoint has a quirk."""
        failure = cls(message, Kind.REFUSED)
        failure.suggests, failure.is_certain = [quirk], True
        return failure

    @classmethod
    def from_body(cls, body: bytes, status: int | None = None) -> Failure:
        """Read any endpoint's error. Inside a 200, the status is the one that the error names."""
        text = body[:20_000].decode(errors="replace")
        error: Any = text
        generation = None
        with suppress(ValueError, RecursionError):
            error = json.loads(body[:1_000_000])
            text = json.dumps(error, ensure_ascii=False)[:20_000]  # patterns must see Chinese
        while isinstance(error, list | dict) and error:
            if isinstance(error, list):
                error = error[0]
                continue
            generation = generation or error.get("failed_generation")
            codes = [str(error.get(key)) for key in ("code", "status_code", "status")]
            status = status or next((int(c) for c in codes if c in _STATUSES), None)
            inner = next(filter(None, map(error.get, ("error", "message", "detail"))), None)
            if inner is None or inner is True:
                break
            error = inner
        failure = cls(str(error), _kind_of(text, status), status)
        failure.generation = str(generation or "")
        if failure.kind is Kind.OVERFLOW and (limit := re.search(_LIMIT, text, re.I)):
            failure.limit = int(limit[1])
        if status not in (None, 401, 402, 429) and failure.kind is not Kind.BAD_SAMPLE:
            failure.suggests, failure.is_about_one_tool = revealed_by(text), points_into_tools(text)
        return failure


def _kind_of(text: str, status: int | None) -> Kind:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, text, re.I))

    if says(_BAD_SAMPLE):  # first, since it quotes the model, which may have said anything
        return Kind.BAD_SAMPLE
    if status == 402 or says(_NO_CREDIT):
        return Kind.NO_CREDIT
    if status == 429:
        return Kind.RATE_LIMIT
    if says(_OVERFLOW):
        return Kind.OVERFLOW
    if status is None or status in (408, 409) or status >= 500:
        return Kind.PASSING
    if status in (400, 403, 422) and says(_ABOUT_CONTENT):
        return Kind.REFUSED
    if status in (401, 403, 407) or says(_ABOUT_KEY):
        return Kind.BAD_KEY
    return Kind.BAD_MODEL if status in (404, 405, 410) or says(_ABOUT_MODEL) else Kind.REFUSED
