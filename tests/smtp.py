"""A real SMTP server on loopback, with TLS and a login."""

import email
import email.policy
import socket
import ssl
from contextlib import contextmanager

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

PASSWORD = "app-password"


class Mailbox:
    def __init__(self):
        self.mails, self.envelopes, self.logins = [], [], 0

    def check_login(self, server, session, envelope, mechanism, login):
        self.logins += 1
        return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if mail["Subject"] == "spam":
            return "554 Refused"
        self.mails.append(mail)
        self.envelopes.append(envelope.rcpt_tos)
        if mail["Subject"] == "hang up":
            server.transport.abort()
        return "250 OK"


@contextmanager
def smtp_server(folder, security="starttls"):
    """Its `settings` are the variables that a client needs."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mailbox = Mailbox()
    tls = {"starttls": {"tls_context": context}, "ssl": {"ssl_context": context}}.get(security, {})
    server = Controller(
        mailbox, "127.0.0.1", port, server_hostname="test", authenticator=mailbox.check_login,
        auth_require_tls=security == "starttls", **tls,
    )  # fmt: skip
    mailbox.settings = {
        "SMTP_HOST": "127.0.0.1",
        "SMTP_PORT": str(port),
        "SMTP_USER": "bot@example.com",
        "SMTP_PASSWORD": PASSWORD,
        "SMTP_SECURITY": "ssl" if security == "ssl" else "",
        "SSL_CERT_FILE": str(folder / "ca.pem"),
    }
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
