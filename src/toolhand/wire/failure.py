"""A failed attempt. An endpoint's words are read here, once; all other code goes by the kind."""

import re
from enum import Enum, auto

from toolhand.wire import wording
from toolhand.wire.quirks import Quirk, points_into_tools, revealed_by
lazy from toolhand.wire.error_body import ErrorBody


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


_NO_QUIRK_HELPS = {Kind.RATE_LIMIT, Kind.NO_CREDIT, Kind.BAD_SAMPLE}


class Failure(Exception):
    def __init__(self, message: str, kind: Kind = Kind.PASSING, status: int | None = None) -> None:
        super().__init__(message)
        self.kind, self.status = kind, status
        self.suggests: list[Quirk] = []  # what might mend the request, likeliest first
        self.is_about_one_tool = self.is_certain = self.is_filtered = False
        self.most_output: int | None = None  # the highest max_tokens, if the refusal names it
        self.limit: int | None = None  # the context that an overflow names, in tokens
        self.generation = ""  # what the model wrote, in a bad sample
        self.wait: float | None = None  # the pause in seconds that the server asked for
        self.may_retry = True  # unless the server forbids it
        self.has_remedy = False  # its words already say what to do
        self.is_paced = False  # the next try waits its turn, so it needs no pause of its own

    @classmethod
    def needing(cls, quirk: Quirk, message: str) -> Failure:
        """A failure for our own finding that the endpoint has a quirk."""
        failure = cls(message, Kind.REFUSED)
        failure.suggests, failure.is_certain = [quirk], True
        return failure

    @classmethod
    def from_body(
        cls,
        body: bytes,
        status: int | None = None,
        wait: float | None = None,
        has_short_quota: bool = False,
    ) -> Failure:
        """Read any endpoint's error. Inside a 200, the status is the one that the error names.

        `wait` is from the headers. With `has_short_quota`, a spent quota is known to come back.
        """
        error = ErrorBody(body)
        text, status = error.text, status or error.status
        pause = error.wait() if wait is None else wait
        kind = _kind_of(text, status, will_pass=has_short_quota or pause is not None)
        failure = cls(error.reason, kind, status)
        failure.generation = error.generation
        if most := re.search(wording.MOST_OUTPUT, text, re.I):
            failure.most_output = int(most[1])
        failure.wait = pause if kind in (Kind.RATE_LIMIT, Kind.PASSING) else wait
        if kind is Kind.RATE_LIMIT and re.search(wording.LONG_QUOTA, text):
            failure.may_retry, failure.wait = False, wait
        elif kind is Kind.OVERFLOW:
            limits = (re.search(pattern, text, re.I) for pattern in wording.LIMITS)
            failure.limit = next(
                (int(found[1].replace(",", "")) for found in limits if found), None
            )
        elif kind not in _NO_QUIRK_HELPS and status != 401:
            # An error in a stream may have no status, and then only a schema's words are certain.
            is_refusal = status or re.search(wording.BAD_SCHEMA, text, re.I)
            failure.suggests = revealed_by(text) if is_refusal else []
            failure.is_about_one_tool = points_into_tools(text)
        return failure


def _kind_of(text: str, status: int | None, will_pass: bool) -> Kind:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, text, re.I))

    if says(wording.BAD_SAMPLE):
        return Kind.BAD_SAMPLE
    if status in (400, 422) and says(wording.BAD_SCHEMA):
        return Kind.REFUSED
    if says(wording.NO_CREDIT):
        return Kind.NO_CREDIT
    if status == 402 or says(wording.QUOTA):
        is_short = (will_pass or says(wording.SHORT_QUOTA)) and status in (None, 402, 429)
        return Kind.RATE_LIMIT if is_short else Kind.NO_CREDIT
    if says(wording.NEVER_FITS):
        return Kind.OVERFLOW
    if status == 429 or says(wording.THROTTLE):
        return Kind.RATE_LIMIT
    if status == 413 or says(wording.OVERFLOW):
        return Kind.OVERFLOW
    if status is None or status in (408, 409) or status >= 500:
        return Kind.PASSING
    if status in (400, 403, 422) and says(wording.CONTENT):
        return Kind.REFUSED
    if status in (401, 403, 407) or says(wording.KEY):
        return Kind.BAD_KEY
    return Kind.BAD_MODEL if status in (404, 405, 410) or says(wording.MODEL) else Kind.REFUSED
