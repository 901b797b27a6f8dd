"""Sends mail through any SMTP host."""

import inspect
import os
import re
import smtplib
import ssl
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial
from typing import Any

from toolhand.errors import OutcomeUnknown, ToolError, UsageError
from toolhand.function.context import current
from toolhand.function.tool import Tool, tool
from toolhand.tools.files import Files
from toolhand.tools.mail import content, formatting

MAX_RECIPIENTS = 100
_ADDRESS = re.compile(r"""(?:"?([^<>"@]*?)"?\s*<)?([A-Za-z0-9.'+_=-]+)@([\w.-]+)(?(1)>)""")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# The defaults serve a subclass whose method takes no cc or attachments.
_sends = partial(
    tool,
    effect="write",
    preview=lambda self, to, subject, body, cc=None, attachments=None: self._preview(
        to, subject, body, cc, attachments
    ),
    protected=lambda self, attachments=None: self._attaches_a_secret(attachments),
)


class Mail:
    """Each argument defaults to its `SMTP_*` setting. `allow` lists addresses and `@domains`.

    Attachments come from the root of `files`, and without it there are none.
    """

    def __init__(
        self,
        host: str | None = None,
        port: int | None = None,
        *,
        user: str | None = None,
        password: str | None = None,
        sender: str | None = None,
        security: str | None = None,
        allow: Iterable[str] | None = None,
        files: Files | None = None,
        timeout: float = 30,
        settings: Mapping[str, str] = os.environ,
    ) -> None:
        def setting(*names: str) -> str:
            return next(filter(None, (settings.get(f"SMTP_{name}") for name in names)), "")

        self.host, self.timeout = host or setting("HOST", "SERVER").strip(), timeout
        self._files = files
        self.user = user or setting("USER", "USERNAME").strip()
        self._password = password or setting("PASSWORD", "PASS")
        self.security = (security or setting("SECURITY")).strip().lower()
        if not self.host:
            raise UsageError("Mail needs a server. Set SMTP_HOST, or pass Mail(host=…).")
        try:
            self.port = int(
                port or setting("PORT") or (587 if self.security == "starttls" else 465)
            )
            self.sender = _address(sender or setting("FROM", "SENDER") or self.user)
        except ValueError, ToolError:
            raise UsageError(
                "SMTP_PORT must be a number, and SMTP_FROM (or SMTP_USER) an address."
            ) from None
        self.security = self.security or ("ssl" if self.port in (465, 994) else "starttls")
        if self.security not in ("ssl", "starttls", "none"):
            raise UsageError("SMTP_SECURITY must be ssl, starttls or none.")
        if self.security == "none" and self._password:
            raise UsageError("A password is never sent in clear text. Use ssl or starttls.")
        if not (self.user + self._password).isascii():
            raise UsageError("SMTP_USER and SMTP_PASSWORD must be ASCII.")
        listed = allow if allow is not None else setting("ALLOW") or None
        listed = re.split(r"[\s,;，]+", listed) if isinstance(listed, str) else listed
        self.allow = None if listed is None else {entry.lower().lstrip("*") for entry in listed}

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        # Marked again, since a subclass may have replaced the method.
        has_cc = "cc" in inspect.signature(self.send_email).parameters
        yield _sends(sends=("to", "cc") if has_cc else "to")(self.send_email)

    @_sends(sends=("to", "cc"))
    def send_email(
        self,
        to: list[str],
        subject: str,
        body: str,
        cc: list[str] | None = None,
        attachments: list[str] | None = None,
    ) -> str:
        """Use when the user asks to send an email.

        Args:
            to: Addresses.
            subject: One line.
            body: Text or Markdown.
            cc: Addresses.
            attachments: File paths.
        """
        recipients, copied = self._recipients(to, cc, subject)
        message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
        message["From"], message["To"], message["Subject"] = self.sender, recipients, subject
        if copied:
            message["Cc"] = copied
        message["Date"] = formatdate(localtime=True)
        message["Message-ID"] = make_msgid(domain=self.sender.domain)
        content.fill(message, body, self._attached(attachments))
        addresses = list(dict.fromkeys(one.addr_spec for one in recipients + copied))
        try:
            with closing(self._connect()) as server:
                refused = self._deliver(server, addresses, message.as_bytes())
        except OSError as error:  # smtplib's errors are among these
            raise ToolError(f"Nothing was sent. {self._explain(error)}") from None
        sent = f"Sent to {', '.join(a for a in addresses if a not in refused)}."
        if refused:
            sent += f" NOT sent to {_listed(refused)}. Do not resend to the others."
            current().note(f"[{sent}]")  # a script seldom looks at what a write returns
        return sent

    def _preview(
        self,
        to: list[str],
        subject: str,
        body: str,
        cc: list[str] | None,
        attachments: list[str] | None,
    ) -> str:
        recipients, copied = self._recipients(to, cc, subject)
        lines = [f"From: {self.sender}", f"To: {', '.join(map(str, recipients))}"]
        if copied:
            lines.append(f"Cc: {', '.join(map(str, copied))}")
        lines.append(f"Subject: {subject}")
        lines += [f"Attachment: {one}" for one in self._attached(attachments)]
        if formatting.as_html(body):
            lines.append("Format: this text, and its Markdown as HTML")
        return "\n".join([*lines, "", body])

    def _attaches_a_secret(self, paths: list[str] | None) -> bool:
        return self._files is not None and any(map(self._files.is_secret, paths or ()))

    def _attached(self, paths: list[str] | None) -> list[content.Attachment]:
        if not paths:
            return []
        if self._files is None:
            raise ToolError("Attachments are off. The program must pass Mail(files=Files(root)).")
        _require_plain_lines(paths := _as_list(paths), "Each attachment's name")
        return content.read_attachments(self._files, paths)

    def _recipients(
        self, to: list[str], cc: list[str] | None, subject: str
    ) -> tuple[list[Address], list[Address]]:
        """The checked addresses for To and for Cc."""
        to = _as_list(to)
        entries = to + _as_list(cc)
        _require_plain_lines([subject, *entries], "The subject and each recipient")
        if not to or len(entries) > MAX_RECIPIENTS:
            raise ToolError(f"Give 1 to {MAX_RECIPIENTS} recipients, with at least one in `to`.")
        recipients = [_address(entry) for entry in entries]
        for one in recipients:
            names = {one.addr_spec.lower(), f"@{one.domain.lower()}", one.domain.lower()}
            if self.allow is not None and names.isdisjoint(self.allow):
                raise ToolError(f"Nothing was sent: {one.addr_spec} is not an allowed recipient.")
        return recipients[: len(to)], recipients[len(to) :]

    def _connect(self) -> smtplib.SMTP:
        context = ssl.create_default_context()
        # The default greeting looks up this machine's name, which is slow and tells too much.
        greeting = self.sender.domain
        if self.security == "ssl":
            address = self.host, self.port, greeting
            secure = smtplib.SMTP_SSL(*address, timeout=self.timeout, context=context)
            return self._logged_in(secure)
        return self._logged_in(smtplib.SMTP(self.host, self.port, greeting, self.timeout), context)

    def _logged_in(
        self, server: smtplib.SMTP, upgrade: ssl.SSLContext | None = None
    ) -> smtplib.SMTP:
        try:
            server.ehlo_or_helo_if_needed()
            is_local_relay = self.host in _LOOPBACK and not self._password
            needs_tls = self.security == "starttls" and (
                server.has_extn("starttls") or not is_local_relay
            )
            if upgrade and needs_tls:
                server.starttls(context=upgrade)
                server.ehlo()
            if self._password:
                server.login(self.user or self.sender.addr_spec, self._password)
        except BaseException:
            server.close()
            raise
        return server

    def _deliver(self, server: smtplib.SMTP, addresses: list[str], data: bytes) -> dict[str, Any]:
        code, said = server.mail(self.sender.addr_spec)
        if code != 250:
            raise smtplib.SMTPResponseException(code, said)
        answers = {address: server.rcpt(address) for address in addresses}
        refused = {
            address: answer for address, answer in answers.items() if answer[0] not in (250, 251)
        }
        if len(refused) == len(addresses):
            raise ToolError(f"Nothing was sent. The server refused {_listed(refused)}.")
        try:
            code, said = server.data(data)
        except smtplib.SMTPDataError:
            raise
        except OSError:
            code = 0
        if code >= 400:
            raise smtplib.SMTPResponseException(code, said)
        if code != 250:
            raise OutcomeUnknown("The server did not confirm the mail. It may have been sent.")
        with suppress(OSError):
            server.quit()
        return refused

    def _explain(self, error: OSError) -> str:
        if isinstance(error, smtplib.SMTPAuthenticationError):
            return "The login was refused. QQ, 163 and Gmail need an app password (授权码)."
        if isinstance(error, smtplib.SMTPResponseException):
            return f"The server answered {_answer(error.smtp_code, error.smtp_error)}."
        if isinstance(error, ssl.SSLCertVerificationError):
            return f"The certificate is not trusted: {error.verify_message}. See SSL_CERT_FILE."
        return f"{self.host}:{self.port} failed ({error}). Check SMTP_PORT and SMTP_SECURITY."


def _as_list(entries: list[str] | None) -> list[str]:
    return [entries] if isinstance(entries, str) else list(entries or ())


def _require_plain_lines(headers: Iterable[str], what: str) -> None:
    for header in headers:
        # An encoded word would be decoded after the preview, and could hold a line break.
        if "".join(header.splitlines()) != header or re.search(r"\0|=\?.+\?[bq]\?", header, re.I):
            raise ToolError(f"{what} must be one line of plain text.")


def _address(text: str) -> Address:
    """Parse one address, more strictly than the standard, so that it goes where it shows."""
    parts = _ADDRESS.fullmatch(text.strip()) if len(text) < 500 else None
    with suppress(ValueError):
        if parts:
            return Address(parts[1] or "", parts[2], parts[3].encode("idna").decode())
    raise ToolError(
        f"{text[:100]!r} is not one address, such as a@example.com or 李明 <a@example.com>."
    )


def _listed(refused: dict[str, Any]) -> str:
    return ", ".join(f"{address} ({_answer(*answer)})" for address, answer in refused.items())


def _answer(code: int, said: bytes | str) -> str:
    return f"{code} {said.decode(errors='replace') if isinstance(said, bytes) else said}"[:200]
