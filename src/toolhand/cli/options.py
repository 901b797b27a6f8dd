"""The options that commands share, and the agent that they describe."""

import io
import os
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from toolhand import Agent, Model, Session, Tool, UsageError
from toolhand.cli.terminal import note
from toolhand.cli.toolfile import load_tools
from toolhand.function.tool import collect
from toolhand.model.endpoint import locate
from toolhand.tools import Files, Search, get_addr, get_weather

_FILE = click.Path(exists=True, dir_okay=False)
_FOLDER = click.Path(exists=True, file_okay=False)
_OPTIONS = [
    click.option("--model", "-m", help="provider:name, local:ORG/REPO, or a name at --base-url."),
    click.option("--base-url", metavar="URL", help="Any OpenAI-compatible endpoint."),
    click.option("--tools", multiple=True, type=_FILE, help="A Python file of functions to offer."),
    click.option("--root", type=_FOLDER, help="The folder for the file tools. Default: this one."),
    click.option("--db", metavar="PATH_OR_URL", help="A database that the model may read."),
    click.option("--allow", multiple=True, metavar="TOOL", help="Approve this tool in advance."),
]


def agent_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass
class Options:
    model: str | None
    base_url: str | None
    tools: tuple[str, ...]
    root: str | None
    db: str | None
    allow: tuple[str, ...]

    def agent(self) -> Agent:
        file = _dotenv()
        tools = self._tools(file)
        if unknown := set(self.allow) - tools.keys():
            raise UsageError(
                f"--allow {unknown.pop()}: no such tool. There are: {', '.join(tools)}."
            )
        endpoint = locate(self.model, self.base_url, None, os.environ, file)
        model = Model(endpoint)
        if not endpoint.url:
            why = "" if endpoint.model else "No API key or model is set. "
            note(f"{why}Using the embedded model {model.name}, which is small and slow.")
        elif endpoint.url_from_file:
            note(f"Using {_masked(endpoint.url)}, from .env.")
        return Agent(model, tools.values(), approve=lambda call: call.name in self.allow or None)

    def _tools(self, file: Mapping[str, str]) -> dict[str, Tool[..., Any]]:
        search = Search(settings=_settings(file, "SEARCH_URL"))
        built_in: list[Any] = [Files(self.root or "."), get_weather, get_addr, search]
        if self.db:
            from toolhand.tools import Database

            built_in.append(Database(self.db))
        mail = _settings(file, "SMTP_HOST", "SMTP_SERVER")
        if mail.get("SMTP_HOST") or mail.get("SMTP_SERVER"):
            from toolhand.tools import Mail

            built_in.append(Mail(settings=mail))
        return collect(built_in) | collect(load_tools(Path(path)) for path in self.tools)

    def as_flags(self) -> list[str]:
        """To repeat them in a hint."""
        flags = []
        for name, given in (vars(self) | {"root": os.path.abspath(self.root or ".")}).items():
            for value in given if isinstance(given, tuple) else filter(None, [given]):
                flags += [f"--{name.replace('_', '-')}", shlex.quote(_masked(value))]
        return flags


def open_session(name: str) -> Session:
    import platformdirs

    home = os.environ.get("TOOLHAND_HOME") or platformdirs.user_data_dir("toolhand", False)
    return Session(Path(home, "sessions.db"), name)


def _dotenv() -> dict[str, str]:
    """Read, not loaded: a cloned folder must not set proxies or copy the shell's variables."""
    if not (path := Path(".env")).is_file():
        return {}
    from dotenv import dotenv_values

    from toolhand.tools.decoding import detect

    data = path.read_bytes()
    text = data.decode(detect(data) or "utf-8", "replace").removeprefix("\ufeff")
    values = dotenv_values(stream=io.StringIO(text, newline=None), interpolate=False)
    return {name.upper(): value for name, value in values.items() if value}


def _settings(file: Mapping[str, str], *addresses: str) -> Mapping[str, str]:
    """A server that only `.env` names gets only the secrets in `.env`."""
    if any(name in file and name not in os.environ for name in addresses):
        limits = {name: os.environ[name] for name in ["SMTP_ALLOW"] if name in os.environ}
        return {**file, **limits}
    return {**file, **os.environ}


def _masked(url: str) -> str:
    url = re.sub(r"(://[^/:@]*:).*@", r"\1***@", url)
    return re.sub(r"(?i)((?:password|passwd|key|token)=)[^&]*", r"\1***", url)
