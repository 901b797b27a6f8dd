"""The commands and their options. Each command's module is imported only when it runs."""

import importlib
import io
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any
lazy import difflib
lazy import logging

import click

from toolhand.cli.display.terminal import note
from toolhand.errors import ToolhandError, UsageError

_FILE = click.Path(exists=True, dir_okay=False)
_OUTPUT = click.Path(dir_okay=False, allow_dash=True)
_FOLDER = click.Path(exists=True, file_okay=False)


class _FileOrNothing(click.Path):
    """A file, or "" to do without those that a conversation or config.toml names."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value and super().convert(value, param, ctx)


_FILES = _FileOrNothing(exists=True, dir_okay=False)


def _option(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


def _once(*names: str, **settings: Any) -> click.Option:
    """An option that may not be repeated, since all but its last value would be lost unseen."""

    def only(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
        if len(set(values)) > 1:
            raise click.BadParameter("It is given more than once, and only one can be used.")
        return values[0] if values else None

    return _option(*names, multiple=True, callback=only, **settings)


_MODEL = [
    _option("--model", "-m", help="provider:name, local:ORG/REPO, or a name at --base-url."),
    _option("--base-url", metavar="URL", help="Any OpenAI-compatible endpoint."),
]
_BUILT_IN = "Offer only these built-ins: files, search, pages, weather, location, mail, scripts."
_TOOLS = [
    _option("--tools", multiple=True, type=_FILES, help="A Python file of functions to offer."),
    _once("--root", type=_FOLDER, help="The folder for the file tools. Default: this one."),
    _once("--db", metavar="PATH_OR_URL", help="A database that the model may read."),
    _option("--allow", multiple=True, metavar="TOOL", help="Approve this tool in advance."),
    _option("--mcp", multiple=True, type=_FILES, help="A file of MCP servers, as mcpServers."),
    _option("--builtin", multiple=True, metavar="NAMES", help=_BUILT_IN),
    _option("--no-tools", is_flag=True, help="Offer only the tools that other flags ask for."),
]
_INSTRUCTIONS = _once("--instructions", metavar="TEXT", help="The system message.")
_VERBOSE = _option("--verbose", "-v", is_flag=True, help="Show each request, raw call and mending.")
_AGENT = [*_MODEL, *_TOOLS, _INSTRUCTIONS, _VERBOSE]
_LISTENING = [
    _option("--host", default="127.0.0.1", help="Any address but loopback needs a token."),
    _option("--port", default=8642, type=click.IntRange(0, 65535), show_default=True),
    _option("--token", envvar="TOOLHAND_TOKEN", show_envvar=True, help="The clients' API key."),
]
_SESSION = [
    _option("--session", metavar="NAME", help="Add to this conversation, or begin it."),
    _option("--continue", "-c", "latest", is_flag=True, help="Add to the latest conversation."),
    _option("--file", "-f", "files", multiple=True, type=_FILE, help="Attach this to the prompt."),
    _option("--encoding", metavar="NAME", help="Of the piped input, such as gbk."),
]
_JSON = _option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
_NAME = click.Argument(["name"])
_DECISIONS = [
    _option("--approve", multiple=True, metavar="ID", help="Let this waiting call run."),
    _option("--deny", multiple=True, metavar="ID", help="Refuse this waiting call."),
    _option("--resolve", multiple=True, nargs=2, metavar="ID RESULT", help="It ran elsewhere."),
    _option("--reason", default="", help="What the model is told about a denial."),
]
_QUEUE = _option("--queue", default="toolhand", metavar="NAME", help="Temporal's task queue.")
_TEMPORAL = [_option("--temporal", metavar="HOST:PORT", help="Run on the workers."), _QUEUE]
_BATCH = [
    click.Argument(["file"], type=_FILE),
    _option("--prompt", "template", metavar="TEXT", help="With a row's fields as {name}."),
    _option("--encoding", metavar="NAME", help="FILE's encoding, such as gbk. Default: detected."),
    _option("--output", "-o", metavar="FILE", help="JSONL or CSV. Default: FILE.results.jsonl."),
    _option("--retry", is_flag=True, help="Also go on with rows that failed or paused."),
]


def _concurrency(default: int, help: str) -> click.Option:
    limits = click.IntRange(1, 10_000)
    return _option("--concurrency", default=default, type=limits, show_default=True, help=help)


_COMMANDS: dict[str, tuple[str, list[click.Parameter]]] = {
    "chat": ("Talk, with tools. This is the default command.", [*_AGENT, *_SESSION]),
    "ask": (
        "Answer PROMPT, and any piped input.",
        [click.Argument(["prompt"], nargs=-1), *_AGENT, *_SESSION, _JSON, *_TEMPORAL],
    ),
    "resume": (
        "Go on with a session, and decide what waits.",
        [_NAME, *_AGENT, *_DECISIONS, _JSON, *_TEMPORAL],
    ),
    "batch": (
        "Answer each row of a JSON Lines, CSV, Excel or text FILE.",
        [*_BATCH, _concurrency(8, "Rows at once."), *_MODEL, *_TOOLS, _INSTRUCTIONS, *_TEMPORAL],
    ),
    "sessions": (
        "List, search or delete the stored sessions.",
        [
            _once("--search", metavar="WORDS", help="List those that hold all of these words."),
            _option("--delete", multiple=True, metavar="NAME", help="Delete this session."),
        ],
    ),
    "show": (
        "Show how a session's answers were made, or export it.",
        [
            _NAME,
            _option("--html", type=_OUTPUT, help="Write a page there."),
            _option("--markdown", type=_OUTPUT, help="Write Markdown there; - is stdout."),
        ],
    ),
    "setup": ("Choose a provider and a model, test them, and keep the key.", [*_MODEL]),
    "models": (
        "List the models of the endpoint in use, or of PROVIDER.",
        [click.Argument(["provider"], required=False), *_MODEL],
    ),
    "doctor": ("Test the endpoint, and say how to mend what fails.", [*_MODEL]),
    "serve": (
        "Serve the agent as a chat endpoint.",
        [*_MODEL, *_TOOLS, _INSTRUCTIONS, *_LISTENING],
    ),
    "proxy": ("Mend tool calls between clients and an endpoint.", [*_MODEL, *_LISTENING]),
    "mcp": ("Serve the tools to an MCP client, over stdio.", [*_TOOLS]),
    "worker": (
        "Run conversations for a Temporal server.",
        [
            _option("--temporal", required=True, metavar="HOST:PORT", help="The server."),
            _QUEUE,
            _concurrency(100, "Model requests and tools at once."),
            *[*_MODEL, *_TOOLS, _INSTRUCTIONS],
        ],
    ),
}
_MODULES = dict.fromkeys(["serve", "proxy", "mcp", "worker"], "services")
_MODULES |= dict.fromkeys(["sessions", "show"], "records")


def _show_notices() -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(record.getMessage())

    notices = logging.getLogger("toolhand.notices")
    notices.addHandler(Handler())
    notices.setLevel(logging.INFO)


def _imported(name: str) -> Callable[..., None]:
    def run(**given: Any) -> None:
        _show_notices()
        getattr(importlib.import_module(f"toolhand.cli.commands.{_MODULES.get(name, name)}"), name)(
            **given
        )

    return run


@click.group(
    commands=[
        click.Command(name, callback=_imported(name), help=summary, params=parameters)
        for name, (summary, parameters) in _COMMANDS.items()
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done, 1 failed, 2 bad usage, 3 paused for a decision.",
)
@click.version_option(package_name="toolhand")
def toolhand() -> None:
    """Give a language model hands."""


def _with_command(arguments: list[str]) -> list[str]:
    """Put in the command that is meant: chat before options, and ask before a prompt."""
    first, second, *_ = [*arguments, "-", "-"]
    if first in (*_COMMANDS, "-h", "--help", "--version"):
        return arguments
    if first.startswith("-"):
        return ["chat", *arguments]
    if first == "help":
        return [*arguments[1:2], "--help"]
    # A mistyped command must not become a paid request.
    near = difflib.get_close_matches(first, _COMMANDS, 1, cutoff=0.8)
    if re.fullmatch(r"[a-z-]+", first) and (near or second.startswith("-")):
        remedy = f"Did you mean {near[0]}?" if near else "`toolhand --help` lists them."
        raise UsageError(
            f"There is no command {first}. {remedy} To ask the model, begin with `toolhand ask`."
        )
    return ["ask", *arguments]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a GBK console has no emoji
            stream.reconfigure(errors="replace")
    warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
    try:
        toolhand(_with_command(sys.argv[1:]), "toolhand")
    except ToolhandError as error:
        note(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
