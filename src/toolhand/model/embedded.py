"""The transport for a model that runs in this process, on mistral.rs."""

import asyncio
import importlib.util
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from toolhand.errors import MissingExtra, UsageError
from toolhand.model.transport import Failure, Receive
from toolhand.pool import in_thread

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "merges.txt"]
_DEFAULTS = {"temperature": 0, "max_tokens": 2048, "enable_thinking": False}
_SETTINGS = {*_DEFAULTS, "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "stop"}

_runners: dict[str, Any] = {}
_loading = threading.Lock()


class Embedded:
    def __init__(self, name: str) -> None:
        if not importlib.util.find_spec("mistralrs"):
            raise MissingExtra("With no API key or base URL set, the embedded model", "local")
        self.name = name or DEFAULT_MODEL

    async def post(self, path: str, body: bytes, receive: Receive) -> None:
        fields = json.loads(body)
        messages = fields.pop("messages")
        for name in ("model", "stream", "stream_options"):
            fields.pop(name, None)
        if unknown := fields.keys() - _SETTINGS:
            raise UsageError(f"The embedded model has no setting {unknown.pop()!r}.")
        if stop := fields.pop("stop", None):
            fields["stop_seqs"] = [stop] if isinstance(stop, str) else stop
        runner, loop = await in_thread(self._runner), asyncio.get_running_loop()
        events: asyncio.Queue[bytes] = asyncio.Queue()
        left = threading.Event()

        def send(event: bytes) -> bool:
            if not left.is_set():
                loop.call_soon_threadsafe(events.put_nowait, event)
            return not left.is_set()

        work = asyncio.create_task(in_thread(lambda: _generate(runner, messages, fields, send)))
        work.add_done_callback(lambda _: events.put_nowait(b""))
        try:
            while event := await events.get():
                receive(event)
            await work
        finally:
            left.set()
            work.cancel()

    async def probe(self, path: str) -> dict[str, Any]:
        return {}

    def _runner(self) -> Any:
        with _loading:
            if self.name not in _runners:
                _runners[self.name] = _load(_fetch(self.name))
            return _runners[self.name]


def _fetch(name: str) -> str:
    """The model's folder. The engine's own downloader ignores the system's certificates."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # A model that is already here needs no network.
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return str(Path(config).parent)
        print(f"Downloading {name}, once.", file=sys.stderr)
        return str(snapshot_download(name, allow_patterns=_FILES, ignore_patterns=["*/*"]))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise Failure(
            f"{name} is not a folder, and cannot be downloaded ({type(error).__name__}). "
            "Check the name, or set HF_ENDPOINT to a mirror",
            final=True,
        ) from error


def _is_complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"] if index.exists() else {}
    needed = {
        *(weights.values() or ["model.safetensors"]),
        "tokenizer.json",
        "tokenizer_config.json",
    }
    return all((folder / name).exists() for name in needed)


def _load(folder: str) -> Any:
    os.environ.setdefault("RUST_LOG", "off")
    import mistralrs

    try:
        which: Any = mistralrs.Which.Plain(model_id=folder)
        return mistralrs.Runner(which, in_situ_quant="Q8_0", token_source="none")
    except Exception as error:
        raise Failure(
            f"{folder} cannot be loaded as a safetensors model: {error}", final=True
        ) from error


def _generate(runner: Any, messages: Any, fields: Any, send: Callable[[bytes], bool]) -> None:
    import mistralrs

    try:
        request = mistralrs.ChatCompletionRequest(
            model="default", messages=messages, stream=True, **_DEFAULTS | fields
        )
        for chunk in runner.send_chat_completion_request(request):
            choice = chunk.choices[0]
            delta = {name: getattr(choice.delta, name) for name in ("content", "reasoning_content")}
            event = {
                "id": chunk.id,
                "choices": [{"delta": delta, "finish_reason": choice.finish_reason}],
            }
            if usage := chunk.usage:
                event["usage"] = {
                    n: getattr(usage, n) for n in ("prompt_tokens", "completion_tokens")
                }
            if not send(f"data: {json.dumps(event)}\n\n".encode()):
                return
    except ValueError as error:
        raise Failure(str(error), 400) from error
