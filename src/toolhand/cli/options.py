"""The agent that the options describe. Flags beat the environment, which beats config.toml."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from toolhand import Agent, Model, Tool, UsageError
from toolhand.cli.config import read_config, read_dotenv
from toolhand.cli.terminal import note
from toolhand.cli.toolfile import load_tools
from toolhand.function.tool import collect
from toolhand.model.endpoint import Endpoint, locate, names_its_provider
from toolhand.model.providers import PROVIDERS
from toolhand.tools import Files, Search, get_addr, get_weather


@dataclass
class Options:
    model: str | None = None
    base_url: str | None = None
    tools: tuple[str, ...] = ()
    mcp: tuple[str, ...] = ()
    root: str | None = None
    db: str | None = None
    allow: tuple[str, ...] = ()
    instructions: str | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        self.config, self.dotenv = read_config(), read_dotenv()

    def endpoint(self, key: str | None = None) -> Endpoint:
        variables, config = {**self.dotenv, **os.environ}, self.config
        name = self.model or variables.get("MODEL")
        names_provider = names_its_provider(name or "")
        if not name and not variables.get("OPENAI_MODEL_NAME"):
            name = config.model
        has_url = names_provider or any(
            variables.get(f"{p.prefix}_BASE_URL") for p in PROVIDERS.values()
        )
        url = self.base_url or (None if has_url else config.base_url)
        return locate(name, url, key, os.environ, self.dotenv)

    def connect(self, **options: Any) -> Model:
        endpoint = self.endpoint()
        model = Model(endpoint, **self.config.request | options)
        if not endpoint.url:
            why = "" if endpoint.model else "No API key or model is set. "
            note(f"{why}Using the embedded model {model.name}, which is small and slow.")
        elif endpoint.url_from_file:
            note(f"Using {masked(endpoint.url)}, from .env.")
        return model

    def agent(self, allowed: set[str]) -> Agent:
        """`allowed` is looked at for each call, so it can grow during a chat."""
        tools = self.toolset
        return Agent(
            self.connect(),
            tools.values(),
            instructions=self.instructions or self.config.instructions or "",
            max_turns=self.config.max_turns,
            approve=lambda call: call.name in allowed or call.name in self.config.allow or None,
        )

    @cached_property
    def toolset(self) -> dict[str, Tool[..., Any]]:
        search = Search(settings=self._settings("SEARCH_URL"))
        built_in: list[Any] = [Files(self._root()), get_weather, get_addr, search]
        if database := self.db or self.config.db:
            from toolhand.tools import Database

            built_in.append(Database(database))
        mail = self._settings("SMTP_HOST", "SMTP_SERVER")
        if mail.get("SMTP_HOST") or mail.get("SMTP_SERVER"):
            from toolhand.tools import Mail

            built_in.append(Mail(settings=mail))
        files = self.tools or self.config.tools
        own = collect(built_in) | collect(load_tools(Path(path)) for path in files)
        servers: list[Any] = []
        for path in self.mcp or self.config.mcp:
            from toolhand.cli.mcpfile import load_servers

            servers += load_servers(Path(path))
        tools = collect([*own.values(), *servers])
        if unknown := set(self.allow) - tools.keys():
            raise UsageError(
                f"--allow {unknown.pop()}: no such tool. There are: {', '.join(tools)}."
            )
        return tools

    def _root(self) -> str:
        return str(Path(self.root or self.config.root or ".").expanduser().resolve())

    def _settings(self, *addresses: str) -> Mapping[str, str]:
        """A server that only `.env` names gets only the secrets in `.env`."""
        if any(name in self.dotenv and name not in os.environ for name in addresses):
            return self.dotenv | {k: v for k, v in os.environ.items() if k == "SMTP_ALLOW"}
        return {**self.dotenv, **os.environ}

    def as_flags(self) -> list[str]:
        """To repeat them in a hint."""
        flags = []
        for field in fields(self):
            given = self._root() if field.name == "root" else getattr(self, field.name)
            for value in given if isinstance(given, tuple) else [given]:
                if isinstance(value, str):
                    flags += [f"--{field.name.replace('_', '-')}", masked(value)]
        return flags


def masked(url: str) -> str:
    url = re.sub(r"(://[^/:@]*:).*@", r"\1***@", url)
    return re.sub(r"(?i)((?:password|passwd|key|token)=)[^&]*", r"\1***", url)
