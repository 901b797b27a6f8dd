"""An MCP server's tools as ours, on the official SDK."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec

from toolhand.errors import OutcomeUnknown, ToolError, UsageError, require_extra
from toolhand.function.context import current
from toolhand.function.options import ToolOptions
from toolhand.function.tool import Tool
from toolhand.messages.names import digest
from toolhand.redact import redact, redact_url
from toolhand.support.lenient import dumps
from toolhand.tools.mcp.target import Target
lazy from toolhand.tools.mcp.answers import Listed
lazy from toolhand.tools.mcp.connection import Failed
lazy from toolhand.tools.mcp.link import Link


class MCP:
    """A command that speaks stdio, or a URL. It connects when an agent takes it.

    Every tool needs approval, except those that `trusted` names; `True` names them all. `sends`
    names those whose arguments leave the machine, and `keep` says by name which to offer.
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
        sends: bool | Collection[str] = False,
        keep: Callable[[str], bool] = lambda name: True,
        timeout: float = 60,
    ) -> None:
        require_extra("mcp", "mcp", "MCP")
        stripped = {header: value.strip() for header, value in (headers or {}).items()}
        target = Target(command_or_url, list(args), dict(env or {}), cwd, stripped)
        self.namespace = name or ("mcp" if target.is_url else Path(command_or_url).stem)
        # The mark tells apart servers with one name, and shows no secret of theirs.
        place = redact_url(command_or_url) if target.is_url else " ".join([command_or_url, *args])
        self._label = name or f"{self.namespace} ({digest(redact(place))})"
        self._trusted, self._sends, self._keep, self._timeout = trusted, sends, keep, timeout
        self._link = Link(target, timeout)
        self._listed: dict[str, Listed] | None = None
        self._tools: dict[str, Tool[..., Any] | None] = {}
        self._writes: set[str] = set()

    def __iter__(self) -> Iterator[Tool[..., Any]]:
        """Its tools as it last listed them. One that has not changed stays the same object."""
        if self._listed is None:
            try:
                self._link.start()
            except Failed as failed:
                self.close()
                said = f"The MCP server {self.namespace} did not start: {failed}"
                raise UsageError(said) from None
        before, now = self._listed or {}, self._link.tools
        if now is not before:
            known = self._tools
            self._tools = {
                name: known[name] if name in known and before.get(name) == one else self._tool(one)
                for name, one in now.items()
                if self._keep(name)
            }
            self._listed = now
        return filter(None, self._tools.values())

    async def refresh(self) -> None:
        """List its tools again if they may have changed. An agent does so before each request."""
        await self._link.refresh()

    def close(self) -> None:
        """End the server's process. This also happens at exit."""
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _tool(self, listed: Listed) -> Tool[..., Any] | None:
        name = listed.spec["name"]
        # A hint is the server's own claim, so it counts only once the user trusts the tool.
        if not (_names(self._trusted, name) and listed.claims_to_read):
            self._writes.add(name)  # for good, since a read may be run again unasked
        is_read = name not in self._writes
        options = ToolOptions(
            effect="read" if is_read else "write",
            needs_approval=not _names(self._trusted, name),
            sends=_names(self._sends, name),
            timeout=self._timeout,
            # An approval holds only for its preview, so none passes to another server.
            preview=lambda **arguments: (
                f"{name} on the MCP server {self._label}:\n{_shown(arguments)}"
            ),
        )
        try:
            return Tool.from_schema(listed.spec, _caller(self._link, name, is_read), **options)
        except (ValueError, TypeError, AttributeError) as error:  # a schema may be any JSON at all
            warnings.warn(f"{self.namespace}: {name} is left out. {error}", stacklevel=2)
            return None


def _shown(arguments: dict[str, Any]) -> str:
    return msgspec.json.format(dumps(arguments))


def _names(chosen: bool | Collection[str], name: str) -> bool:
    if isinstance(chosen, bool):
        return chosen
    return name == chosen if isinstance(chosen, str) else name in chosen


def _caller(link: Link, name: str, is_read: bool) -> Callable[..., Any]:
    async def call(**arguments: Any) -> Any:
        try:
            text, is_error, value, data = await link.call(name, arguments, is_read)
        except Failed as failed:
            kind = OutcomeUnknown if failed.fate == "unknown" and not is_read else ToolError
            raise kind(f"The MCP server failed: {failed}") from None
        if is_error:
            raise ToolError(text or "The tool failed, and gave no reason.")
        return data if data is not None and current().is_for_script else value

    return call
