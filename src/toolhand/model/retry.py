"""Tries again after a failure that may pass, and puts the last failure in words."""

import asyncio
import random

from yarl import URL

from toolhand.errors import ContextOverflow, EndpointError
from toolhand.messages import Emit, Reply, Request
from toolhand.model.endpoint import Endpoint
from toolhand.model.protocol import Attempts, Replier
from toolhand.redact import redact
from toolhand.wire.failure import Failure, Kind

FIRST_PAUSE, MAX_PAUSE = 0.5, 60  # seconds
_MAY_PASS = {Kind.PASSING, Kind.DROPPED, Kind.RATE_LIMIT, Kind.BAD_SAMPLE, Kind.EMPTY}
_FEW_RETRIES = {Kind.UNREACHABLE: 2, Kind.OUT_OF_TOKENS: 1}  # the last costs max_tokens each time
_AFFECTS_ALL = {Kind.UNREACHABLE, Kind.RATE_LIMIT, Kind.NO_CREDIT, Kind.BAD_KEY, Kind.BAD_MODEL}
_OUTAGES = {*_MAY_PASS, Kind.UNREACHABLE, Kind.NO_CREDIT}


class Retrying:
    def __init__(self, inner: Replier, retries: int) -> None:
        self._inner, self._retries = inner, retries

    async def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        retried = 0
        while True:
            try:
                return await self._inner.reply(request, attempts, emit)
            except Failure as failure:
                attempts.waiting_on = failure
                if failure.is_paced:
                    continue
                if retried >= self._allowed(failure):
                    raise
                wait = failure.wait
            backoff = min(FIRST_PAUSE * 2.0**retried, 8) * random.uniform(0.5, 1)
            await asyncio.sleep(backoff if wait is None else wait + random.uniform(0, 0.1))
            retried += 1

    def _allowed(self, failure: Failure) -> int:
        if failure.suggests or not is_worth_waiting(failure):
            return 0
        if failure.kind in _MAY_PASS:
            return self._retries
        return min(self._retries, _FEW_RETRIES.get(failure.kind, 0))


def is_worth_waiting(failure: Failure) -> bool:
    return failure.may_retry and (failure.wait or 0) <= MAX_PAUSE


def to_error(failure: Failure, endpoint: Endpoint, secrets: list[str]) -> EndpointError:
    """The error for the user: what the endpoint said, and what to do about it."""
    where, status = URL(endpoint.url).host_port_subcomponent or "the embedded model", failure.status
    said = redact(str(failure), secrets)  # endpoints quote the key that they refuse
    said = " ".join(said.split())[:600].rstrip(".")
    message = f"{where} answered {status}: {said}." if status else f"{said} (from {where})."
    match failure.kind:
        case Kind.OVERFLOW:
            return ContextOverflow(message, status, failure.limit)
        case Kind.UNREACHABLE:
            advice = "Check the base URL, and that the server is running."
            message = f"Cannot reach {where}: {said}."
            if not failure.has_remedy:
                message += f" {advice}"
        case Kind.NO_CREDIT:
            message += " The account has no credit left; top it up."
        case Kind.BAD_KEY:
            message += f" {endpoint.key_advice}"
        case Kind.BAD_MODEL:
            message += f" Check the model's name ({endpoint.model}) and the base URL."
        case Kind.RATE_LIMIT if not (failure.may_retry or failure.wait):
            message += " The quota will not come back soon; try later, or use another model."
        case _ if failure.wait:
            message += f" Try again in {failure.wait:.0f} s."
    error = EndpointError(message, status)
    error.affects_all, error.is_outage = failure.kind in _AFFECTS_ALL, failure.kind in _OUTAGES
    error.wait, error.is_filtered = failure.wait, failure.is_filtered
    return error
