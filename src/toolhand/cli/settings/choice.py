"""Chooses the model and its endpoint, and decides where the stored secrets may go."""

import os
from dataclasses import dataclass, replace
from typing import Any

from toolhand import Model
from toolhand.cli.settings import home, keys
from toolhand.cli.settings.config import Config
from toolhand.cli.settings.kept import Kept, whole_url
from toolhand.model.endpoint import ANY_KEY, Endpoint, MissingKey, locate
from toolhand.model.providers import LOCAL, PROVIDERS, names_its_provider, split
from toolhand.redact import redact_url


@dataclass(frozen=True)
class Choice:
    """A model's name and base URL, before any key is looked for."""

    name: str | None
    url: str | None
    config: Config
    dotenv: dict[str, str]
    is_untrusted: bool = False  # `url` was once named by a .env file

    @classmethod
    def of(
        cls, name: str | None, url: str | None, config: Config, dotenv: dict[str, str]
    ) -> Choice:
        """Choose for a new conversation: by flags, then the environment, then config.toml."""
        variables = {**dotenv, **os.environ}
        name = name or variables.get("MODEL")
        has_url = names_its_provider(name or "") or any(
            variables.get(f"{provider.prefix}_BASE_URL") for provider in PROVIDERS.values()
        )
        if not name and not variables.get("OPENAI_MODEL_NAME"):
            name = config.model
        return cls(name, url or (None if has_url else config.base_url), config, dotenv)

    @classmethod
    def continued(
        cls, kept: Kept, name: str | None, url: str | None, config: Config, dotenv: dict[str, str]
    ) -> Choice:
        """Choose for a conversation that goes on. A bare name is at the same endpoint."""
        if name and (url or names_its_provider(name) or not kept.url):
            return cls.of(name, url, config, dotenv)
        provider, _ = split(kept.model)
        name = f"{provider.name}:{name}" if name and provider else name or kept.model
        by_name = cls(name, None, config, dotenv)
        if url or not kept.url:
            return replace(by_name, name=name.removeprefix(LOCAL) if url else name, url=url)
        usual = by_name.without_key().url if provider else ""
        if not kept.is_url_given and redact_url(usual) == kept.url:
            return by_name
        url = whole_url(kept.url, "--base-url", config.base_url)
        return replace(by_name, url=url, is_untrusted=kept.is_url_from_dotenv)

    def without_key(self) -> Endpoint:
        endpoint = locate(self.name, self.url, "any", os.environ, self.dotenv)
        return replace(endpoint, key="", url_from_file=endpoint.url_from_file or self.is_untrusted)

    def endpoint(self) -> Endpoint:
        shell = {k: v for k, v in os.environ.items() if k != ANY_KEY or not self.is_untrusted}
        key = self.config.request.get("api_key") if self._is_configured() else None
        advice = "Check api_key in config.toml."
        if saved := keys.saved_for(self.without_key().url).api_key:
            key, advice = saved, f"Run `toolhand setup` to replace the key in {home.keys_file()}."
        try:
            endpoint = locate(self.name, self.url, None, shell, self.dotenv)
        except MissingKey as error:
            if not key:
                raise MissingKey(f"{error} Or run `toolhand setup`.") from None
            endpoint = self.without_key()
        if key and not endpoint.key:
            return replace(endpoint, key=key, key_advice=advice)
        if "api_key" in self.config.request and not key:
            advice = f"The api_key in config.toml is not for this address. {endpoint.key_advice}"
            endpoint = replace(endpoint, key_advice=advice)
        return replace(endpoint, url_from_file=endpoint.url_from_file or self.is_untrusted)

    def model(self, endpoint: Endpoint | None = None, **options: Any) -> Model:
        withheld = {"api_key"} if self._is_configured() else {"api_key", "headers"}
        request = {
            name: value for name, value in self.config.request.items() if name not in withheld
        }
        endpoint = endpoint or self.endpoint()
        if headers := keys.saved_for(endpoint.url).headers:
            request["headers"] = headers | request.get("headers", {})
        return Model(endpoint, **request | options)

    def _is_configured(self) -> bool:
        """Whether this is the endpoint that config.toml's key and headers were written for."""
        chosen = self.without_key()
        return not chosen.url_from_file and self.config.address() in (None, chosen.url.rstrip("/"))
