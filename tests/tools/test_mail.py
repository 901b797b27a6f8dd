import json

import pytest
from smtp import PASSWORD, smtp_server

from toolhand import Agent, ToolError, UsageError, tool
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Files, Mail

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


def sending(**arguments):
    mail = {"to": ["a@example.com"], "subject": "Hi", "body": "x"} | arguments
    return ScriptedModel(call("send_email", **mail), "Done")


def test_a_file_is_mailed_as_approved_with_a_copy_and_html(mailbox, tmp_path):
    (sales := tmp_path / "销售.csv").write_bytes(b"old")
    body = "| 城市 |\n|---|\n| **北京** |\n\n<script>x</script> ![a](https://a.example/p.png)"
    model = sending(body=body, cc=["李 <b@example.com>"], attachments=["销售.csv"])
    agent = Agent(model, [Mail(files=Files(tmp_path))])
    paused = agent.run("Go")
    (first,) = paused.pending
    assert first.scope == ["a@example.com", "李 <b@example.com>"] and not first.is_protected
    assert "Cc: 李 <b@example.com>\n" in first.preview and first.preview.endswith(body)
    assert "Attachment: 销售.csv (3 bytes, SHA-256 cba06b5736faf67e)" in first.preview

    sales.write_bytes(data := "京\n".encode("gbk"))
    paused.session.approve(first.id)
    (second,) = agent.run(session=paused.session).pending
    assert mailbox.mails == []
    paused.session.approve(second.id)
    assert agent.run(session=paused.session).text == "Done"

    (mail,) = mailbox.mails
    assert (mailbox.envelopes, mail["Cc"]) == (
        [["a@example.com", "b@example.com"]],
        "李 <b@example.com>",
    )
    assert [(a.get_filename(), a.get_payload(decode=True)) for a in mail.iter_attachments()] == [("销售.csv", data)]  # fmt: skip
    assert mail.get_body(["plain"]).get_content().splitlines() == body.splitlines()
    html = mail.get_body(["html"]).get_content()
    assert "<td><strong>北京</strong></td>" in html
    assert "&lt;script&gt;x&lt;/script&gt; ![a](https://a.example/p.png)" in html
    assert (
        len(model.requests) == 2 and len(json.dumps(model.requests)) / 3 < 10_000
    )  # 3 bytes a token


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"cc": ["b@example.org"]}, "not an allowed recipient"),
        ({"cc": ["b@example.com\nBcc: c@example.org"]}, "one line"),
        ({"attachments": ["../outside"]}, "outside the allowed"),
        ({"attachments": ["link"]}, "outside the allowed"),
        ({"attachments": ["missing"]}, "does not exist"),
        ({"attachments": ["."]}, "a folder"),
        ({"attachments": ["a\nb"]}, "one line"),
        ({"attachments": ["large"]}, "over 18 MB"),
    ],
)
def test_bad_copies_and_attachments_are_refused_without_asking(tmp_path, arguments, cause):
    (root := tmp_path / "root").mkdir()
    (tmp_path / "outside").touch()
    (root / "link").symlink_to(tmp_path / "outside")
    with open(root / "large", "wb") as large:
        large.truncate(19 * 2**20)
    mail = Mail("127.0.0.1", sender="a@example.com", allow=["@example.com"], files=Files(root))
    assert cause in str(Agent(sending(**arguments), [mail]).run("Go").calls[0].error)


def test_attachments_need_a_root_and_a_secret_is_protected(tmp_path):
    (tmp_path / ".env").write_text("KEY=1")

    def run(files):
        mail = Mail("127.0.0.1", sender="a@example.com", files=files)
        return Agent(sending(attachments=[".env"]), [mail]).run("Go")

    assert "Mail(files=" in str(run(None).calls[0].error)
    assert run(Files(tmp_path)).pending[0].is_protected


def test_a_copy_to_a_stranger_is_under_the_rule_for_sending(mailbox):
    unasked = tool(Mail().send_email, needs_approval=False)
    agent = Agent(sending(cc=["eve@example.com"]), [unasked])
    (question,) = agent.run("Mail a@example.com", attached="A note").pending
    assert question.why.startswith("It goes to eve@example.com,")


def test_a_subclass_with_no_cc_still_asks():
    class Signed(Mail):
        def send_email(self, to: list[str], subject: str, body: str) -> str:
            return super().send_email(to, subject, f"{body}\nAnn")

    (question,) = Agent(sending(), [Signed("127.0.0.1", sender="a@example.com")]).run("Go").pending
    assert "To: a@example.com" in question.preview and not question.is_protected
