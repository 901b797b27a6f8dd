"""Several models in order. A request moves on from one that has an outage."""

import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from toolhand.errors import EndpointError, UsageError
from toolhand.model.model import Model

type Models = Model | str | Sequence[Model | str] | None

REST = 30  # seconds after an outage, in which a model is tried last


class Fallback:
    def __init__(self, models: Models) -> None:
        listed: list[Any] = list(models) if isinstance(models, list | tuple) else [models]
        is_known = all(isinstance(one, Model | str) for one in listed)
        if models is not None and not (listed and is_known):
            raise UsageError(
                "The model must be a name, a Model, or a list of them. Tools go in tools=."
            )
        *earlier, last = listed
        # Moving on is quicker than waiting, so those before the last are retried only once.
        self.models: list[Model] = [
            Model(one, retries=1) if isinstance(one, str) else one for one in earlier
        ]
        self.models.append(last if isinstance(last, Model) else Model(last))
        self.secrets = [secret for model in self.models for secret in model.secrets]
        self._down_until: dict[Model, float] = {}

    def in_order(self) -> list[Model]:
        if not self._down_until:
            return self.models
        now = time.monotonic()
        return sorted(self.models, key=lambda model: self._down_until.get(model, 0) > now)

    def first_answer[T](self, ask: Callable[[Model], Awaitable[T]]) -> Awaitable[T]:
        return ask(self.models[0]) if len(self.models) == 1 else self._in_turn(ask)

    async def _in_turn[T](self, ask: Callable[[Model], Awaitable[T]]) -> T:
        outages = []
        for model in self.in_order():
            try:
                return await ask(model)
            except EndpointError as error:
                if not error.is_outage:
                    raise
                self._down_until[model] = time.monotonic() + REST
                logging.getLogger("toolhand").warning("%s has an outage: %s", model.name, error)
                outages.append((model, error))
        said = " ".join(f"{model.name}: {error}" for model, error in outages)
        every = EndpointError(f"Every model failed. {said}", outages[-1][1].status)
        every.is_outage, every.affects_all = True, all(error.affects_all for _, error in outages)
        raise every
