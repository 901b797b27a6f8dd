"""The two files of settings: the user's config.toml, and this folder's .env."""

import io
import os
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
lazy from dotenv import dotenv_values

from toolhand import UsageError
from toolhand.cli.settings import home
from toolhand.model.endpoint import locate
from toolhand.support.charset import decode
lazy from toolhand.support.disk import replace_file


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

    def address(self) -> str | None:
        """The URL of the endpoint that it names, if any. It is empty for the embedded engine."""
        if self.model or self.base_url:
            with suppress(UsageError):  # a bare name says nothing of the place
                return locate(self.model or "any", self.base_url, "any", os.environ).url.rstrip("/")
        return None


def read_config() -> Config:
    path = home.config_file()
    try:
        config = msgspec.convert(tomllib.loads(read_text(path)), Config)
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
    if not (text := read_text(folder / ".env")):
        return {}
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name.upper(): value for name, value in values.items() if value}


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path)) if path.is_file() else ""
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def write_text(path: Path, text: str, is_private: bool = False) -> None:
    """Replace a file of settings. A new one, or a private one, is for the user alone."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        if is_private:
            path.chmod(0o600)
        replace_file(path.resolve(), [text.encode()])  # a link into dotfiles stays a link
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
