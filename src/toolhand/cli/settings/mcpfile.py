"""Reads the files in which the popular clients list their MCP servers, and starts the servers."""

import asyncio
import os
import re
import shlex
import shutil
import tomllib
import warnings
from collections.abc import Iterable
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import msgspec
from dotenv import dotenv_values

from toolhand import UsageError
from toolhand.cli.settings.variables import expand
from toolhand.errors import require_extra
from toolhand.support.charset import decode
from toolhand.support.lenient import dumps, loads
from toolhand.support.threads import blocking, in_thread
from toolhand.tools.mcp import MCP

_SECTIONS = ("mcpServers", "servers", "mcp.servers", "mcp_servers", "context_servers", "mcp")
_SYNONYMS = {
    "serverUrl": "url",
    "httpUrl": "url",
    "baseUrl": "url",
    "environment": "env",
    "http_headers": "headers",
    "includeTools": "enabled_tools",
    "excludeTools": "disabled_tools",
    "disabledTools": "disabled_tools",
}
_STRING_OR_COMMENT = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|//[^\n]*|/\*.*?\*/""", re.S
)


class _Server(msgspec.Struct):
    command: str | list[str] = ""
    args: list[str] = []
    env: dict[str, str | None] = {}
    env_file: str = msgspec.field(default="", name="envFile")
    env_vars: list[str] = []
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str = ""
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []
    trusted: bool | list[str] = False
    sends: bool | list[str] = False

    def keeps(self, tool: str) -> bool:
        is_enabled = self.enabled_tools is None or tool in self.enabled_tools
        return is_enabled and tool not in self.disabled_tools


def start_servers(paths: Iterable[Path], folder: Path) -> list[MCP]:
    """The files' servers, started together. One that does not start is left out, with a warning."""
    require_extra("mcp", "mcp", "MCP")
    servers = [server for path in paths for server in load_servers(path, folder)]

    async def start_all() -> list[Any]:
        starts = (in_thread(partial(list, server)) for server in servers)
        return await asyncio.gather(*starts, return_exceptions=True)

    started = []
    for server, outcome in zip(servers, blocking(start_all()), strict=True):
        if isinstance(outcome, BaseException):
            warnings.warn(f"{outcome} It is left out.", stacklevel=2)
        else:
            started.append(server)
    return started


def load_servers(path: Path, folder: Path) -> list[MCP]:
    """The servers in a file. Their commands start in `folder`, unless they say otherwise."""
    # An editor keeps its file in a hidden folder of the project, such as .vscode.
    project = path.parent.parent if path.parent.name.startswith(".") else folder
    workspace = folder if project == Path.home() else project
    servers = []
    for name, entry in _entries(path).items():
        try:
            fields = msgspec.convert(entry, dict[str, Any])
            if not _flag(fields, "disabled", False) and _flag(fields, "enabled", True):
                servers.append(_connect(name, _read_entry(fields), folder, workspace))
        except (ValueError, OSError) as error:
            said = f"The MCP server {name} in {path} is left out: {str(error).rstrip('.')}."
            warnings.warn(said, stacklevel=2)
    return servers


def _entries(path: Path) -> dict[str, Any]:
    try:
        text = decode(path.read_bytes(), "it")
        if path.suffix == ".toml":
            found = tomllib.loads(text)
        else:
            found = loads(_STRING_OR_COMMENT.sub(lambda match: match[1] or " ", text))
        if (entries := _section(found)) is None:
            raise ValueError("it has no such list of servers")
    except (ValueError, OSError) as error:
        raise UsageError(
            f'{path} must look like {{"mcpServers": {{"name": …}}}}: {str(error).rstrip(".")}.'
        ) from None
    return entries


def _section(found: Any) -> dict[str, Any] | None:
    if not isinstance(found, dict):
        return None
    if isinstance(nested := found.get("mcp"), dict) and "servers" in nested:  # VS Code's settings
        found = found | {"mcp": nested["servers"]}
    rules = nested if isinstance(nested, dict) else {}
    allowed, excluded = (rules.get(key) for key in ("allowed", "excluded"))
    if isinstance(allowed, list) or isinstance(excluded, list):  # Gemini CLI's rules, not servers
        listed = _section({key: part for key, part in found.items() if key != "mcp"}) or {}
        names = [name for name in listed if name in (listed if allowed is None else allowed)]
        return {name: listed[name] for name in names if name not in (excluded or ())}
    sections = [found[key] for key in _SECTIONS if isinstance(found.get(key), dict)]
    return {name: entry for one in sections for name, entry in one.items()} if sections else None


def _flag(fields: dict[str, Any], name: str, default: bool) -> bool:
    if not isinstance(value := fields.get(name, default), bool):
        raise ValueError(f"{name} must be true or false")
    return value


def _read_entry(fields: dict[str, Any]) -> _Server:
    if isinstance(nested := fields.get("command"), dict):  # as Zed wrote it
        fields = fields | nested | {"command": nested.get("path")}
    given = {_SYNONYMS.get(key, key): value for key, value in fields.items() if value is not None}
    for key in given.keys() & {"args", "env", "headers"}:
        if isinstance(values := given[key], dict):
            given[key] = {name: _spelt(value) for name, value in values.items()}
        elif isinstance(values, list):
            given[key] = [_spelt(value) for value in values]
    return msgspec.convert(given, _Server)


def _spelt(value: Any) -> Any:
    """A number or a flag as the text that a process is given."""
    return value if isinstance(value, str | list | dict | None) else dumps(value)


def _connect(name: str, server: _Server, folder: Path, workspace: Path) -> MCP:
    fill = partial(expand, workspace=workspace)
    env = {key: os.environ[key] for key in server.env_vars if key in os.environ}
    if server.env_file:
        file = folder / os.path.expanduser(fill(server.env_file))
        written = dotenv_values(stream=StringIO(decode(file.read_bytes(), str(file))))
        env |= {key: value for key, value in written.items() if value is not None}
    env |= {key: fill(value) for key, value in server.env.items() if value is not None}
    headers = {key: f"${{{variable}}}" for key, variable in server.env_http_headers.items()}
    if server.bearer_token_env_var:
        headers["Authorization"] = f"Bearer ${{{server.bearer_token_env_var}}}"
    cwd = folder / os.path.expanduser(fill(server.cwd))
    target, *args = map(fill, _command_line(server, cwd) or [server.url])
    if not (server.command or target.lower().startswith(("http://", "https://"))):
        raise ValueError("it needs a command, or a url that begins with http:// or https://")
    return MCP(
        os.path.expanduser(target),
        args,
        env=env,
        cwd=str(cwd),
        headers={key: fill(value) for key, value in (headers | server.headers).items()},
        name=name,
        trusted=server.trusted,
        sends=server.sends,
        keep=server.keeps,
    )


def _command_line(server: _Server, cwd: Path) -> list[str]:
    if not server.command:
        return []
    if isinstance(command := server.command, list):
        return [*command, *server.args]
    # Some clients take a whole command line, but a path may have spaces too.
    is_one_word = "$" in command or "\\" in command or (cwd / command).exists()
    if server.args or is_one_word or shutil.which(os.path.expanduser(command)):
        return [command, *server.args]
    return shlex.split(command)
