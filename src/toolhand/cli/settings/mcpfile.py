"""Reads the usual `mcpServers` file."""

import os
from pathlib import Path

import msgspec

from toolhand import UsageError
from toolhand.support.charset import decode
from toolhand.support.lenient import loads
from toolhand.tools.mcp import MCP


class _Server(msgspec.Struct):
    command: str = ""
    args: list[str] = []
    env: dict[str, str | int] = {}
    cwd: str | None = None
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False
    trusted: bool | list[str] = False


class _File(msgspec.Struct):
    servers: dict[str, _Server] = msgspec.field(name="mcpServers")


def load_servers(path: Path, folder: Path) -> list[MCP]:
    """The servers in a file. Their commands start in `folder`, unless they say otherwise."""
    try:
        servers = msgspec.convert(loads(decode(path.read_bytes(), "it")), _File).servers
    except (ValueError, OSError) as error:
        raise UsageError(
            f'{path} must look like {{"mcpServers": {{"name": …}}}}: {error}.'
        ) from None
    return [
        _connect(name, server, folder) for name, server in servers.items() if not server.disabled
    ]


def _connect(name: str, server: _Server, folder: Path) -> MCP:
    if server.type == "sse" or not (server.command or server.url):
        raise UsageError(f"The MCP server {name} needs a command, or a Streamable HTTP url.")
    env, headers = (
        {key: os.path.expandvars(str(value)) for key, value in values.items()}
        for values in (server.env, server.headers)
    )
    target = server.command or server.url
    return MCP(
        target,
        server.args,
        env=env,
        cwd=str(folder / (server.cwd or "")),
        headers=headers,
        name=name,
        trusted=server.trusted,
    )
