"""The agent that the options describe.

Flags beat what a continued conversation has kept, which beats the environment and config.toml.
"""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from toolhand import Agent, Model, Tool, UsageError
from toolhand.cli.display.terminal import note
from toolhand.cli.settings import home
from toolhand.cli.settings.choice import Choice
from toolhand.cli.settings.config import read_config, read_dotenv
from toolhand.cli.settings.kept import Kept, check_paths, whole_url
from toolhand.cli.settings.toolfile import load_tools
from toolhand.function.collect import collect
from toolhand.redact import redact_url
from toolhand.tools import Files, Search, get_addr, get_weather
lazy from toolhand.cli.settings.mcpfile import load_servers
lazy from toolhand.tools import Database, Mail


class AgentBuilder:
    """The keywords are the flags. One that is not given is None or (); "" means "with none"."""

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        tools: tuple[str, ...] = (),
        mcp: tuple[str, ...] = (),
        root: str | None = None,
        db: str | None = None,
        allow: tuple[str, ...] = (),
        instructions: str | None = None,
        verbose: bool = False,
        kept: Kept | None = None,
    ) -> None:
        self.allow, self.verbose = allow, verbose
        self.allowed = set(allow)  # grows when the user answers "always"
        self._url_flags = {"--base-url": base_url, "--db": db}
        self.config = config = read_config()
        self.folder = Path(kept.folder) if kept and os.path.isdir(kept.folder) else Path.cwd()
        self.dotenv = read_dotenv(self.folder)
        if kept:
            self.choice = Choice.continued(kept, model, base_url, config, self.dotenv)
            self._check(kept, tools, mcp, root)
            if db is None and "://" in kept.db:
                db = whole_url(kept.db, "--db", config.db)
        else:
            self.choice = Choice.of(model, base_url, config, self.dotenv)
        defaults = kept or config
        self.tools = tuple(map(_absolute, filter(None, tools or defaults.tools)))
        self.mcp = tuple(map(_absolute, filter(None, mcp or defaults.mcp)))
        self.root = _absolute(root or defaults.root or ".")
        db = defaults.db if db is None else db
        self.db = _absolute(db) if db and "://" not in db else db or ""
        self.instructions = (defaults.instructions if instructions is None else instructions) or ""

    def _check(
        self, kept: Kept, tools: tuple[str, ...], mcp: tuple[str, ...], root: str | None
    ) -> None:
        """Say what the conversation can no longer have, unless a flag replaces it."""
        if not root:
            check_paths("--root", "give another", kept.root)
        if not tools:
            check_paths("--tools", 'give another, or --tools ""', *kept.tools)
        if not mcp:
            check_paths("--mcp", 'give another, or --mcp ""', *kept.mcp)
        if kept.has_mail and not self._mail_settings():
            note("This conversation had send_email, and goes on without it: SMTP_HOST is not set.")

    def kept(self, model: Model) -> Kept:
        """What a conversation with this model must remember to go on in the same way."""
        return Kept(
            model=model.endpoint.prefix + model.name,
            url=redact_url(model.endpoint.url),
            is_url_given=bool(self.choice.url) and not self.choice.is_untrusted,
            is_url_from_dotenv=model.endpoint.url_from_file,
            folder=str(self.folder),
            root=self.root,
            instructions=self.instructions,
            tools=self.tools,
            mcp=self.mcp,
            db=redact_url(self.db) if "://" in self.db else self.db,
            has_mail=bool(self._mail_settings()),
        )

    def connect(self, **options: Any) -> Model:
        model = self.choice.model(**options)
        if not model.endpoint.url:
            why = "" if model.endpoint.model else "No API key or model is set. "
            note(f"{why}Using the embedded model {model.name}, which is small and slow.")
        elif model.endpoint.url_from_file:
            note(f"Using {redact_url(model.endpoint.url)}, from .env.")
        return model

    def agent(self, is_paced: bool = False) -> Agent:
        tools, model = self.toolset, self.connect()
        return Agent(
            model.paced() if is_paced else model,
            tools.values(),
            instructions=self.instructions,
            max_turns=self.config.max_turns,
            approve=lambda call: call.name in (*self.allowed, *self.config.allow) or None,
        )

    @cached_property
    def toolset(self) -> dict[str, Tool[..., Any]]:
        search = Search(settings=self._settings("SEARCH_URL"))
        files = Files(self.root, secrets=[home.config_file(), home.data_file("history"), *self.mcp])
        built_in: list[Any] = [files, get_weather, get_addr, search]
        if self.db:
            built_in.append(Database(self.db))
        if mail := self._mail_settings():
            built_in.append(Mail(settings=mail))
        own = collect(built_in) | collect(load_tools(Path(path)) for path in self.tools)
        servers: list[Any] = []
        for path in self.mcp:
            servers += load_servers(Path(path), self.folder)
        tools = collect([*own.values(), *servers])
        if unknown := set(self.allow) - tools.keys():
            raise UsageError(
                f"--allow {unknown.pop()}: no such tool. There are: {', '.join(tools)}."
            )
        return tools

    def _mail_settings(self) -> Mapping[str, str] | None:
        settings = self._settings("SMTP_HOST", "SMTP_SERVER")
        return settings if settings.get("SMTP_HOST") or settings.get("SMTP_SERVER") else None

    def _settings(self, *addresses: str) -> Mapping[str, str]:
        """A server that only `.env` names gets only the secrets in `.env`."""
        if any(name in self.dotenv and name not in os.environ for name in addresses):
            return self.dotenv | {k: v for k, v in os.environ.items() if k == "SMTP_ALLOW"}
        return {**self.dotenv, **os.environ}

    def flags_to_repeat(self) -> list[str]:
        """The flags that a session does not keep: approvals, and URLs that hold a secret."""
        flags = [word for name in self.allow for word in ("--allow", name)]
        for flag, url in self._url_flags.items():
            if url and redact_url(url) != url:
                flags += [flag, redact_url(url)]
        return flags


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
