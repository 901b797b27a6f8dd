"""toolhand doctor"""

import asyncio
import random
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text as Styled

from toolhand import Agent, EndpointError, Model, Result, Session, Text, ToolhandError, UsageError
from toolhand.cli.display.terminal import brief, inert
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.messages import Reply, Request
from toolhand.model import servers
from toolhand.model.remote import Remote
from toolhand.redact import redact_url
from toolhand.wire.quirks import Quirk

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}
_SMALL_CONTEXT = 8192
# Providers cache only prompts of about a thousand tokens or more.
_PADDING = "This is a test of the connection, and needs nothing special. " * 100


class Finding(NamedTuple):
    check: str
    status: str
    text: str


def doctor(**given: Any) -> None:
    builder = AgentBuilder(**given)
    try:
        findings = asyncio.run(_collect(builder.connect(retries=1, timeout=600)))
    except UsageError as error:
        findings = [Finding("settings", "FAIL", str(error))]
    table = Table("Check", "", "Finding, and remedy", box=None, pad_edge=False)
    table.columns[2].overflow = "fold"
    for check, status, text in findings:
        table.add_row(check, Styled(status, _COLOURS[status]), Styled(inert(text)))
    Console().print(table)
    if any(finding.status == "FAIL" for finding in findings):
        raise click.exceptions.Exit(1)


async def _collect(model: Model) -> list[Finding]:
    entries = {
        str(one.get("id")): one for one in servers.entries(await _probe(model, "models"), "data")
    }
    names = brief(", ".join(entries), 300) or "it lists none"
    failure = None
    try:
        await Agent(model).arun("Reply with the word OK.")
    except EndpointError as error:
        failure = error
    if failure and not failure.status:
        return [Finding("reachable", "FAIL", str(failure))]
    found = [Finding("reachable", "ok", redact_url(model.endpoint.url) or "embedded")]
    if failure and failure.status in (401, 402, 403):
        return [*found, Finding("key", "FAIL", str(failure))]
    found.append(Finding("key", "ok", "accepted" if model.endpoint.key else "none needed"))
    if failure:
        return [*found, Finding("model names", "FAIL", f"{failure} The endpoint has: {names}.")]
    found.append(Finding("model names", "ok", f"{model.name} answers. The endpoint has: {names}."))
    found += [finding async for finding in _converse(model)]
    return [*found, await _context(model, entries.get(model.name, {}))]


async def _converse(model: Model) -> AsyncIterator[Finding]:
    codes = {"red": random.randrange(1000, 9999), "blue": random.randrange(1000, 9999)}

    def door_code(colour: str) -> int | None:
        """Use when asked for the code of a door. Takes one colour."""
        return codes.get(colour.lower())

    agent = Agent(
        model, [door_code], instructions=_PADDING if model.endpoint.is_hosted else "", max_turns=4
    )
    session, pieces, outcome = Session(), 0, ""
    try:
        question = "Look up the codes of the red door and the blue door, both at once."
        async for event in agent.astream(question, session=session):
            pieces += isinstance(event, Text)
            outcome = event.text if isinstance(event, Result) else ""
    except ToolhandError as error:
        outcome = str(error)
    replies = [fact for fact in session.facts if isinstance(fact, Reply)]
    calls = [call for reply in replies for call in reply.calls]
    quirks = model.profile.quirks_for(Request(session.state.transcript, agent.setup.offer))
    how = "prompted" if Quirk.PROMPTED in quirks else "native"
    if calls and calls[0].dialect and how == "native":
        how = f"native, but written as {calls[0].dialect} text and read by toolhand"
    if any(str(code) in outcome for code in codes.values()) and session.state.answer:
        yield Finding("tools", "ok", how)
    else:
        said = f"{how}; no answer from a result ({brief(outcome, 200)})"
        yield Finding("tools", "FAIL", f"{said}. Choose a model that is trained to call tools.")
    together = any(len(reply.calls) > 1 for reply in replies)
    yield _optional("parallel calls", together, "One at a time. Try parallel_tool_calls = true.")
    streams = pieces > 1 and Quirk.NO_STREAM not in quirks
    whole = "The answer came whole. Turn off any proxy's buffering."
    yield _optional("streaming", streams, whole if pieces else "Not seen: no text was sent.")
    reasons = any(reply.reasoning for reply in replies)
    yield _optional("reasoning", reasons, "None was sent. If the model has it, switch thinking on.")
    hits = session.usage.cache_hit_tokens > 0
    yield _optional("cache hits", hits, "None reported. Turn on the server's prefix cache, if any.")


async def _probe(model: Model, path: str, /, **query: str) -> dict[str, Any]:
    transport = model.client.transport
    return await transport.probe(path, **query) if isinstance(transport, Remote) else {}


def _optional(check: str, works: bool, remedy: str) -> Finding:
    return Finding(check, "ok", "yes") if works else Finding(check, "note", remedy)


async def _context(model: Model, entry: dict[str, Any]) -> Finding:
    size = model.window.limit or entry.get("max_model_len") or entry.get("context_length")
    if not size and not model.endpoint.is_hosted:
        settings = (await _probe(model, "/props", model=model.name)).get(
            "default_generation_settings"
        )
        size = settings.get("n_ctx") if isinstance(settings, dict) else None
    if not isinstance(size, int):
        return Finding("context size", "note", "Not stated. It is learned from the first overflow.")
    if size < _SMALL_CONTEXT:
        remedy = "Raise it with OLLAMA_CONTEXT_LENGTH, -c or --max-model-len."
        return Finding("context size", "note", f"{size:,} tokens, which is small. {remedy}")
    return Finding("context size", "ok", f"{size:,} tokens")
