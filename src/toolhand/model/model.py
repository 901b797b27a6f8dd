"""A model at an endpoint: messages in, one clean reply out."""

import asyncio
import copy
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from toolhand.errors import UsageError
from toolhand.messages import Emit, Reply, Request
from toolhand.messages.usage import RequestUsage
from toolhand.model.client import Client
from toolhand.model.endpoint import Endpoint, locate
from toolhand.model.guide.guided import Guided
from toolhand.model.intent import Clarifying
from toolhand.model.keywords import request_fields
from toolhand.model.profile import Adapting, Profile
from toolhand.model.protocol import Attempts, Capabilities, Transport
from toolhand.model.providers import NEEDS_RESPONSES, TEXT_ONLY
from toolhand.model.remote import Remote, api_in
from toolhand.model.retry import Retrying, to_error
from toolhand.model.servers import LocalServer
from toolhand.model.window import Window
from toolhand.redact import secrets_in
from toolhand.wire import images
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk
from toolhand.wire.relayed import relaying
lazy from toolhand.model.engine.embedded import Embedded
lazy from toolhand.model.pace import Paced
lazy from toolhand.wire import found

_APIS = {"chat": set(), "responses": {Quirk.RESPONSES}, "anthropic": {Quirk.MESSAGES}}


class Model:
    """A model, named as `provider:model`, as `local:ORG/REPO`, or freely with a `base_url`.

    With no name, the environment decides. Other keywords are sent as request fields.
    `timeout` bounds one reply, retries included. `price` is dollars for a million tokens:
    (cache hit, cache miss, output). `context` is the model's limit in tokens. `guided` takes a
    small model through short steps; by default, its size decides. `vision` says whether it can see
    images; by default, that is learned.
    """

    def __init__(
        self,
        name: str | Endpoint | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api: Literal["chat", "responses", "anthropic"] | None = None,
        native_tools: bool | None = None,
        guided: bool | None = None,
        vision: bool | None = None,
        timeout: float | None = None,
        retries: int = 4,
        headers: Mapping[str, str] | None = None,
        price: tuple[float, float, float] | None = None,
        context: int | None = None,
        **settings: Any,
    ) -> None:
        self.endpoint = (
            name if isinstance(name, Endpoint) else locate(name, base_url, api_key, os.environ)
        )
        fields = request_fields(settings)
        self.tool_choice = fields.pop("tool_choice", None)
        self.timeout = timeout or (600 if self.endpoint.url else 3600)
        self.secrets = _secrets(self.endpoint, headers or {})
        transport, server = self._connect(headers or {})
        self.name, self._retries, self._guided = self.endpoint.model, retries, guided
        profile = _profile(self.endpoint, api, False if guided else native_tools, vision, context)
        self._assemble(Client(self.endpoint, transport, server, profile, fields, price))

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    async def reply(
        self, request: Request, spent: list[RequestUsage], emit: Emit | None = None
    ) -> Reply:
        """Ask until there is a usable reply. Every paid attempt goes into `spent`, in any case."""
        attempts = Attempts(self.profile.quirks_for(request), relayed=relaying.get())
        try:
            async with asyncio.timeout(self.timeout):
                reply = await self._replier.reply(request, attempts, emit)
            reply.usage = attempts.spent
            if request.offer.in_full:
                reply.calls = [found.as_meant(call, request.offer) for call in reply.calls]
            self._warn_of_unseen(request, attempts)
            return reply
        except TimeoutError:
            late = f"There was no whole reply in {self.timeout:g} s"
            failure = attempts.waiting_on or Failure(f"{late}; Model(timeout=…) allows more")
        except Failure as last:
            failure = last
        finally:
            spent += attempts.spent
        if failure.limit:
            self.window.learn(failure.limit)
        raise to_error(failure, self.endpoint, self.secrets)

    def encode(self, request: Request) -> bytes:
        """The body that would be sent for a whole reply."""
        return self.client.encode(request, self.profile.quirks_for(request), stream=False)

    def estimate(self, request: Request) -> float:
        """About how many tokens a request has."""
        seen = images.as_seen(request, self.profile.quirks_for(request))
        return self.window.size(seen, self.encode(request))

    def paced(self, context: int | None = None) -> Model:
        """A copy whose requests all slow down when one gets a 429. `context` lowers its limit."""
        paced, profile = copy.copy(self), copy.copy(self.profile)
        profile.window = Window(min(filter(None, [context, self.window.limit]), default=None))
        paced._assemble(replace(self.client, profile=profile), is_paced=True)
        return paced

    def _warn_of_unseen(self, request: Request, attempts: Attempts) -> None:
        reason = images.why_unseen(attempts.quirks)
        if reason and images.latest_image(request.transcript) is not None:
            warnings.warn(f"An image was not sent to {self.name}: {reason}.", stacklevel=2)

    def _assemble(self, client: Client, is_paced: bool = False) -> None:
        self.client, self.profile, self.window = client, client.profile, client.profile.window
        retrying = Retrying(Paced(client) if is_paced else client, self._retries)
        clarifying = Clarifying(retrying, aside=Adapting(retrying, client.profile))
        self._replier = Adapting(Guided(clarifying, client.server, self._guided), client.profile)

    def _connect(self, headers: Mapping[str, str]) -> tuple[Transport, Capabilities]:
        if not self.endpoint.url:
            embedded = Embedded(self.endpoint.model)
            self.endpoint = replace(self.endpoint, model=embedded.name)
            return embedded, embedded
        remote = Remote(self.endpoint, headers)
        is_hosted = self.endpoint.is_hosted
        return remote, Capabilities() if is_hosted else LocalServer(remote, self.endpoint.model)


def _profile(
    endpoint: Endpoint,
    api: str | None,
    native_tools: bool | None,
    vision: bool | None,
    context: int | None,
) -> Profile:
    """What is known before the first request, and what the options forbid learning."""
    provider, forbidden = endpoint.provider, {Quirk.NO_TOP_K}  # the user's own field
    given = set(provider.quirks if provider else ())
    if api not in (None, *_APIS):
        raise UsageError(f"api must be one of {', '.join(map(repr, _APIS))}.")
    by_name = provider and provider.name == "openai" and NEEDS_RESPONSES.match(endpoint.model)
    if chosen := api or api_in(endpoint.url) or ("responses" if by_name else None):
        given = given - {Quirk.MESSAGES} | _APIS[chosen]
    if Quirk.MESSAGES not in given:  # there the effort is our translation, not the user's field
        forbidden.add(Quirk.NO_EFFORT)
    if api:
        forbidden.add(Quirk.RESPONSES)
    if api or endpoint.is_hosted:
        forbidden.add(Quirk.CHAT_ONLY)
    if native_tools is not None:
        (forbidden if native_tools else given).add(Quirk.PROMPTED)
    if vision:
        forbidden |= {Quirk.NO_IMAGES, Quirk.BAD_EARLIER_IMAGE, Quirk.BAD_IMAGE}
    elif vision is False or (provider and TEXT_ONLY.fullmatch(endpoint.model)):
        given.add(Quirk.NO_IMAGES)
    return Profile(endpoint.model, frozenset(given), frozenset(forbidden), context)


def _secrets(endpoint: Endpoint, headers: Mapping[str, str]) -> list[str]:
    """What the endpoint is sent to let us in, which no message may hold."""
    values = [value.removeprefix("Bearer ") for value in headers.values()]
    sent = [endpoint.key.strip(), *values, *secrets_in(endpoint.url)]
    # Local servers take a stand-in such as "x" or "none", and masking it would garble text.
    return [secret for secret in sent if len(secret) > len("none")]
