import os
import subprocess
from pathlib import Path

import pytest
from endpoint import serve

from toolhand.testing import call

pytestmark = [pytest.mark.live, pytest.mark.timeout(300)]
ROOT = Path(__file__).parent.parent.parent


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_works_outside_the_checkout(source, tmp_path):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run(["uv", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run(["uv", "venv", "-q", tmp_path / "venv"], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", tmp_path / "venv", package], check=True)
    assert list(tmp_path.glob("venv/lib/*/site-packages/toolhand/py.typed"))
    (tmp_path / "a.txt").write_text("4821")

    def ask(**variables):
        command = [tmp_path / "venv/bin/toolhand", "ask", "What is in a.txt?"]
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )

    with serve(call("read_file", path="a.txt"), lambda r: r["messages"][-1]["content"]) as endpoint:
        assert ask(DEEPSEEK_API_KEY="k", DEEPSEEK_BASE_URL=endpoint.url).stdout == "4821\n"
    assert "'local' extra" in ask().stderr
