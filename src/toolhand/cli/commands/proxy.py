"""toolhand proxy"""

from dataclasses import replace

from toolhand import Model
from toolhand.cli.display.terminal import note
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.model.endpoint import MissingKey
from toolhand.redact import redact_url
from toolhand.server import guard
from toolhand.server.proxy import Proxy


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
