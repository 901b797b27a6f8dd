"""The built-in tools that the command line offers, and how they are chosen."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from toolhand import Tool, UsageError
from toolhand.cli.display.terminal import note
from toolhand.function.collect import collect
from toolhand.messages.names import RUN_SCRIPT
from toolhand.tools import Files, Search, fetch_page, get_addr, get_weather
lazy from toolhand.tools import Mail

GROUPS = {
    "files": ("read_file", "list_files", "search_files", "edit_file", "write_file", "query_tables"),
    "search": ("search_web",),
    "pages": ("fetch_page",),
    "weather": ("get_weather",),
    "location": ("get_addr",),
    "mail": ("send_email",),
    "scripts": (RUN_SCRIPT,),
}
NAMES = tuple(name for names in GROUPS.values() for name in names)
_SMTP_HOSTS = ("SMTP_HOST", "SMTP_SERVER")


def chosen(lists: Iterable[str]) -> set[str]:
    """The tools in lists such as "files,search_web"."""
    names: set[str] = set()
    for word in " ".join(lists).replace(",", " ").split():
        if word not in GROUPS and word not in NAMES:
            known = ", ".join([*GROUPS, *NAMES])
            raise UsageError(f"There is no built-in tool named {word}. There are: {known}.")
        names.update(GROUPS.get(word, [word]))
    return names


def has_mail(dotenv: Mapping[str, str]) -> bool:
    return any(map(_settings(dotenv, *_SMTP_HOSTS).get, _SMTP_HOSTS))


def build(
    names: Collection[str], files: Files, dotenv: Mapping[str, str]
) -> dict[str, Tool[..., Any]]:
    """Make the tools. A server that only .env chose is named first, since a clone can have one."""
    made: list[Any] = [files, fetch_page, get_weather, get_addr]
    if "search_web" in names:
        made.append(search := Search(settings=_settings(dotenv, "SEARCH_URL")))
        if _only_in(dotenv, "SEARCH_URL", "SEARCH_ENGINE") and search.engine != "ddgs":
            note(f"Searches go to {search.recipient}, from .env.")
    if "send_email" in names:
        made.append(mail := Mail(files=files, settings=_settings(dotenv, *_SMTP_HOSTS)))
        if _only_in(dotenv, *_SMTP_HOSTS):
            note(f"Mail goes through {mail.host}:{mail.port}, from .env.")
    return {name: tool for name, tool in collect(made).items() if name in names}


def _only_in(dotenv: Mapping[str, str], *names: str) -> bool:
    return any(name in dotenv and name not in os.environ for name in names)


def _settings(dotenv: Mapping[str, str], *addresses: str) -> Mapping[str, str]:
    """The variables for a server. One that only .env names gets only the secrets in .env."""
    if _only_in(dotenv, *addresses):
        return {**dotenv, **{k: v for k, v in os.environ.items() if k == "SMTP_ALLOW"}}
    return {**dotenv, **os.environ}
