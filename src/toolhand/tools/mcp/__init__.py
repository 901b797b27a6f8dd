"""An MCP server's tools as ours, on the official SDK."""

import asyncio
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

lazy from mcp import MCPError, types

from toolhand.errors import OutcomeUnknown, ToolError, UsageError, require_extra
from toolhand.function.options import ToolOptions
from toolhand.function.tool import Tool
from toolhand.support.lenient import dumps
lazy from toolhand.tools.mcp.link import Link, NotSent


class MCP:
    """A command that speaks stdio, or a Streamable HTTP URL. It connects when an agent takes it.

    Every tool needs approval, except those that `trusted` names; `True` names them all.
    """

    def __init__(
        self,
        command_or_url: str,
        args: Sequence[str] = (),
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | None = None,
        headers: Mapping[str, str] | None = None,
        name: str | None = None,
        trusted: bool | Collection[str] = False,
        timeout: float = 60,
    ) -> None:
        require_extra("mcp", "mcp", "MCP")
        is_url = command_or_url.startswith(("http://", "https://"))
        self.namespace = name or ("mcp" if is_url else Path(command_or_url).stem)
        self._trusted = [trusted] if isinstance(trusted, str) else trusted
        self._timeout = timeout
        self._link = Link(
            command_or_url, is_url, list(args), dict(env or {}), cwd, dict(headers or {})
        )
        self._tools: list[Tool[..., Any]] | None = None

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        if self._tools is None:
            try:
                listed = self._link.list_tools(max(self._timeout, 30)).result()
            except Exception as error:
                why = self._link.explain(error)
                self.close()
                raise UsageError(f"The MCP server {self.namespace} did not start: {why}") from None
            self._tools = list(filter(None, map(self._as_tool, listed)))
        return iter(self._tools)

    def close(self) -> None:
        """End the server's process. This also happens at exit."""
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _as_tool(self, listed: types.Tool) -> Tool[..., Any] | None:
        trusted = self._trusted if isinstance(self._trusted, bool) else listed.name in self._trusted
        # A hint is the server's own claim, so it counts only once the user trusts the tool.
        reads = trusted and listed.annotations and listed.annotations.read_only_hint

        async def call(**arguments: Any) -> str:
            try:
                result = await asyncio.wrap_future(self._link.call_tool(listed.name, arguments))
            except Exception as error:
                was_answered = isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED
                is_harmless = reads or was_answered or isinstance(error, NotSent)
                kind = ToolError if is_harmless else OutcomeUnknown
                raise kind(f"The MCP server failed: {self._link.explain(error)}") from None
            if result.is_error:
                raise ToolError(_text(result))
            return _text(result)

        spec = {"name": listed.name, "description": listed.description or ""}
        options = ToolOptions(
            effect="read" if reads else "write", needs_approval=not trusted, timeout=self._timeout
        )
        try:
            return Tool.from_schema(spec | {"parameters": listed.input_schema}, call, **options)
        except UsageError as error:
            warnings.warn(f"{self.namespace}: {error} It is left out.", stacklevel=2)
            return None


def _text(result: types.CallToolResult) -> str:
    parts = []
    for block in result.content:
        inner = getattr(block, "resource", block)
        omitted = f"[{block.type} {getattr(inner, 'uri', 'not shown')}]"
        parts.append(getattr(inner, "text", omitted))
    text, structured = "\n".join(parts), result.structured_content
    if structured is None or (
        text and isinstance(structured, dict) and structured.keys() == {"result"}
    ):
        return text
    # The text is often the same data again, with indents.
    is_copy = not text or text.lstrip().startswith(("{", "["))
    return dumps(structured) if is_copy else f"{text}\n{dumps(structured)}"
