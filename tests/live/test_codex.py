"""The real Codex CLI, from npm, through the proxy, against a model that writes its calls as text.

This file runs itself in a network namespace that has only loopback.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from proxying import each_extends_the_last, proxied

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]
ROOT = Path(__file__).parents[2]
QUIET = """
[analytics]
enabled = false
[feedback]
enabled = false
[otel]
exporter = "none"
metrics_exporter = "none"
[features]
plugins = false
apps = false
"""
PATCH = "*** Begin Patch\n*** Update File: note.txt\n@@\n-old\n+新的\n*** End Patch\n"
# Codex offers its free-form apply_patch, and its search for tools, only to a model that it knows.
CALLS = {
    "qwen3": [
        ("goals__get_goal", {}),
        ("exec_command", {"cmd": "echo 新的 > note.txt", "yield_time_ms": "5000", "login": False}),
    ],
    "gpt-5.5": [("tool_search", {"query": "goal"}), ("goals__get_goal", {}), ("apply_patch", {"input": PATCH})],
}  # fmt: skip


@pytest.fixture(scope="module")
def codex(tmp_path_factory):
    folder = tmp_path_factory.mktemp("npm")
    flags = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
    subprocess.run(["npm", "install", *flags, "@openai/codex"], check=True)
    return folder / "node_modules/.bin/codex"


@pytest.mark.parametrize("model", CALLS)
def test_codex_changes_a_file(model, codex, tmp_path):
    (note := tmp_path / "work/note.txt").parent.mkdir()
    note.write_text("old\n")
    isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    variables = {"PATH": os.environ["PATH"], "HOME": tmp_path, "PYTHONPATH": ROOT / "tests"}
    command = [*isolated, sys.executable, __file__, codex, model]
    subprocess.run(command, cwd=note.parent, env=variables | {"PYTHONUTF8": "1"}, check=True)
    assert note.read_text("utf-8") == "新的\n"


def as_text(name, arguments):
    written = json.dumps({"name": name, "arguments": arguments})
    return f"<think>I need {name}.</think><tool_call>{written}</tool_call>"


def run_codex(codex, model):
    """Run it with the settings that the manual gives."""
    page = (ROOT / "docs/proxy.md").read_text("utf-8")
    settings = re.search(r"```toml\n(.*?)```", page, re.S)[1]
    with proxied(*(as_text(*call) for call in CALLS[model]), "It is changed.") as endpoint:
        settings = settings.replace("http://127.0.0.1:8642/v1", endpoint.proxy)
        (config := Path.home() / ".codex/config.toml").parent.mkdir()
        config.write_text(f"check_for_update_on_startup = false\n{settings}{QUIET}")
        options = ["--skip-git-repo-check", "--sandbox", "workspace-write", "--model", model]
        answer = subprocess.check_output(
            [codex, "exec", *options, "Change note.txt"], stdin=subprocess.DEVNULL, text=True
        )
    results = [m["content"] for m in endpoint.requests[-1]["messages"] if m["role"] == "tool"]
    print(results)
    assert answer.strip() == "It is changed." and len(results) == len(CALLS[model])
    assert not any(re.search("Error|unsupported", result) for result in results)
    assert each_extends_the_last(endpoint.bodies[-2:])


if __name__ == "__main__":
    run_codex(*sys.argv[1:])
