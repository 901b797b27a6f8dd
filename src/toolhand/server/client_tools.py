"""Makes the agent for a client's tools, which the client runs itself."""

from typing import Any, NamedTuple

import msgspec
from cachetools import LRUCache

from toolhand import Agent, Model, Tool, UsageError
from toolhand.agent.host import notices
from toolhand.server.fronts import ClientRequest, reading
from toolhand.wire.encoding import BESIDE, Json, encode
from toolhand.wire.serving import ClientTool

MAX_TURNS = 6
_MAX_BYTES = 2**23  # of tools as JSON, in each cache
_AGENT_BYTES = 10_000  # what an agent counts for, apart from its tools


class Equipped(NamedTuple):
    agent: Agent
    tools: dict[str, ClientTool]  # by their names as plain functions
    size: int


class Agents:
    """Agents for recent sets of tools. A set that a client shuffles keeps its first order."""

    def __init__(self) -> None:
        self._by_bytes = LRUCache[object, Equipped](_MAX_BYTES, lambda one: one.size)
        self._by_meaning = LRUCache[object, Equipped](_MAX_BYTES, lambda one: one.size)

    def get(self, model: Model, client: bytes, asked: ClientRequest, added: list[Json]) -> Equipped:
        owner = model, client, asked.front.path, asked.choice.allowed
        written = owner, asked.tools, encode(added)
        if found := self._by_bytes.get(written):
            return found
        tools = asked.client_tools(added)
        meant = owner, frozenset(msgspec.json.encode(tool, order="sorted") for tool in tools)
        size = _AGENT_BYTES + len(asked.tools) + len(written[-1])
        found = self._by_meaning.get(meant) or _equip(model, tools, asked.choice.allowed, size)
        if size <= _MAX_BYTES:
            self._by_bytes[written] = self._by_meaning[meant] = found._replace(size=size)
        return found


def _equip(
    model: Model, listed: list[ClientTool], allowed: frozenset[str] | None, size: int
) -> Equipped:
    if hosted := [tool.name for tool in listed if tool.kind == "hosted"]:
        told = f"The proxy cannot run a provider's own tools ({', '.join(map(repr, hosted))})"
        if len(hosted) == len(listed):
            raise UsageError(f"{told}. Give a function that does the same.")
        notices.info("%s, so they are left out.", told)
    with reading("tools"):
        tools = {tool.function["name"]: tool for tool in listed if tool.kind != "hosted"}
        offered = [_tool(t.function) for n, t in tools.items() if allowed is None or n in allowed]
    agent = Agent(model, offered, max_turns=MAX_TURNS, compact=False, find_tools=False)
    return Equipped(agent, tools, size)


def _tool(function: Json) -> Tool[..., Any]:
    try:
        tool: Tool[..., Any] = Tool.from_schema(function)
    except UsageError as error:  # the endpoint may well take a schema that we cannot check
        if not isinstance(function.get("parameters"), dict):
            raise
        tool = Tool.from_schema({"name": function["name"]})
        tool.spec = function
        notices.info("Calls to %r are passed on unchecked. %s", tool.name, error)
    if BESIDE in function:
        tool.spec = tool.spec | {BESIDE: function[BESIDE]}
    return tool
