"""What is known of an endpoint, and how it is learned from refusals.

Invariants:
- Only a guess that led to a reply is kept, and only for an hour.
- A quirk that takes something away is shared only if nothing in its request can have caused the
  refusal. Otherwise it holds for those tools and fields alone, so it harms no other agent.
"""

import logging
import time
import warnings
from weakref import WeakKeyDictionary

import msgspec

from toolhand.messages import Emit, Offer, Reply, Request
from toolhand.model.protocol import Attempts, Replier
from toolhand.model.window import Window
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk, Quirks

LIFETIME = 3600  # seconds
_MAX_CASES = 256  # sets of fields, for one set of tools
_WARNINGS = {
    Quirk.NO_STRICT: "refuses strict tools; toolhand still checks every call",
    Quirk.NO_FORCED_CHOICE: "refuses tool_choice, so it is asked for in words",
    Quirk.NO_PARALLEL_FIELD: "refuses parallel_tool_calls, so it is left out",
}
_TAKE_AWAY = {*_WARNINGS, Quirk.PROMPTED, Quirk.NO_STREAM, Quirk.NO_SCHEMA}
_TAKE_AWAY |= {Quirk.NO_REASONING, Quirk.NO_SIGNATURES, Quirk.NO_STREAM_OPTIONS}
# Fields that have no bearing on what else an endpoint accepts.
_SAMPLING = {"temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop", "user"}


class Profile:
    def __init__(self, model: str, given: Quirks, forbidden: Quirks, context: int | None) -> None:
        self.given, self.forbidden, self.window = given, forbidden, Window(context)
        self._model = model
        self._forget()

    def quirks_for(self, request: Request) -> Quirks:
        if time.monotonic() > self._expires:
            self._forget()
        if self._own and (cases := self._own.get(request.offer)):
            return self.shared | cases.get(_case_of(request), frozenset())
        return self.shared

    def learn(self, request: Request, attempts: Attempts) -> None:
        """Keep the guesses that led to a reply."""
        if request.offer.functions and Quirk.PROMPTED not in attempts.quirks:
            self._has_taken_tools = True
        for quirk, refusal in attempts.guesses.items():
            is_new, case = quirk not in self.quirks_for(request), _case_of(request)
            is_contradicted = quirk is Quirk.PROMPTED and self._has_taken_tools
            may_be_own = case or refusal.is_about_one_tool or is_contradicted
            if quirk in _TAKE_AWAY and may_be_own and not refusal.is_certain:
                cases = self._own.setdefault(request.offer, {})
                if len(cases) >= _MAX_CASES:
                    cases.clear()
                cases[case] = cases.get(case, frozenset()) | {quirk}
            else:
                self.shared |= {quirk}
            if is_new:
                self._announce(quirk, refusal)

    def _announce(self, quirk: Quirk, refusal: Failure) -> None:
        logging.getLogger("toolhand").info("%s has the quirk %s.", self._model, quirk)
        warning = _WARNINGS.get(quirk)
        if quirk is Quirk.PROMPTED and refusal.is_about_one_tool:
            warning = "refuses this agent's tools as they are, so they go in the prompt"
        if warning:
            warnings.warn(f"{self._model} {warning}.", stacklevel=2)

    def _forget(self) -> None:
        self.shared, self._has_taken_tools = self.given, False
        self._own: WeakKeyDictionary[Offer, dict[bytes, Quirks]] = WeakKeyDictionary()
        self._expires = time.monotonic() + LIFETIME


class Adapting:
    """Asks again with the quirk that a refusal suggests, and has the profile learn from it."""

    def __init__(self, inner: Replier, profile: Profile) -> None:
        self._inner, self._profile = inner, profile

    async def reply(self, request: Request, attempts: Attempts, emit: Emit | None) -> Reply:
        while True:
            try:
                reply = await self._inner.reply(request, attempts, emit)
            except Failure as failure:
                if not failure.suggests:
                    raise
                # A guess that met the same refusal again has shown nothing.
                guesses = {q: f for q, f in attempts.guesses.items() if f.args != failure.args}
                attempts.guesses = guesses | {failure.suggests[0]: failure}
                attempts.quirks |= {failure.suggests[0]}
            else:
                self._profile.learn(request, attempts)
                return reply


def _case_of(request: Request) -> bytes:
    """The request's own fields that may have caused a refusal. Empty if it has none."""
    fields = {name: value for name, value in request.settings.items() if name not in _SAMPLING}
    return msgspec.json.encode(fields) if fields else b""
