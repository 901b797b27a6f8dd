"""toolhand serve"""

from typing import Any

from toolhand.cli.display.terminal import note
from toolhand.cli.settings import home
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.server import guard
from toolhand.server.served import agent_server


def serve(host: str, port: int, token: str | None, **given: Any) -> None:
    options = AgentBuilder(**given)
    app = agent_server(options.agent(set(options.allow)), home.store().path, token)
    guard.run(app, host, port, token, note)
