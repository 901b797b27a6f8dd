"""A model at an endpoint: messages in, one clean reply out."""

import asyncio
import os
import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

from toolhand.errors import ContextOverflow, UsageError
from toolhand.messages.deltas import Discard
from toolhand.messages.messages import Reply, last_prompt
from toolhand.messages.request import Request
from toolhand.messages.usage import RequestUsage
from toolhand.model import retry, servers
from toolhand.model.endpoint import Endpoint, locate
from toolhand.model.keywords import request_fields
from toolhand.model.providers import NEEDS_RESPONSES, owner
from toolhand.model.remote import Remote, parse_base_url
from toolhand.model.transport import Failure, Transport
from toolhand.model.window import Window
from toolhand.redact import secrets_in
from toolhand.support import tracing
from toolhand.wire.chat import writer as chat
from toolhand.wire.chat.reader import ChatReader
from toolhand.wire.quirks import Quirk, Quirks, revealed_by
from toolhand.wire.reader import Emit, Reader
from toolhand.wire.responses import writer as responses
from toolhand.wire.responses.writer import ResponsesReader

_WEAKENED = {
    Quirk.NO_STRICT: "refuses strict tools; toolhand still checks every call",
    Quirk.NO_FORCED_CHOICE: "refuses tool_choice, so it is asked for in words",
}


