"""The agent that the options describe.

Flags beat what a continued conversation has kept, which beats the environment and config.toml.
"""

import os
from collections.abc import Collection, Iterable
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toolhand import Agent, Model, Session, Tool, UsageError
from toolhand.agent.catalog import Catalog
from toolhand.cli.display.terminal import note
from toolhand.cli.settings import built_in, own_files, surroundings
from toolhand.cli.settings.choice import Choice
from toolhand.cli.settings.config import read_config, read_dotenv
from toolhand.cli.settings.kept import Kept, check_paths, whole_url
from toolhand.cli.settings.toolfile import load_tools
from toolhand.cli.standing import Standing
from toolhand.function.collect import collect
from toolhand.messages.names import RUN_SCRIPT
from toolhand.redact import redact_url
from toolhand.tools import Files
lazy from toolhand.cli.settings.mcpfile import start_servers
lazy from toolhand.tools import Database


class AgentBuilder:
    """The keywords are the flags. One that is not given is None or (); "" means "with none"."""

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        tools: tuple[str, ...] = (),
        mcp: tuple[str, ...] = (),
        builtin: tuple[str, ...] = (),
        no_tools: bool = False,
        root: str | None = None,
        db: str | None = None,
        allow: tuple[str, ...] = (),
        instructions: str | None = None,
        verbose: bool = False,
        kept: Kept | None = None,
    ) -> None:
        self.allow, self.verbose = allow, verbose
        self._url_flags = {"--base-url": base_url, "--db": db}
        self.config = config = read_config()
        self.standing = Standing([*allow, *config.allow])
        self._sources: dict[str, Collection[str]] = {}  # the tools of each of these flags
        self._given = {"tools": bool(tools), "mcp": bool(mcp), "db": bool(db)}
        self.folder = Path(kept.folder) if kept and os.path.isdir(kept.folder) else Path.cwd()
        self.dotenv = read_dotenv(self.folder)
        if no_tools:
            tools, mcp, db = tools or ("",), mcp or ("",), db or ""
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
        # --root asks for the file tools, and --allow for the tool that it names.
        self._asked_for = built_in.chosen(builtin or ["files" if root else ""])
        self._asked_for |= set(allow).intersection(built_in.NAMES) - {RUN_SCRIPT}
        usual = () if builtin or no_tools else defaults.builtin
        self.builtin = None if usual is None else built_in.chosen(usual) | self._asked_for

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
        if kept.has_mail and not built_in.has_mail(self.dotenv):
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
            has_mail="send_email" in self._built_in_names(),
            builtin=None if self.builtin is None else tuple(sorted(self.builtin)),
        )

    def connect(self, **options: Any) -> Model:
        model = self.choice.model(**options)
        if not model.endpoint.url:
            why = "" if model.endpoint.model else "No API key or model is set. "
            note(f"{why}Using the embedded model {model.name}, which is small and slow.")
            if why:
                note("`toolhand setup` chooses a provider.")
        elif model.endpoint.url_from_file:
            note(f"Using {redact_url(model.endpoint.url)}, from .env.")
        return model

    def agent(self, is_paced: bool = False, session: Session | None = None) -> Agent:
        """The agent. `session` is given when it talks with the user of this machine."""
        catalog, model = self._catalog, self.connect()
        # The servers themselves, so that the agent follows their changes.
        tools = [*catalog.fixed.values(), *catalog.changing]
        instructions = self._instructions(self.toolset, session)
        scripts = self._has_scripts(for_a_user=session is not None)
        return self._agent(model.paced() if is_paced else model, tools, instructions, scripts)

    def _has_scripts(self, for_a_user: bool) -> bool:
        """Whether to offer scripts: when a flag asks, or else to a user here if they can run."""
        if RUN_SCRIPT in self._asked_for:
            return True
        is_usual = RUN_SCRIPT in self._built_in_names() and RUN_SCRIPT not in self.toolset
        return for_a_user and is_usual and bool(find_spec("pydantic_monty"))

    def for_rows(self, model: Model) -> Agent:
        """The agent for a worker's batches, with only the tools that flags ask for."""
        asked = {
            name for flag, names in self._sources.items() if self._given[flag] for name in names
        }
        asked |= self._asked_for
        tools = {name: tool for name, tool in self.toolset.items() if name in asked}
        return self._agent(
            model, tools.values(), self._instructions(tools), self._has_scripts(False)
        )

    def _instructions(self, tools: Iterable[str], session: Session | None = None) -> str:
        """The instructions, and the surroundings for a model that has files or a user here."""
        has_files = self._built_in_names().intersection(tools, built_in.GROUPS["files"])
        if not (has_files or session):
            return self.instructions
        given = self.instructions or (session.state.instructions if session else "")
        return f"{given}\n\n{surroundings.line(self.root if has_files else None)}".lstrip()

    def _agent(self, model: Model, tools: Iterable[Any], instructions: str, scripts: bool) -> Agent:
        return Agent(
            model,
            tools,
            scripts=scripts,
            instructions=instructions,
            max_turns=self.config.max_turns,
            approve=lambda pending: self.standing.covers(pending) or None,
        )

    @property
    def toolset(self) -> dict[str, Tool[..., Any]]:
        return self._catalog.latest.given

    @cached_property
    def _catalog(self) -> Catalog:
        config = self.config
        own_files.protect([*self.tools, *config.tools], [*self.mcp, *config.mcp], self.folder)
        own = collect(load_tools(Path(path)) for path in self.tools)
        self.files = files = Files(self.root)
        database = collect([Database(self.db)] if self.db else [])
        ours = built_in.build(self._built_in_names(), files, self.dotenv) | database | own
        servers = start_servers(map(Path, self.mcp), self.folder) if self.mcp else []
        catalog = Catalog([*ours.values(), *servers], find_tools=False)
        tools = catalog.latest.given
        self._sources = {"tools": own.keys(), "db": database.keys(), "mcp": tools.keys() - ours}
        if unknown := set(self.allow) - tools.keys():
            raise UsageError(
                f"--allow {unknown.pop()}: no such tool. There are: {', '.join(tools)}."
            )
        return catalog

    def _built_in_names(self) -> set[str]:
        names = set(built_in.NAMES) if self.builtin is None else self.builtin
        needs_mail = "send_email" in self._asked_for  # then Mail says what is missing
        return names if needs_mail or built_in.has_mail(self.dotenv) else names - {"send_email"}

    def flags_to_repeat(self) -> list[str]:
        """The flags that a session does not keep: approvals, and URLs that hold a secret."""
        flags = [word for name in self.allow for word in ("--allow", name)]
        for flag, url in self._url_flags.items():
            if url and redact_url(url) != url:
                flags += [flag, redact_url(url)]
        return flags


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
