"""toolhand models"""

from toolhand import ToolhandError, UsageError
from toolhand.cli import model_names
from toolhand.cli.display.terminal import note, say
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.model.providers import PROVIDERS
from toolhand.redact import redact_url


def models(provider: str | None, model: str | None, base_url: str | None) -> None:
    if provider and provider not in PROVIDERS:
        raise UsageError(f"There is no provider {provider}. There are: {', '.join(PROVIDERS)}.")
    stand_in = f"{provider}:any" if provider else "any" if base_url and not model else None
    choice = AgentBuilder(stand_in or model, base_url).choice
    chosen = choice.model()
    endpoint = chosen.endpoint
    if not endpoint.url:
        say(endpoint.prefix + chosen.name)
        note("That is the embedded model. `toolhand setup` chooses a provider.")
        return
    address = redact_url(endpoint.url) + (" (from .env)" if endpoint.url_from_file else "")
    note(f"Models at {address}:")
    if not (names := model_names.listed(chosen)):
        raise ToolhandError("It lists none. Check the base URL, or see the provider's own pages.")
    prefix = "" if choice.url else endpoint.prefix  # a provider's name leads to its usual address
    for name in names:
        say(prefix + name)
    if not stand_in:
        note(f"In use: {prefix}{chosen.name}. --model NAME chooses another.")
