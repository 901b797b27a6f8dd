"""Runs the service that docs/web-services.md builds."""

import json
import re
import runpy
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from endpoint import refusal, serve
lazy from fastapi import Request
lazy from fastapi.testclient import TestClient

from toolhand import Session
from toolhand.testing import call

PAGE = (Path(__file__).parent.parent / "docs/web-services.md").read_text("utf-8")
ID = uuid.UUID(int=1)
CHAT = f"/chats/{ID}"


def model(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"reasoning_content": "Private thoughts.", "content": last["content"]}
    return call("cancel_order", order=last["content"])


@pytest.fixture
def service(in_empty_folder, monkeypatch):
    with serve(then=model) as endpoint:
        monkeypatch.delenv("DATABASE_URL", raising=False)
        monkeypatch.setenv("SECRET_KEY", "test")
        monkeypatch.setenv("DEEPSEEK_API_KEY", "k")
        monkeypatch.setenv("DEEPSEEK_BASE_URL", endpoint.url)
        Path("page.py").write_text(
            "\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.S)), "utf-8"
        )
        page = runpy.run_path("page.py")

        @page["app"].post("/login/{user}")
        def login(request: Request, user: int):
            request.session["user"] = user

        with TestClient(page["app"], base_url="https://testserver") as client:
            client.post("/login/1")
            yield SimpleNamespace(client=client, endpoint=endpoint, owners=page["owners"])


def run(service, text=None):
    lines = service.client.post(f"{CHAT}/run", json={"text": text}).text.splitlines()
    return [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]


def decide(service, id, approved=True):
    decision = {"id": id, "approved": approved}
    return service.client.post(f"{CHAT}/decisions", json=decision).status_code


def test_an_approved_call_runs_once_and_only_listed_fields_are_streamed(service):
    (question,) = run(service, "A17")[-1]["pending"]
    assert service.client.get(f"{CHAT}/pending").json() == [question]
    with Session("chats.db", f"1/{ID}").held():
        assert decide(service, question["id"]) == 409
        assert "still working" in run(service, "B52")[-1]["text"]
    assert [decide(service, question["id"]) for _ in range(2)] == [204, 204]

    progress, *texts, result = run(service)
    assert progress == {"type": "tool_progress", "text": "Cancelling…"}
    assert "".join(event["text"] for event in texts) == "Cancelled."
    assert result == {"type": "result", "status": "done", "text": "Cancelled.", "pending": []}
    assert run(service) == [result] and len(service.endpoint.requests) == 2
    assert service.owners == {"B52": 2}


def test_a_user_reaches_neither_the_chat_nor_the_order_of_another(service):
    (question,) = run(service, "A17")[-1]["pending"]
    service.client.post("/login/2")
    assert service.client.get(f"{CHAT}/pending").json() == []
    assert decide(service, question["id"]) == 404
    decide(service, run(service, "A17")[-1]["pending"][0]["id"])
    assert "no such order" in run(service)[-1]["text"]
    service.client.cookies.clear()
    assert service.client.post(f"{CHAT}/run", json={"text": "A17"}).status_code == 401
    assert "A17" in service.owners


def test_a_run_goes_on_after_an_error_and_a_denial(service, caplog):
    service.endpoint.replies = iter([refusal("No balance.", 402)])
    assert run(service, "A17") == [
        {"type": "error", "text": "Something went wrong. Please try again."}
    ]
    assert "No balance" in caplog.text
    decide(service, run(service)[-1]["pending"][0]["id"], approved=False)
    assert "denied" in run(service)[-1]["text"] and "A17" in service.owners
