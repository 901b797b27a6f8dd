"""Serves tools to MCP clients over stdio."""

import base64
import sys
from collections.abc import Collection, Mapping
from contextlib import nullcontext, redirect_stdout
from functools import partial
from typing import Any

lazy from mcp import types
lazy from mcp.server.lowlevel import Server
lazy from mcp.server.stdio import stdio_server

from toolhand.agent.attachments import Content, result_of
from toolhand.agent.calls import Vetted, failure, invoke, vet
from toolhand.agent.host import Host, run_apart
from toolhand.errors import require_extra
from toolhand.function.tool import Tool
from toolhand.messages import Call
from toolhand.messages.media import Image
from toolhand.messages.names import safe_name
from toolhand.support.lenient import dumps


async def serve_stdio(tools: Mapping[str, Tool[..., Any]], allowed: Collection[str]) -> None:
    """Serve the tools. Nobody can be asked, so one that needs approval must be in `allowed`."""
    require_extra("mcp", "mcp", "MCP")
    served = {
        safe_name(name): tool
        for name, tool in tools.items()
        if name in allowed or (tool.effect != "write" and tool.needs_approval is not True)
        if not tool.elsewhere
    }

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[_described(name, tool) for name, tool in served.items()]
        )

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        vetted = await vet(Call("", asked.name, dumps(asked.arguments or {})), served)
        text, failed = vetted.needs.refusal or "", True
        images: tuple[Image, ...] = ()
        if tool := vetted.tool:
            if vetted.needs.approval and vetted.needs.is_protected:
                text = "That needs a person's approval each time, and nobody can be asked here."
            elif vetted.needs.approval and tool.name not in allowed:
                text = f"That needs approval. Start the server with --allow {tool.name}."
            else:
                (text, images, _), error = await run_apart(partial(_execute, vetted))
                failed = error is not None
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text), *map(_block, images)],
            is_error=failed,
        )

    server: Server[Any] = Server("toolhand", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (reading, writing):
        with redirect_stdout(sys.stderr):  # a tool's print() would break the protocol
            await server.run(reading, writing, server.create_initialization_options())


async def _execute(vetted: Vetted, host: Host) -> tuple[Content, BaseException | None]:
    with host.writing() if vetted.needs.must_finish else nullcontext():
        try:
            return await invoke(vetted, host, parallel=True, read=result_of), None
        except Exception as error:
            return failure(vetted.tool.name if vetted.tool else "", error, ())


def _block(image: Image) -> types.ImageContent:
    data = base64.b64encode(image.data).decode()
    return types.ImageContent(type="image", data=data, mime_type=image.type)


def _described(name: str, tool: Tool[..., Any]) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.effect == "read")
    return types.Tool(
        name=name, description=tool.description, input_schema=tool.parameters, annotations=hints
    )
