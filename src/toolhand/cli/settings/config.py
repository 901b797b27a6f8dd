"""Reads the two files of settings: the user's config.toml, and this folder's .env."""

import io
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
lazy from dotenv import dotenv_values

from toolhand import UsageError
from toolhand.cli.settings import home
from toolhand.support.charset import decode


class Config(msgspec.Struct, forbid_unknown_fields=True):
    model: str | None = None
    base_url: str | None = None
    tools: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()
    builtin: tuple[str, ...] | None = None
    root: str | None = None
    db: str | None = None
    allow: tuple[str, ...] = ()
    instructions: str | None = None
    max_turns: Annotated[int, msgspec.Meta(ge=1)] = 25
    request: dict[str, Any] = {}


def read_config() -> Config:
    path = home.config_file()
    try:
        config = msgspec.convert(tomllib.loads(_read(path)), Config)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        keys = ", ".join(Config.__struct_fields__)
        raise UsageError(f"{path} is not valid: {error}. Its keys are: {keys}.") from None
    for name, kind in (("api_key", str), ("headers", dict)):
        if not isinstance(config.request.get(name, kind()), kind):
            example = '"…"' if kind is str else '{ Name = "…" }'
            raise UsageError(f"{path} is not valid. Write {name} = {example}.")
    # TOML puts every line that follows [request] inside it.
    if misplaced := config.request.keys() & set(Config.__struct_fields__):
        raise UsageError(f"{path} has {min(misplaced)} under [request]. Move it above that line.")
    # Beside the file, so that a folder cannot run code by holding a file of that name.
    config.tools, config.mcp = (
        tuple(str(path.parent / Path(name).expanduser()) for name in names)
        for names in (config.tools, config.mcp)
    )
    return config


def read_dotenv(folder: Path) -> dict[str, str]:
    """The folder's .env. It is not loaded, so that a cloned folder cannot set a proxy."""
    if not (text := _read(folder / ".env")):
        return {}
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name.upper(): value for name, value in values.items() if value}


def _read(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path)) if path.is_file() else ""
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
