"""An MCP server on the official SDK that pages its list, fails, hangs and dies."""

import asyncio
import os
import sys

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

PAGES = {
    None: (["pid", "fails"], ""),
    "": (["data", "hangs"], "last"),
    "last": (["dies", "a.b"], None),
}


async def list_tools(_, asked):
    names, cursor = PAGES[asked and asked.cursor]
    hints = types.ToolAnnotations(read_only_hint=True)
    tools = [
        types.Tool(name=name, input_schema={"type": "object"}, annotations=hints) for name in names
    ]
    return types.ListToolsResult(tools=tools, next_cursor=cursor)


async def call_tool(_, asked):
    if asked.name == "dies":
        os._exit(1)
    if asked.name == "hangs":
        await asyncio.sleep(60)
    if asked.name == "data":
        return types.CallToolResult(content=[], structured_content={"城市": "北京"})
    said = types.TextContent(type="text", text=str(os.getpid()))
    return types.CallToolResult(content=[said], is_error=asked.name == "fails")


async def main():
    server = Server("awkward", on_list_tools=list_tools, on_call_tool=call_tool)
    if not sys.argv[1:]:
        async with stdio_server() as streams:
            return await server.run(*streams, server.create_initialization_options())
    import uvicorn

    return await uvicorn.Server(
        uvicorn.Config(server.streamable_http_app(), fd=int(sys.argv[1]), log_level="error")
    ).serve()


asyncio.run(main())
