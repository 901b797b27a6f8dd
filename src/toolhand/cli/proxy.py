"""toolhand proxy"""

from dataclasses import replace

from toolhand import Model, UsageError
from toolhand.cli.options import Options, masked
from toolhand.cli.terminal import note
from toolhand.integrations import web
from toolhand.integrations.proxy import Proxy


def proxy(host: str, port: int, token: str | None, model: str | None, base_url: str | None) -> None:
    options = Options(model or ("any" if base_url else None), base_url)
    try:
        endpoint = options.endpoint()
    except UsageError:  # a provider with no key here, so each client brings its own
        endpoint = replace(options.endpoint(key="any"), key="")
    name = Model(endpoint).name
    endpoint = replace(endpoint, model=name if model or not endpoint.url else "")
    note(f"Passing requests to {masked(endpoint.url) or name}.")
    web.run(Proxy(endpoint, token).app, host, port, token, note)
