"""Makes one attempt at a reply: encodes, sends, reads and prices it."""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from toolhand.messages import Discard, Emit, Reply, Request
from toolhand.messages.usage import RequestUsage
from toolhand.model.endpoint import Endpoint
from toolhand.model.profile import Profile
from toolhand.model.protocol import Attempts, Capabilities, Transport
from toolhand.model.servers import SilentLosses
from toolhand.wire import apis, images
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.quirks import Quirk, Quirks, has_plainer_schemas
from toolhand.wire.reader import Reader
lazy from toolhand.wire.plainer.tools import answer_as_meant, as_meant

_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")


@dataclass
class Client:
    endpoint: Endpoint
    transport: Transport
    server: Capabilities
    profile: Profile
    fields: dict[str, Any]  # for every request
    price: tuple[float, float, float] | None

    def __post_init__(self) -> None:
        self._losses = SilentLosses(self.endpoint, self.server, self.profile)
        self._most_output: int | None = None  # learned when our own max_tokens is refused

    def encode(self, request: Request, quirks: Quirks, stream: bool) -> bytes:
        if self.fields:
            request = replace(request, settings=self.fields | request.settings)
        is_ours = self._most_output and request.settings.keys().isdisjoint(_OUTPUT_LIMITS)
        if is_ours and Quirk.MESSAGES in quirks:
            request = replace(
                request, settings=request.settings | {"max_tokens": self._most_output}
            )
        return apis.encode(self.endpoint.model, request, quirks, stream)

    async def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        """Try once. A failure suggests only the quirks that would change what was sent."""
        quirks, stream, attempts.waiting_on = attempts.quirks, bool(emit), None
        api, body = apis.api_for(quirks), self.encode(request, quirks, stream)
        reader = api.reader(request, emit)
        if attempts.relayed:
            reader.relay(attempts.relayed, api.path)
        try:
            if not self.endpoint.url:  # an embedded model's limit can be read before any request
                await self._losses.learn_context()
            seen = images.as_seen(request, quirks)
            await self._losses.check_images(seen)
            await self._send(api.path, body, reader, attempts.spent)
            # A schema is no part of the prompt, so it must not count against the context.
            prompt = request.schema and self.encode(replace(request, schema=None), quirks, stream)
            await self._losses.check_history(seen, prompt or body, reader)
            if is_plainer := has_plainer_schemas(quirks):
                reader.restore = partial(as_meant, request=request, quirks=quirks)
            reply = reader.reply(attempts.has_called_natively)
            if request.answer_tool and is_plainer:
                reply.text = answer_as_meant(reply.text, request, quirks)
            attempts.doubt, attempts.lacks_call = reader.doubt, reader.lacks_call
            has_calls = reply.calls or reader.doubt
            if request.offer.functions and not has_calls and Quirk.PROMPTED not in quirks:
                await self._losses.check_tools(body, reader)
        except Failure as failure:
            if emit and reader.has_shown:
                emit(Discard("the reply is being asked for again"))
            if most := failure.most_output:
                self._most_output = min(most, self._most_output or most)
                if self.encode(request, quirks, stream) != body:
                    return await self.reply(request, attempts, emit)
            if api is not apis.CHAT and (failure.status in (404, 405, 501) or reader.is_foreign):
                failure.suggests = [Quirk.CHAT_ONLY]
            failure.suggests = [
                quirk
                for quirk in failure.suggests
                if quirk not in self.profile.forbidden
                and self.encode(request, quirks | {quirk}, stream) != body
            ]
            raise
        reply.model = self.endpoint.model
        return reply

    async def _send(
        self, path: str, body: bytes, reader: Reader, spent: list[RequestUsage]
    ) -> None:
        """Read the whole reply. Its usage goes into `spent`, unless it failed at no cost."""
        usage, is_read = reader.usage, False
        usage.started = time.time()
        try:
            try:
                await self.transport.post(path, body, reader.receive)
            except Failure as failure:
                # A connection that breaks after the last word has lost nothing.
                is_whole = failure.kind is Kind.DROPPED and reader.finish
                if not is_whole and not reader.salvage(failure.generation):
                    raise
            reader.close()
            is_read = True
        finally:
            if is_read or usage.input_tokens or usage.output_tokens:
                spent.append(self._priced(usage))

    def _priced(self, usage: RequestUsage) -> RequestUsage:
        provider = self.endpoint.provider
        usage.seconds, usage.model = time.time() - usage.started, usage.model or self.endpoint.model
        usage.provider = provider.prices if provider else None
        if self.price:
            tokens = usage.cache_hit_tokens, usage.cache_miss_tokens, usage.output_tokens
            usage.charged = sum(n * rate for n, rate in zip(tokens, self.price, strict=True)) / 1e6
        return usage
