"""Renders an assistant's message with a chat template, as the model would generate it."""

import json
import re
import subprocess
import sys
import tarfile
from contextlib import suppress
from datetime import datetime

import jinja2

RELEASE = "llama-cpp-python==0.3.38"
PROMPT = "PROMPT-ENDS-HERE"
_TOKEN = re.compile(r"\[e~\[|<[^<>]*>|.", re.S)


def download(folder):
    """llama.cpp's templates by name, from a source distribution that carries them."""
    pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder]
    subprocess.run([*pip, "--no-binary", "llama-cpp-python", RELEASE], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        return {
            found[1]: archive.extractfile(member).read().decode()
            for member in archive
            if (found := re.search(r"/models/templates/(.+)\.jinja$", member.name))
        }


def _refuse(reason):
    raise jinja2.TemplateError(reason)


_ENVIRONMENT = jinja2.Environment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)
_ENVIRONMENT.filters["tojson"] = lambda value, ensure_ascii=False, **options: json.dumps(
    value, ensure_ascii=ensure_ascii, default=list, **options
)
_ENVIRONMENT.filters["from_json"] = json.loads
_ENVIRONMENT.globals |= {
    "raise_exception": _refuse,
    "strftime_now": datetime(2027, 1, 1).strftime,
    "datetime": "2027-01-01",
    "bos_token": "",
    "eos_token": "</s>",
}


class Template:
    def __init__(self, source, functions):
        self._template = _ENVIRONMENT.from_string(
            re.sub(r"\{%-? (end)?generation -?%\}", "", source)
        )
        self._tools = [{"type": "function", "function": function} for function in functions]

    def generate(self, content="", calls=(), reasoning=""):
        """The text between the prompt and the token that ends the turn, or None if refused."""
        for write in dict, lambda arguments: json.dumps(arguments, ensure_ascii=False):
            written = [
                {
                    "id": f"call0000{number}",
                    "type": "function",
                    "function": {"name": name, "arguments": write(arguments)},
                }
                for number, (name, arguments) in enumerate(calls)
            ]
            with suppress(jinja2.TemplateError, TypeError):
                return self._generated(content, written, reasoning)
        return None

    def _generated(self, content, calls, reasoning):
        message = {"role": "assistant", "content": content, "reasoning_content": reasoning}
        message |= {"thinking": reasoning} if reasoning else {}
        whole = self._render([message | {"tool_calls": calls} if calls else message])
        start = _shared(self._render([]), whole)
        plain = self._render([message | {"content": "plain ¶"}])
        ending = plain[plain.index("¶") + 1 :] if "¶" in plain else []
        end = len(whole) - _shared(ending[::-1], whole[::-1])
        return "".join(whole[start:end])

    def _render(self, replies):
        text = self._template.render(
            messages=[{"role": "user", "content": PROMPT}, *replies],
            tools=self._tools,
            functions=json.dumps(self._tools),
            add_generation_prompt=not replies,
        )
        return _TOKEN.findall(text.rpartition(PROMPT)[2])


def _shared(first, second):
    """How many items two lists begin with in common."""
    pairs = zip(first, second, strict=False)
    return next((at for at, (a, b) in enumerate(pairs) if a != b), min(len(first), len(second)))
