"""Decides which model is meant, where it is, and which key may go there.

A key goes to its own provider, or to a URL that was set beside it. A `.env` file may come with
a cloned folder, so a URL from one never gets a key from the shell.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from toolhand.errors import UsageError
from toolhand.model.providers import LOCAL, PROVIDERS, Provider, owner, split

ANY_KEY = "TOOLHAND_API_KEY"
Variables = Mapping[str, str]


class MissingKey(UsageError):
    """A hosted provider was chosen, and no key for it is set."""


@dataclass(frozen=True)
class Endpoint:
    model: str
    url: str = field(default="", repr=False)  # empty for the embedded engine
    key: str = field(default="", repr=False)
    provider: Provider | None = None
    key_advice: str = "Check api_key."
    url_from_file: bool = False
    prefix: str = ""  # what stands before the model's name when it is written in full

    @property
    def is_hosted(self) -> bool:
        return bool((home := owner(self.url)) and home.is_hosted)


def locate(
    name: str | None,
    url: str | None,
    key: str | None,
    shell: Variables,
    file: Variables | None = None,
) -> Endpoint:
    """Find the endpoint, from what the program or the command line gave and the variables."""
    shell = {k: v for k in _VARIABLES if (v := shell.get(k, "").strip())}
    file = {k: v.strip() for k, v in (file or {}).items() if v.strip()}
    variables = {**file, **shell}
    name = name or variables.get("MODEL") or ""
    provider, model = split(name)
    if not name and (model := variables.get("OPENAI_MODEL_NAME", "")) and not url:
        provider = PROVIDERS["openai"]
    if name.startswith(LOCAL) and not url:
        return Endpoint(name.removeprefix(LOCAL), prefix=LOCAL)
    provider = provider or (owner(url) if url else _infer(model, variables))
    if not provider and not url:
        if model:
            raise UsageError(
                f"It is not clear where {model!r} is served. Give a base URL, or write "
                f"PROVIDER:{model} with one of: {', '.join(PROVIDERS)}."
            )
        return Endpoint("", prefix=LOCAL)
    model = model or (provider.default if provider else "")
    if not model:
        example = f"{provider.name}:NAME" if provider else "NAME"
        raise UsageError(f"No model is named. Set MODEL={example}, or pass --model {example}.")
    if provider is None:
        key = key or variables.get(ANY_KEY, "")
        return Endpoint(model, url or "", key, key_advice=f"Check api_key, or {ANY_KEY}.")

    url_name, key_name = f"{provider.prefix}_BASE_URL", f"{provider.prefix}_API_KEY"
    from_file = not url and url_name in file and url_name not in shell
    address = url or variables.get(url_name) or provider.url
    is_own = (home := owner(address)) is not None and home.prefix == provider.prefix
    advice = "Check api_key." if key else f"Check {key_name}."
    if not key and is_own:
        key = variables.get(key_name)
    elif not key and url:
        key, advice = variables.get(ANY_KEY), f"{key_name} is not sent to this URL; set {ANY_KEY}."
    elif not key and from_file:
        key, advice = file.get(key_name), f"The URL is from .env, so {key_name} must be set there."
    elif not key:
        key = variables.get(key_name)
    if not key and is_own and provider.is_hosted:
        raise MissingKey(f"There is no key for {provider.name}. Set {key_name}.")
    # OPENAI_BASE_URL often points at another provider, whose quirks and prices then apply.
    return Endpoint(
        model,
        address,
        key or "",
        provider=home or provider,
        key_advice=advice,
        url_from_file=from_file and not is_own,
        prefix=f"{provider.name}:",
    )


def _infer(model: str, variables: Variables) -> Provider | None:
    def is_set(provider: Provider, *kinds: str) -> bool:
        return any(f"{provider.prefix}_{kind}" in variables for kind in kinds)

    configured = [p for p in PROVIDERS.values() if is_set(p, "API_KEY", "BASE_URL")]
    makers = [p for p in PROVIDERS.values() if p.family and re.match(p.family, model)]
    gateways = [p for p in configured if is_set(p, "BASE_URL")]
    gateways += [p for p in configured if p.name in ("openrouter", "siliconflow", "groq")]
    candidates = [p for p in makers if p in configured] or (model and gateways) or makers
    return next(iter(candidates or configured), None)


_VARIABLES = {"MODEL", "OPENAI_MODEL_NAME", ANY_KEY} | {
    f"{p.prefix}_{kind}" for p in PROVIDERS.values() for kind in ("API_KEY", "BASE_URL")
}
