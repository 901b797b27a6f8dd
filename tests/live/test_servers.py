"""The protocol on a real llama-server and a real Ollama, which must be on PATH.

The model is too small to choose a call, so a schema makes it write one.
"""

import os
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from typing import Literal

import pytest

from toolhand import Agent, ContextOverflow, LimitReached, Model, Session
from toolhand.model.engine.weights import fetch
from toolhand.testing import call

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 512
CHAT = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


def add(a: int, b: int) -> int:
    """Use when two numbers must be added."""
    return a + b


def only(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


CALL = only(name={"const": "add"}, arguments=only(a={"const": 1200}, b={"const": 34}))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(command, ready_url, **options):
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as server:
        try:
            while server.poll() is None:
                try:
                    urllib.request.urlopen(ready_url).close()
                    break
                except urllib.error.HTTPError as loading:
                    loading.close()
                except OSError:
                    pass
                time.sleep(0.2)
            yield
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    home, ollama, llama = tmp_path_factory.mktemp("ollama"), free_port(), free_port()
    weights = home / "weights"
    shutil.copytree(fetch(SMALL), weights)
    (home / "Modelfile").write_text(
        f'FROM ./weights\nTEMPLATE """{CHAT}"""\nPARAMETER num_thread 1\n'
    )
    variables = os.environ | {
        "HOME": str(home),
        "OLLAMA_HOST": f"127.0.0.1:{ollama}",
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
        "OLLAMA_NO_CLOUD": "1",
    }
    with running(["ollama", "serve"], f"http://127.0.0.1:{ollama}", env=variables):
        subprocess.run(
            ["ollama", "create", "small", "--quantize", "q8_0"],
            cwd=home,
            env=variables,
            check=True,
            capture_output=True,
        )
        models = (b for b in home.glob(".ollama/models/blobs/*") if b.read_bytes()[:4] == b"GGUF")
        gguf = min(models, key=lambda blob: blob.stat().st_size)
        command = [
            "llama-server",
            "-m",
            gguf,
            "--port",
            str(llama),
            "-c",
            str(CONTEXT),
            "-t",
            "1",
            "-np",
            "1",
        ]
        with running(command, f"http://127.0.0.1:{llama}/health"):
            yield {
                "ollama": f"http://127.0.0.1:{ollama}/v1",
                "llama-server": f"http://127.0.0.1:{llama}/v1",
            }


@pytest.fixture(params=["ollama", "llama-server"])
def model(request, servers):
    return Model("small", base_url=servers[request.param], temperature=0, max_tokens=40)


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_conversation(model, stream):
    model = Model("small", base_url=model.endpoint.url, guided=False, **model.client.fields)
    agent, session = Agent(model, [add]), Session()

    def run(*prompt, **options):
        way = agent.stream if stream else lambda *a, **k: [agent.run(*a, **k)]
        return list(way(*prompt, **options))[-1]

    run("Hello", max_tokens=1)
    assert "tools" not in agent.next_request(session)
    forced = {"type": "json_schema", "json_schema": {"name": "call", "schema": CALL}}
    with pytest.raises(LimitReached):
        run(
            "What is 1200 plus 34?",
            session=session,
            max_turns=1,
            response_format=forced,
            max_tokens=99,
        )
    assert session.to_messages()[-1]["content"] == "1234"
    forced["json_schema"]["schema"] = only(sum={"enum": [1234, 1235]})
    result = run(session=session, response_format=forced)
    assert "123" in result.text and result.usage.input_tokens > 100


def test_a_small_model_is_recognised_and_its_call_is_decoded_under_the_schema(model):
    # Both values are fixed, since so small a model can write digits for ever.
    def add(a: Literal[12], b: Literal[30]) -> int:
        return a + b

    result = Agent(model, [add]).run("Add 12 and 30.", tool_choice="add", max_tokens=80)
    assert result.calls[0].text == "42"
    assert result.status == "done" and len(result.usage.requests) >= 3


def test_the_context_limit_is_learned(model):
    with pytest.raises(ContextOverflow):
        Agent(model, max_tokens=1).run("word " * 600)
    assert model.window.limit == CONTEXT


@pytest.mark.parametrize("stream", [False, True])
def test_their_versions_of_anthropics_api_are_understood(model, stream):
    history = [
        {"role": "user", "content": "What is 1200 plus 34?"},
        {"role": "assistant", "tool_calls": [call("add", a=1200, b=34)]},
        {"role": "tool", "content": "1234"},
    ]
    agent = Agent(Model("small", base_url=model.endpoint.url, api="anthropic", max_tokens=8))
    session = Session.from_messages(history)
    *_, result = agent.stream(session=session) if stream else [agent.run(session=session)]
    assert result.text and result.usage.input_tokens > 10 and result.usage.output_tokens > 0
