import pytest
from smtp import PASSWORD, smtp_server

from toolhand import Agent, ToolError, UsageError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Mail

# aiosmtpd warns about its own attribute on every login.
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


@pytest.fixture
def mailbox(request, tmp_path, monkeypatch):
    with smtp_server(tmp_path, getattr(request, "param", "starttls")) as mailbox:
        for name, value in mailbox.settings.items():
            monkeypatch.setenv(name, value)
        yield mailbox


@pytest.mark.parametrize("mailbox", ["starttls", "ssl"], indirect=True)
def test_chinese_mail_arrives(mailbox):
    subject = "十二月销售数据" * 8
    Mail(sender="销售助手 <bot@example.com>").send_email(
        ["总监, 华东 <a@example.com>"], subject, "你好\n.\n再见"
    )
    (mail,) = mailbox.mails
    assert (mail["Subject"], mail.get_content().split()) == (subject, ["你好", ".", "再见"])
    assert mail["From"].addresses[0].display_name == "销售助手"
    assert [(a.display_name, a.addr_spec) for a in mail["To"].addresses] == [
        ("总监, 华东", "a@example.com")
    ]


@pytest.mark.parametrize(
    ("to", "subject"),
    [
        ("a@example.com", "Hi\r\nBcc: b@example.org"),
        ("a@example.com", "Hi\u2028there"),
        ("a@example.com", "=?utf-8?q?Hi=0D=0ABcc:_b@example.org?="),
        ("a@example.com\nBcc: b@example.org", "Hi"),
        ("a@example.com, b@example.org", "Hi"),
        ("a@example.com <b@example.org>", "Hi"),
        ("b%example.org@example.com", "Hi"),
        ("b@example.com.example.org", "Hi"),
        ("director", "Hi"),
    ],
)
def test_injected_and_unlisted_recipients_are_refused_without_asking(mailbox, to, subject):
    model = ScriptedModel(call("send_email", to=[to], subject=subject, body="x"), "Sorry")
    result = Agent(model, [Mail(allow=["@example.com"])]).run("Go")
    assert (result.status, type(result.calls[0].error), mailbox.mails) == ("done", ToolError, [])


def test_refusals_are_reported(mailbox):
    result = Mail().send_email(["a@example.com", "nobody@example.com"], "Hi", "x")
    assert "Sent to a@example.com. NOT sent to nobody@example.com (550" in result
    for to, subject in ("nobody@example.com", "Hi"), ("a@example.com", "spam"):
        with pytest.raises(ToolError, match="Nothing was sent"):
            Mail().send_email([to], subject, "x")
    assert mailbox.envelopes == [["a@example.com"]]


def test_a_lost_confirmation_pauses_and_is_not_retried(mailbox):
    model = ScriptedModel(call("send_email", to=["a@example.com"], subject="hang up", body="x"))
    (question,) = Agent(model, [Mail()], approve=lambda _: True).run("Go").pending
    assert (question.reason, len(mailbox.mails)) == ("outcome unknown", 1)


@pytest.mark.parametrize("mailbox", ["starttls", "ssl", "none"], indirect=True)
def test_the_password_goes_only_over_verified_tls(mailbox, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(ToolError, match=r"not trusted|STARTTLS") as raised:
        Mail().send_email(["a@example.com"], "Hi", "x")
    assert mailbox.logins == 0 and PASSWORD not in str(raised.value)
    with pytest.raises(UsageError, match="clear text"):
        Mail(security="none")


def test_a_wrong_password(mailbox):
    with pytest.raises(ToolError, match="授权码"):
        Mail(password="wrong").send_email(["a@example.com"], "Hi", "x")