class Model:
    """`name` is `provider:model`, `local:ORG/REPO`, or any name with a `base_url`.

    With no name, the environment decides. Other keywords are sent as request fields.
    `timeout` bounds one reply, retries included. `price` is dollars for a million tokens:
    (cache hit, cache miss, output). `context` is the model's limit in tokens. `guided` takes a
    small model through short steps; by default, its size decides.
    """

    def __init__(
        self,
        name: str | Endpoint | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api: Literal["chat", "responses"] | None = None,
        native_tools: bool | None = None,
        guided: bool | None = None,
        timeout: float | None = None,
        retries: int = 4,
        headers: Mapping[str, str] | None = None,
        price: tuple[float, float, float] | None = None,
        context: int | None = None,
        **settings: Any,
    ) -> None:
        endpoint = (
            name if isinstance(name, Endpoint) else locate(name, base_url, api_key, os.environ)
        )
        self.endpoint, self.name = endpoint, endpoint.model
        self.settings = request_fields(settings)
        self.tool_choice = self.settings.pop("tool_choice", None)
        self.timeout = timeout or (600 if endpoint.url else 3600)
        self.retries, self.price, self.window = retries, price, Window(context)
        self._headers = dict(headers or {})
        self.transport = self._connect()
        provider = endpoint.provider
        quirks = set(provider.quirks if provider else ())
        by_name = provider and provider.name == "openai" and NEEDS_RESPONSES.match(self.name)
        if api == "responses" or (by_name and not api):
            quirks.add(Quirk.RESPONSES)
        if native_tools is False or guided:
            quirks.add(Quirk.PROMPTED)
        self.quirks: Quirks = frozenset(quirks)
        self._fixed = {Quirk.RESPONSES, Quirk.CHAT_ONLY} if api else set()
        self._fixed |= {Quirk.PROMPTED} if native_tools else set()
        self.is_hosted = bool((home := owner(endpoint.url)) and home.is_hosted)
        self._may_drop_tools = native_tools is None and not self.is_hosted
        self._guided = guided  # None until the model's size is known
        self._named_ollama = bool(provider and provider.name == "ollama")
        self._asked_ollama = False

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    @cached_property
    def secrets(self) -> list[str]:
        """What the endpoint is sent to let us in, which no message may hold."""
        headers = [value.removeprefix("Bearer ") for value in self._headers.values()]
        sent = [self.endpoint.key.strip(), *headers, *secrets_in(self.endpoint.url)]
        # Local servers take a stand-in such as "x" or "none", and masking it would garble text.
        return [secret for secret in sent if len(secret) > len("none")]

    def _connect(self) -> Transport:
        if not self.endpoint.url:
            from toolhand.model.engine.embedded import Embedded

            embedded = Embedded(self.name)
            self.name = embedded.name
            return embedded
        url = parse_base_url(self.endpoint.url)
        key = self.endpoint.key.strip()
        if not (key.isascii() and key.isprintable()):
            raise UsageError("The API key has characters that no key has. Copy it again.")
        bearer = {"Authorization": f"Bearer {key}"} if key and not url.user else {}
        return Remote(url, bearer | self._headers)

    async def reply(self, request: Request, emit: Emit | None = None) -> Reply:
        """Ask until there is a usable reply. With `emit`, ask for a stream and pass it on."""
        with tracing.span("chat", model=self, request=request) as traced:
            reply = traced["reply"] = await self._reply_in_time(request, emit)
            return reply

    async def _reply_in_time(self, request: Request, emit: Emit | None) -> Reply:
        try:
            async with asyncio.timeout(self.timeout):
                if self._may_drop_tools and not self.endpoint.url:
                    await self._look_at_template()
                return await self._persist(request, emit)
        except TimeoutError:
            late = f"There was no whole reply in {self.timeout:g} s; Model(timeout=…) allows more"
            failure = Failure(late)
        except Failure as last:
            failure = last
        error = retry.to_error(failure, self.endpoint, self.secrets)
        if isinstance(error, ContextOverflow) and error.limit:
            self.window.learn(error.limit)
        raise error

    async def _look_at_template(self) -> None:
        if await servers.drops_tools(self.transport):
            self.quirks |= {Quirk.PROMPTED}
        if limit := (await self.transport.probe("/props")).get("n_ctx"):
            self.window.learn(limit)
        self._may_drop_tools = False

    async def _needs_steps(self, request: Request) -> bool:
        if not request.offer.functions or request.choice == "none":
            return False
        prompt = last_prompt(request.transcript.messages)
        if not prompt or prompt[1].parts:  # the steps carry only text
            return False
        if self._guided is None:
            self._guided = not self.is_hosted and await servers.is_small(self.transport, self.name)
        return self._guided

    async def _persist(
        self, request: Request, emit: Emit | None, known: Quirks = frozenset()
    ) -> Reply:
        quirks, retried = self.quirks | known, 0
        spent: list[RequestUsage] = []
        while True:
            if Quirk.PROMPTED in quirks and await self._needs_steps(request):
                from toolhand.model.guide.steps import Steps

                reply = await Steps(partial(self._persist, known=quirks), request).reply(emit)
                reply.usage[:0] = spent
                return reply
            body = self.encode(request, quirks, bool(emit))
            is_responses = _speaks_responses(quirks)
            reader = (ResponsesReader if is_responses else ChatReader)(request, emit)
            try:
                path = responses.PATH if is_responses else chat.PATH
                # A schema is no part of the prompt, so it must not count against the context.
                prompt = request.schema and self.encode(
                    replace(request, schema=None), quirks, False
                )
                reply = await self._attempt(path, body, prompt or body, reader, spent)
                if request.offer.functions and not reply.calls and Quirk.PROMPTED not in quirks:
                    await self._check_tools_arrived(reader, body)
            except Failure as failure:
                if emit and reader.has_shown:
                    emit(Discard("the reply is being asked for again"))
                if adapted := self._adapt(failure, request, quirks, bool(emit), body):
                    quirks = adapted
                    continue
                pause = retry.pause_before_retry(failure, retried, self.retries)
                if pause is None:
                    raise
                retried += 1
                await asyncio.sleep(pause)
                continue
            self._remember(quirks)
            reply.model, reply.usage = self.name, spent
            return reply

    def estimate(self, request: Request) -> float:
        """About how many tokens a request has."""
        return self.window.tokens(self.encode(request, self.quirks, False))

    def encode(self, request: Request, quirks: Quirks, stream: bool) -> bytes:
        if self.settings:
            request = replace(request, settings=self.settings | request.settings)
        write = responses.write if _speaks_responses(quirks) else chat.write
        return write(self.name, request, quirks, stream)

    async def _attempt(
        self, path: str, body: bytes, prompt: bytes, reader: Reader, spent: list[RequestUsage]
    ) -> Reply:
        usage = reader.usage
        usage.started = time.time()
        try:
            await self.transport.post(path, body, reader.receive)
        except Failure as failure:
            # A connection that breaks after the last word has lost nothing.
            if not (failure.dropped and reader.finish) and not reader.salvage(failure.generation):
                raise
        usage.seconds, usage.model = time.time() - usage.started, usage.model or self.name
        spent.append(usage)
        try:
            return reader.reply()
        finally:
            self._price(usage)
            await self._check_history_arrived(reader, prompt)  # it may be why the reply is bad

    def _price(self, usage: RequestUsage) -> None:
        provider = self.endpoint.provider
        usage.provider = provider.prices if provider else None
        if self.price:
            tokens = usage.cache_hit_tokens, usage.cache_miss_tokens, usage.output_tokens
            usage.charged = sum(n * rate for n, rate in zip(tokens, self.price, strict=True)) / 1e6

    def _adapt(
        self, failure: Failure, request: Request, quirks: Quirks, stream: bool, refused: bytes
    ) -> Quirks | None:
        """Quirks that would change the refused request, as its refusal suggests."""
        if failure.status in (None, 401, 402, 429):
            return None
        suggested = revealed_by(failure.body)
        if failure.status in (404, 405) and Quirk.RESPONSES in quirks and not self.is_hosted:
            suggested = [Quirk.CHAT_ONLY]
        for quirk in suggested:
            if (
                quirk not in self._fixed
                and self.encode(request, quirks | {quirk}, stream) != refused
            ):
                return quirks | {quirk}
        return None

    def _remember(self, quirks: Quirks) -> None:
        """Only what led to a reply is kept, so a misread refusal leaves no trace."""
        for quirk in quirks - self.quirks:
            if quirk in _WEAKENED:
                warnings.warn(f"{self.name} {_WEAKENED[quirk]}.", stacklevel=2)
            self.quirks |= {quirk}

    async def _check_tools_arrived(self, reader: Reader, body: bytes) -> None:
        if self._may_drop_tools and servers.may_be_llama_server(reader, body):
            if await servers.drops_tools(self.transport):
                raise Failure("The server does not support tools", 400)
            self._may_drop_tools = False

    async def _check_history_arrived(self, reader: Reader, body: bytes) -> None:
        window, counted = self.window, reader.usage.input_tokens
        is_ollama = reader.fingerprint == "fp_ollama" or self._named_ollama
        if is_ollama and not self._asked_ollama:
            window.learn(await servers.ollama_context(self.transport, self.name) or 4096)
            self._asked_ollama = True
        if not window.limit:
            return
        if is_ollama and max(window.tokens(body), counted + 1) >= window.limit:
            raise Failure(
                f"The context length is {window.limit} tokens, and Ollama drops what does not "
                "fit. Send less, or start Ollama with a larger OLLAMA_CONTEXT_LENGTH",
                400,
            )
        window.calibrate(body, counted)


def _speaks_responses(quirks: Quirks) -> bool:
    return Quirk.RESPONSES in quirks and Quirk.CHAT_ONLY not in quirks
