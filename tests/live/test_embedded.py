import os
import random
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.live, pytest.mark.timeout(540)]


@pytest.mark.parametrize(
    ("name", "content", "question"),
    [
        ("config.json", '{{"port": {}}}\n', "What is in config.json?"),
        ("app.ini", "[app]\nport = {}\n", "帮我看看 app.ini 里写了什么"),
    ],
    ids=["english", "chinese"],
)
def test_with_no_key_the_embedded_model_reads_a_file(tmp_path, name, content, question):
    number = random.randrange(10_000, 65_000)
    (tmp_path / name).write_text(content.format(number))
    done = subprocess.run(
        [sys.executable, "-m", "toolhand", "ask", question],
        cwd=tmp_path, env=os.environ | {"PYTHONUTF8": "1"}, capture_output=True, encoding="utf-8",
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert "embedded model" in done.stderr and str(number) in done.stdout
