"""Takes secrets out of text that is shown, logged, stored or sent to a model."""

import os
import re
from collections.abc import Iterable
lazy import logging
lazy import traceback
lazy from urllib.parse import unquote

MASK = "***"
_SHORT = 4  # a secret no longer than this is masked only as a whole word
_SHORTEST_VARIABLE = 8
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PWD)\Z", re.I)
# On the web a lone user name is a key too. The lookahead spares host:80/path?to=a@b.
_WEB_LOGIN = r"(?:http|ws)s?://(?P<secret>[^\s/?#@:]{0,500}(?::(?!\d+[/?#])\S{0,500})?)@"
_OTHER_LOGIN = r"(?<!http)(?<!https)://[^\s/:]{0,200}:(?P<secret>\S{1,500})@"
_NAME = r"[\w.-]{0,40}(?:key|token|secret|passw(?:or)?d|pwd|sig(?:nature)?|auth|credentials?)"
_SECRET_FORMS = (
    _WEB_LOGIN,
    _OTHER_LOGIN,
    rf"[?&](?:{_NAME}|code|appid|ak|sk)=(?P<secret>[^\s&#'\")]+)",
    # A connection string, a header, or a dict of settings.
    r"(?:passw(?:or)?d|pwd|secret|api[_-]?key|access[_-]?token)=(?P<secret>'[^']{1,200}'|[^\s;&,)]+)",
    r"(?:passw(?:or)?d|secret|api[_-]?key|token)['\"]: ?b?['\"](?P<secret>[^'\"]{1,500})",
    r"(?:\bBearer|Authorization['\"]?: ?b?['\"]?Basic) (?P<secret>(?=\S*[\d_=-])[\w.~+/=-]{8,})",
)
_QUERY_VALUE = re.compile(r"[?&]([^=&#]+)=([^&#]+)")
_HARMLESS_QUERY = re.compile(
    r"(?:api[_-]?)?version|ssl_?(?:mode|ca|cert|rootcert)|charset|host|port|user|options"
    r"|application_name|connect_timeout|unix_socket|channel_binding|target_session_attrs",
    re.I,
)


def redact(text: str, secrets: Iterable[str | None] = ()) -> str:
    """Mask `secrets`, the values of secret environment variables, and whatever looks like one."""
    known = {secret for secret in secrets if secret}
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_VARIABLE and _SECRET_VARIABLE.search(name):
            known.add(value)
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) > _SHORT:
            text = text.replace(secret, MASK)
        else:
            text = re.sub(rf"\b{re.escape(secret)}\b", MASK, text)
    return _mask_forms(text, _SECRET_FORMS)


def redact_url(url: str) -> str:
    """Mask an address's login, and each query value that is not known to be harmless."""

    def mask(pair: re.Match[str]) -> str:
        return pair[0] if _HARMLESS_QUERY.fullmatch(pair[1]) else f"{pair[0][0]}{pair[1]}={MASK}"

    return _QUERY_VALUE.sub(mask, _mask_forms(url, (_WEB_LOGIN, _OTHER_LOGIN)))


def secrets_in(url: str) -> list[str]:
    """What `redact_url` masks, in each spelling that a server may quote."""
    found = [v for name, v in _QUERY_VALUE.findall(url) if not _HARMLESS_QUERY.fullmatch(name)]
    for form in (_WEB_LOGIN, _OTHER_LOGIN):
        if login := re.search(form, url, re.I):
            found += [login["secret"], *login["secret"].split(":", 1)]
    return found + [unquote(secret) for secret in found]


def log_failure(what: str, error: BaseException, secrets: Iterable[str] = ()) -> None:
    """Log a traceback. Handlers get the exception itself only if it holds no secret."""
    log, trace = logging.getLogger("toolhand"), "".join(traceback.format_exception(error))
    if (redacted := redact(trace, secrets)) == trace:
        log.warning("%s", what, exc_info=error)
    else:
        log.warning("%s\n%s", what, redacted)


def _mask_forms(text: str, forms: Iterable[str]) -> str:
    def mask(match: re.Match[str]) -> str:
        start, end = match.span("secret")
        return f"{match.string[match.start() : start]}{MASK}{match.string[end : match.end()]}"

    for form in forms:  # compiled on first use, since most programs never get here
        text = re.sub(form, mask, text, flags=re.I)
    return text
