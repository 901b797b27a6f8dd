"""An embedded model's files: downloaded once, and quantised once."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
import urllib.request
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import platformdirs
lazy import httpx2
lazy import mistralrs
lazy from huggingface_hub import set_client_factory, snapshot_download, try_to_load_from_cache
lazy from huggingface_hub.utils._http import hf_request_event_hook

from toolhand.model.engine import memory
from toolhand.support import http
from toolhand.wire.failure import Failure, Kind
lazy from toolhand.support.routed import Routed

_FILES = ["*.json", "*.safetensors", "*.jinja", "*.model", "merges.txt"]
# With AVX2, the engine reads a prompt seven times faster at Q6K than at Q8_0.
_QUANTISATION = "Q6K"


def fetch(name: str) -> Path:
    """The model's folder. The engine's own downloader ignores the system's certificates."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder.resolve()
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the hub is first used
    try:
        # A model that is already here needs no network.
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_complete(Path(config).parent):
            return Path(config).parent
        print(f"Downloading {name}, once.", file=sys.stderr)
        if urllib.request.getproxies():  # otherwise the program's own choice of client stands
            set_client_factory(_hub_client)
        return Path(snapshot_download(name, allow_patterns=_FILES, ignore_patterns=["*/*"]))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = http.network_cause(error)
        why = http.explain(cause) if cause else type(error).__name__
        raise Failure(
            f"{name} is not a folder, and cannot be downloaded: {why}. "
            "Check the name, or set HF_ENDPOINT to a mirror",
            Kind.REFUSED,
        ) from error


def _hub_client() -> httpx2.Client:
    """The hub's usual client, with our choice of proxy. Its hook enforces HF_HUB_OFFLINE."""
    hooks = {"request": [hf_request_event_hook]}
    return httpx2.Client(transport=Routed(), event_hooks=hooks, follow_redirects=True, timeout=None)


def _is_complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"] if index.exists() else {}
    needed = [*(weights.values() or ["model.safetensors"]), "tokenizer.json"]
    needed.append("tokenizer_config.json")
    return all((folder / name).exists() for name in needed)


def template(folder: Path) -> str:
    if (file := folder / "chat_template.jinja").exists():
        return file.read_text("utf-8")
    return str(_setting(folder / "tokenizer_config.json", "chat_template"))


def context(folder: Path) -> Any:
    return _setting(folder / "config.json", "max_position_embeddings")


def token_size(folder: Path) -> int:
    """The bytes of one token's keys and values, at 16 bits."""
    names = "num_hidden_layers", "hidden_size", "num_attention_heads", "num_key_value_heads"
    layers, width, heads, shared = (_setting(folder / "config.json", name) for name in names)
    return int(4 * (layers or 32) * (width or 4096) * (shared / heads if shared and heads else 1))


def _setting(file: Path, name: str) -> Any:
    with suppress(OSError, ValueError):  # loading the model will say what is wrong
        return json.loads(file.read_bytes()).get(name)


def parameters(folder: Path) -> int:
    """About how many, since weights are published at 16 bits."""
    return sum(file.stat().st_size for file in folder.glob("*.safetensors")) // 2


def load(folder: Path) -> Any:
    os.environ.setdefault("RUST_LOG", "off")
    kept = _cache() / _fingerprint(folder)
    try:
        if not kept.exists():
            _quantise(folder, kept)
    except OSError as error:
        raise Failure(f"The quantised model cannot be kept: {error}", Kind.REFUSED) from error
    except Exception as error:
        raise Failure(
            f"{folder} cannot be loaded as a safetensors model: {error}", Kind.REFUSED
        ) from error
    try:
        runner = _runner(kept, from_uqff=sorted(map(str, kept.glob("*.uqff"))))
    except Exception as error:
        raise Failure(
            f"The quantised model cannot be loaded ({error}). Delete {kept} to have it made again",
            Kind.REFUSED,
        ) from error
    memory.give_back_mapped(kept)
    return runner


def _runner(folder: Path, quantisation: str | None = None, **files: Any) -> Any:
    which: Any = mistralrs.Which.Plain(model_id=str(folder), **files)
    return mistralrs.Runner(which, in_situ_quant=quantisation, token_source="none")


def _quantise(folder: Path, kept: Path) -> None:
    """Quantise into a folder that is renamed when whole, so an interruption breaks nothing."""
    print("Quantising the model, once.", file=sys.stderr)
    kept.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="unfinished-", dir=kept.parent) as work:
        (new := Path(work, "model")).mkdir()
        _runner(folder, _QUANTISATION, write_uqff=str(new / "model.uqff"))
        for file in folder.glob("*.jinja"):
            shutil.copyfile(file, new / file.name)
        if not kept.exists():  # another process may have been quicker
            new.rename(kept)


def _cache() -> Path:
    return platformdirs.user_cache_path("toolhand", appauthor=False) / "models"


def _fingerprint(folder: Path) -> str:
    files = sorted(file for pattern in _FILES for file in folder.glob(pattern))
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    source = repr((stamps, version("mistralrs"), _QUANTISATION))
    return hashlib.sha256(source.encode()).hexdigest()[:16]
