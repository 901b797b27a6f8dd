"""Tokens and cost, for one request and for many."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, structs
lazy import genai_prices


class RequestUsage(Struct, omit_defaults=True):
    id: str = ""
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0  # reasoning included
    reasoning_tokens: int = 0
    cache_hit_tokens: int = 0
    provider: str | None = None  # whose price list applies
    charged: float | None = None  # from the endpoint, or from Model(price=…)
    started: float = 0
    seconds: float = 0
    cache_write_tokens: int = 0  # the misses that were stored, which can cost more

    @property
    def cache_miss_tokens(self) -> int:
        return self.input_tokens - self.cache_hit_tokens

    @property
    def cost(self) -> float | None:
        """US dollars, or None where the price is unknown."""
        if self.charged is not None or not self.provider:
            return self.charged
        when = datetime.fromtimestamp(self.started, UTC)
        if self.provider == "deepseek" and when.weekday() >= 5:
            when = when.replace(hour=12)  # weekends are off-peak, which the price list misses
        tokens = genai_prices.Usage(
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cache_read_tokens=self.cache_hit_tokens,
            cache_write_tokens=max(0, min(self.cache_write_tokens, self.cache_miss_tokens)),
        )
        model = self.model.removeprefix("models/")  # as Gemini lists them
        try:
            price = genai_prices.calc_price(
                tokens, model, provider_id=self.provider, genai_request_timestamp=when
            )
        except LookupError, ValueError:
            return None
        return float(price.total_price)

    def count(self, usage: dict[str, Any]) -> None:
        """Take the counts from a `usage` object of any API."""
        total = _counts(usage)
        given = _counts(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
        made = _counts(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
        self.input_tokens = total.get("prompt_tokens") or total.get("input_tokens", 0)
        self.output_tokens = total.get("completion_tokens") or total.get("output_tokens", 0)
        self.reasoning_tokens = made.get("reasoning_tokens") or made.get("thinking_tokens", 0)
        self.cache_hit_tokens = (
            total.get("prompt_cache_hit_tokens")
            or total.get("cached_tokens")
            or total.get("cache_read_input_tokens")
            or given.get("cached_tokens", 0)
        )
        writes = total.get("cache_creation_input_tokens")
        self.cache_write_tokens = writes or given.get("cache_write_tokens", 0)
        unlisted = total.get("total_tokens", 0) - self.input_tokens - self.output_tokens
        if unlisted > 0 and self.input_tokens:
            cached = self.cache_hit_tokens + self.cache_write_tokens
            if unlisted == cached:  # counted as Claude does
                self.input_tokens += unlisted
            else:  # Gemini and xAI leave thinking out of the output, though it is paid for as such
                self.output_tokens += unlisted
                self.reasoning_tokens = self.reasoning_tokens or unlisted
        if isinstance(cost := usage.get("cost"), int | float):
            self.charged = cost + _paid_upstream(usage, cost)


def _paid_upstream(usage: dict[str, Any], cost: float) -> float:
    """What the user's own key paid behind OpenRouter, whose `cost` is then only its fee."""
    details = usage.get("cost_details")
    upstream = details.get("upstream_inference_cost") if isinstance(details, dict) else None
    if isinstance(upstream, int | float) and usage.get("is_byok", upstream > cost):
        return upstream
    return 0


def _counts(fields: object) -> dict[str, int]:
    """The sensible counts in an object."""
    if not isinstance(fields, dict):
        return {}
    return {key: n for key, n in fields.items() if type(n) is int and 0 < n < 2**53}


class Usage:
    """The total of `requests`."""

    def __init__(self, requests: Sequence[RequestUsage]) -> None:
        self.requests = list(requests)
        self.input_tokens = self.output_tokens = self.reasoning_tokens = self.cache_hit_tokens = 0
        for request in requests:
            self.input_tokens += request.input_tokens
            self.output_tokens += request.output_tokens
            self.reasoning_tokens += request.reasoning_tokens
            self.cache_hit_tokens += request.cache_hit_tokens
        self.cache_miss_tokens = self.input_tokens - self.cache_hit_tokens

    @property
    def cost(self) -> float | None:
        """US dollars, or None if any request's price is unknown."""
        costs = [request.cost for request in self.requests]
        return None if None in costs else sum(filter(None, costs), 0.0)

    @property
    def cache_write_tokens(self) -> int:
        return sum(request.cache_write_tokens for request in self.requests)

    def merged(self) -> list[RequestUsage]:
        """The same totals in one record, or in none if there was no request."""
        counts = self.input_tokens, self.output_tokens, self.reasoning_tokens, self.cache_hit_tokens
        return [
            RequestUsage("", last.model, *counts, charged=self.cost) for last in self.requests[-1:]
        ]

    def to_dict(self) -> dict[str, Any]:
        requests = [structs.asdict(one) | {"cost": one.cost} for one in self.requests]
        return vars(self) | {"cost": self.cost, "requests": requests}

    def __repr__(self) -> str:
        counts = {**vars(self), "requests": len(self.requests)}
        return f"Usage({', '.join(f'{name}={count}' for name, count in counts.items())})"
