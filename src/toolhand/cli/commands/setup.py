"""toolhand setup"""

import os
import shutil
import sys
import textwrap
from contextlib import suppress
from dataclasses import replace

import click

from toolhand import Agent, EndpointError, Model, ToolhandError, UsageError
from toolhand.cli import model_names
from toolhand.cli.display.terminal import inert, note
from toolhand.cli.settings import home, keys
from toolhand.cli.settings.choice import Choice
from toolhand.cli.settings.config import Config, read_config
from toolhand.cli.settings.default_model import set_default
from toolhand.model.endpoint import Endpoint, MissingKey
from toolhand.model.providers import LOCAL, PROVIDERS
from toolhand.redact import redact_url
from toolhand.support.charset import decode

_OTHER = "other"
_UNNAMED = "any"  # stands for the model until one is chosen
_MOST_SHOWN = 20


def setup(model: str | None, base_url: str | None) -> None:
    config = read_config()
    if not model and not sys.stdin.isatty():
        raise UsageError("With no terminal, give --model PROVIDER:NAME and pipe the key in.")
    prefix = ""
    if not model and not base_url:
        prefix, base_url = _ask_for_provider()
    # No .env is read, since a cloned folder must not choose where a key goes.
    choice = Choice(model or prefix + _UNNAMED, base_url, config, {})
    _check_address(choice)
    typed_key = _ask_for_key(choice)
    try:
        if not model:
            choice = replace(choice, name=prefix + _ask_for_model(_connect(choice, typed_key)))
        tested = _connect(choice, typed_key)
        note(f"Testing {tested.name}…")
        Agent(tested).run("Reply with the word OK.")
    except ToolhandError as error:
        raise ToolhandError(f"{error} Nothing was saved.") from None
    note("It answers.")
    _save(config, tested.endpoint, base_url, typed_key)


def _ask_for_provider() -> tuple[str, str | None]:
    """What goes before the model's name, and a base URL unless it is the provider's usual one."""
    addresses = {name: provider.url for name, provider in PROVIDERS.items()}
    addresses[_OTHER] = "any OpenAI-compatible endpoint"
    numbered = {str(number): name for number, name in enumerate(addresses, 1)}
    for number, name in numbered.items():
        note(f"{number:>2}  {name:12} {addresses[name]}")
    while (name := numbered.get(typed := _ask("Provider").lower(), typed)) not in addresses:
        note("Type a number or a name from the list.")
    if name == _OTHER:
        return "", _ask("Base URL, such as http://localhost:8000/v1")
    if PROVIDERS[name].is_hosted:
        return f"{name}:", None
    usual = Choice(f"{name}:{_UNNAMED}", None, Config(), {}).without_key().url
    url = _ask("Base URL", redact_url(usual))
    return f"{name}:", None if url == redact_url(usual) else url


def _check_address(choice: Choice) -> None:
    if (choice.name or "").startswith(LOCAL):
        raise UsageError(f"An embedded model needs no setup. Name it in {home.config_file()}.")
    endpoint = choice.without_key()
    if redact_url(endpoint.url) != endpoint.url:
        raise UsageError("That URL holds a secret. Give it without one, and then type the key.")
    Model(endpoint)  # refuses a malformed URL before a key is typed


def _ask_for_key(choice: Choice) -> str:
    """The key that is typed or piped in. It is empty if none is needed, or one is already set."""
    try:
        if_empty = "keeps the present one" if choice.endpoint().key else "for none"
    except MissingKey:
        if_empty = ""
    if not sys.stdin.isatty():
        return decode(sys.stdin.buffer.read(), "The piped key").strip()
    note(f"The key is not shown as you type, and goes only to {choice.without_key().url}.")
    question = f"API key (Enter {if_empty})" if if_empty else "API key"
    return _ask(question, "" if if_empty else None, is_secret=True)


def _ask_for_model(unnamed: Model) -> str:
    names = []
    with suppress(EndpointError):  # the test that follows says what is wrong
        names = model_names.listed(unnamed)
    if names:
        more = f", and {len(names) - _MOST_SHOWN} more" if len(names) > _MOST_SHOWN else ""
        listing = f"It has: {', '.join(names[:_MOST_SHOWN])}{more}."
        note(textwrap.fill(listing, shutil.get_terminal_size().columns, break_on_hyphens=False))
    usual = unnamed.endpoint.provider.default if unnamed.endpoint.provider else ""
    if names and usual not in names:  # the first of many may be the dearest, or not for chat
        usual = names[0] if len(names) == 1 else ""
    return _ask("Model", usual or None).removeprefix(unnamed.endpoint.prefix)


def _ask(question: str, default: str | None = None, is_secret: bool = False) -> str:
    shown = default and inert(default)
    typed = click.prompt(question, shown, is_secret, show_default=bool(default), err=True)
    return str(typed).strip()


def _connect(choice: Choice, typed_key: str) -> Model:
    endpoint = None
    if typed_key:
        endpoint = replace(choice.without_key(), key=typed_key, key_advice="Copy the key again.")
    return choice.model(endpoint, retries=1)


def _save(config: Config, endpoint: Endpoint, base_url: str | None, typed_key: str) -> None:
    if typed_key:
        keys.save(endpoint.url, api_key=typed_key)
        note(f"The key is in {home.keys_file()}, which only you can read.")
    set_default(config, endpoint.prefix + endpoint.model, base_url, endpoint.url)
    note(f"The model is in {home.config_file()}.")
    used = None
    with suppress(UsageError):
        used = Choice.of(None, None, read_config(), {}).endpoint()
    if used and (used.model, used.url, used.key) == (endpoint.model, endpoint.url, endpoint.key):
        note("Run `toolhand` to talk, or `toolhand doctor` to test tool calls.")
        return
    endings = ("_BASE_URL", "_API_KEY") if used and used.url == endpoint.url else ("_BASE_URL",)
    owners = {"TOOLHAND", *(provider.prefix for provider in PROVIDERS.values())}
    names = ["MODEL", "OPENAI_MODEL_NAME", *(o + e for o in sorted(owners) for e in endings)]
    note(f"The environment wins over these files. Check {', '.join(filter(os.getenv, names))}.")
