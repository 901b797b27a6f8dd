"""What to do about a failed attempt: wait and try again, or tell the user what to change."""

import random
import re

from yarl import URL

from toolhand.errors import ContextOverflow, EndpointError
from toolhand.model.endpoint import Endpoint
from toolhand.model.transport import Failure
from toolhand.redact import redact
from toolhand.wire import quirks

FIRST_PAUSE = 0.5
MAX_PAUSE = 60
_LIMIT = re.compile(
    r"(?:n_ctx\W+|context (?:length|size|window)(?: is| of)?(?: only)?\W+|tokens > |token limit\W+"
    r"|input length should be \[1, |tokens allowed \()(\d{3,8})",
    re.I,
)
_ABOUT_CONTENT = re.compile(
    r"moderat|flagged|guardrail|content[ _-]?(?:polic|filter|management|safety|exists risk)"
    r"|(?:usage|safety) (?:polic|guideline|system|check|filter)|inappropriate|prohibited content"
    r"|sensitive (?:content|word|information)|data_?inspection|firewall|request (?:was )?blocked"
    r"|敏感|违规|审核|不安全",
    re.I,
)
_ABOUT_MODEL = re.compile(
    r"(?:unknown|invalid|unsupported|no such|not a valid)[ _]model(?![ _](?:output|response))"
    r"|\bmodel\b\S*(?: \S+){0,3} (?:not (?:exist|found)|(?:been )?decommissioned)"
    r"|model_not_(?:found|supported)|model (?:name|identifier)|模型不存在",
    re.I,
)
_ABOUT_KEY = re.compile(
    r"(?:invalid|incorrect)[ _]api[ _-]?key|api[ _-]?key(?: is)?[ _](?:not valid|invalid|expired)"
    r"|location is not supported",
    re.I,
)


def pause_before_retry(failure: Failure, retried: int, retries: int) -> float | None:
    """Seconds to wait, or None to give up."""
    status = failure.status
    passing = status is None or status in (408, 409, 429) or status >= 500
    if (
        retried >= min(retries, failure.most_retries or retries)
        or failure.final
        or quirks.is_spent(failure.body)
        or _is_overflow(failure)
        or not (passing or quirks.is_bad_sample(failure.body))
    ):
        return None
    if failure.wait is not None:
        return failure.wait + random.uniform(0, 0.1) if failure.wait <= MAX_PAUSE else None
    return min(FIRST_PAUSE * 2.0**retried, 8) * random.uniform(0.5, 1)


def _is_overflow(failure: Failure) -> bool:
    return failure.status != 429 and not failure.final and quirks.is_overflow(failure.body)


def to_error(failure: Failure, endpoint: Endpoint, secrets: list[str]) -> EndpointError:
    error = _in_words(failure, endpoint, secrets)
    error.affects_all = _affects_all(failure)
    return error


def _affects_all(failure: Failure) -> bool:
    """Whether any other request would fail too. A 400 or a 403 can mean either."""
    if failure.unreachable or failure.status in (401, 402, 404, 405, 407, 410, 429):
        return True
    if _ABOUT_CONTENT.search(failure.body) or quirks.is_bad_sample(failure.body):
        return False
    if failure.status in (400, 422) and (
        _ABOUT_MODEL.search(failure.body) or _ABOUT_KEY.search(failure.body)
    ):
        return True
    return failure.status == 403 or quirks.is_spent(failure.body)


def _in_words(failure: Failure, endpoint: Endpoint, secrets: list[str]) -> EndpointError:
    url = URL(endpoint.url)
    where = url.host_port_subcomponent or "the embedded model"
    said = redact(str(failure), secrets)  # endpoints quote the key that they refuse
    said = " ".join(said.split())[:400].rstrip(".")
    status = failure.status
    if failure.unreachable:
        return EndpointError(
            f"Cannot reach {where}: {said}. Check the base URL, and that the server is running."
        )
    message = f"{where} answered {status}: {said}." if status else f"{said} (from {where})."
    if _is_overflow(failure):
        limit = _LIMIT.search(failure.body)
        return ContextOverflow(message, status, int(limit[1]) if limit else None)
    if status == 402 or quirks.is_spent(failure.body):
        message += " The account has no credit left; top it up."
    elif _ABOUT_CONTENT.search(failure.body):
        pass  # neither the key nor the model is at fault
    elif status in (401, 403):
        message += f" {endpoint.key_advice}"
    elif status == 404 or (status in (400, 422) and _ABOUT_MODEL.search(failure.body)):
        message += f" Check the model's name ({endpoint.model}) and the base URL."
    elif failure.wait:
        message += f" Try again in {failure.wait:.0f} s."
    return EndpointError(message, status)
