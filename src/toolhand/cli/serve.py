"""toolhand serve"""

from typing import Any

from toolhand.cli import home
from toolhand.cli.options import Options
from toolhand.cli.terminal import note
from toolhand.integrations import web
from toolhand.integrations.server import agent_server


def serve(host: str, port: int, token: str | None, **given: Any) -> None:
    options = Options(**given)
    app = agent_server(options.agent(set(options.allow)), home.store().path, token)
    web.run(app, host, port, token, note)
