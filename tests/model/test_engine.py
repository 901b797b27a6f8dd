"""The embedded engine's parts that need no model."""

import json
import mmap
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from toolhand import Agent, Model
from toolhand.model.engine import embedded, memory, weights
from toolhand.model.engine.embedded import calls_as_text, is_looping
from toolhand.testing import call


@pytest.mark.parametrize(
    ("text", "is_loop"),
    [
        ("8.9" + "0" * 60, True),
        ('"Wi-Fi", ' * 20, True),
        ("1" + "0" * 30, False),
        ("-" * 100, False),
        ("", False),
    ],
)
def test_a_loop_is_noticed(text, is_loop):
    assert is_looping(text) == is_loop


def test_calls_are_written_out_for_a_template_that_would_drop_them():
    message = {"role": "assistant", "content": "", "tool_calls": [call("look", city="北京")]}
    assert (
        calls_as_text(message)["content"]
        == '<tool_call>\n{"name": "look", "arguments": {"city": "北京"}}\n</tool_call>'
    )


class Runner:
    """Streams words as mistral.rs does, with the usage only in the last chunk."""

    def send_chat_completion_request(self, _):
        used = SimpleNamespace(prompt_tokens=9, completion_tokens=2, total_tokens=11)
        for finish, usage in [(None, None), ("stop", used)]:
            delta = SimpleNamespace(content="Hi", reasoning_content=None, tool_calls=None)
            choice = SimpleNamespace(delta=delta, finish_reason=finish)
            yield SimpleNamespace(id="1", usage=usage, choices=[choice])


def test_a_reply_that_is_stopped_early_counts_towards_the_cache():
    engine = embedded._Engine(Runner(), token_size=1, shows_calls=True)
    fields = {"messages": [{"role": "user", "content": "word " * 1000}]}
    embedded._generate(engine, fields, send=lambda _: False)
    assert engine.cached >= 1000


@pytest.mark.parametrize("native_tools", [None, True, False])
def test_the_context_is_learned_and_a_full_engine_is_replaced(tmp_path, monkeypatch, native_tools):
    (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 8192}))
    loads = []
    monkeypatch.setattr(weights, "load", lambda folder: loads.append(folder) or Runner())
    monkeypatch.setattr(memory, "give_back_freed", lambda: None)
    monkeypatch.setattr(embedded, "_engines", {})
    model = Model(f"local:{tmp_path}", native_tools=native_tools)
    for _ in range(int(embedded.MAX_CACHE / (512 * weights.token_size(tmp_path))) + 2):
        Agent(model).run("Hello")
    assert (model.window.limit, len(loads)) == (8192, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is given this help")
def test_mapped_weights_are_given_back_and_can_still_be_read(tmp_path):
    def resident():
        after_name = Path("/proc/self/smaps").read_text().partition(str(file))[2]
        return int(re.search(r"Rss: +(\d+)", after_name)[1])

    (file := tmp_path / "a model.uqff").write_bytes(data := b"weights!" * 2**14)
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[:] == data and resident() > 0
        memory.give_back_mapped(tmp_path)
        assert resident() == 0 and mapped[:] == data
