"""The commands that run until they are stopped: serve, proxy, mcp and worker."""

import asyncio
import logging
import sys
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from toolhand import Model
from toolhand.cli import signals
from toolhand.cli.display.terminal import note
from toolhand.cli.settings import home
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.model.endpoint import MissingKey
from toolhand.redact import redact_url
lazy from toolhand.integrations.mcp_server import serve_stdio
lazy from toolhand.integrations.temporal import serve as work_for
lazy from toolhand.server import guard
lazy from toolhand.server.proxy import Proxy
lazy from toolhand.server.served import agent_server


def serve(host: str, port: int, token: str | None, **given: Any) -> None:
    app = agent_server(AgentBuilder(**given).agent(), home.store().path, token)
    guard.run(app, host, port, token, note)


def proxy(host: str, port: int, token: str | None, model: str | None, base_url: str | None) -> None:
    options = AgentBuilder(model or ("any" if base_url else None), base_url)
    try:
        endpoint = options.choice.endpoint()
    except MissingKey:  # a provider with no key here, so each client brings its own
        endpoint = options.choice.without_key()
    name = Model(endpoint).name
    endpoint = replace(endpoint, model=name if model or not endpoint.url else "")
    note(f"Passing requests to {redact_url(endpoint.url) or name}.")
    guard.run(Proxy(endpoint, token).app, host, port, token, note)


def mcp(**given: Any) -> None:
    options = AgentBuilder(**given)
    with redirect_stdout(sys.stderr):  # a tools file may print as it loads
        tools = options.toolset
    asyncio.run(serve_stdio(tools, options.allow))


def worker(temporal: str, queue: str, concurrency: int, **given: Any) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    agent = (builder := AgentBuilder(**given)).agent()
    ready = partial(
        note, f"Working for {temporal}, queue {queue}, with {agent.model.name}. Ctrl-C stops."
    )
    for_rows = builder.for_rows(agent.model)
    work = work_for(
        agent, temporal, queue=queue, concurrency=concurrency, for_rows=for_rows, on_ready=ready
    )
    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        signals.run(work, is_fatal=False)
