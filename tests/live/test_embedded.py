import os
import random
import signal
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HOME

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


def test_ctrl_c_stops_an_answer_and_the_next_load_quantises_nothing(tmp_path):
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "HF_HOME": HF_HOME}
    program = (
        "import signal, sys; from toolhand import Agent; signal.signal(2, signal.default_int_handler)\n"
        f"for event in Agent({model!r}).stream('Count from 1 to 500.'): print('.', flush=True)"
    )
    told = []
    for _ in range(2):
        with subprocess.Popen(
            [sys.executable, "-c", program],
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as child:
            assert child.stdout.readline() == ".\n"
            child.send_signal(signal.SIGINT)
            told.append(child.communicate()[1])
    assert ["Quantising" in text for text in told] == [True, False]
    assert all("KeyboardInterrupt" in text for text in told)
