"""What is known of an endpoint, and how it is learned from refusals.

Invariants:
- Only a guess that led to a reply is kept, and only for an hour.
- A quirk that takes something away holds only for requests like the refused one: with the same
  fields, and with the same tools if those may be the cause. So it harms no other agent.
"""

import logging
import time
import warnings

from toolhand.messages import Emit, Reply, Request
from toolhand.messages.media import Image
from toolhand.model.protocol import Attempts, Replier
from toolhand.model.window import Window, media_in
from toolhand.wire.encoding import Json, cached_tools, encode
from toolhand.wire.failure import Failure
from toolhand.wire.quirks import Quirk, Quirks

LIFETIME = 3600  # seconds
_MAX_CASES = 4096
_WARNINGS = {
    Quirk.NO_STRICT: "refuses strict tools; toolhand still checks every call",
    Quirk.NO_FORCED_CHOICE: "refuses tool_choice, so it is asked for in words",
    Quirk.NO_PARALLEL_FIELD: "refuses parallel_tool_calls, so it is left out",
    Quirk.NO_EFFORT: "refuses this reasoning_effort, so it is left out",
    Quirk.NO_TOP_K: "refuses top_k, so it is left out",
}
_PLAINER = {Quirk.PLAIN_SCHEMAS, Quirk.FLAT_SCHEMAS}
_TAKE_AWAY = {*_WARNINGS, Quirk.PROMPTED, Quirk.RESPONSES, Quirk.NO_STREAM, Quirk.NO_SCHEMA}
_TAKE_AWAY |= {Quirk.NO_REASONING, Quirk.NO_SIGNATURES, Quirk.NO_STREAM_OPTIONS, *_PLAINER}
_BAD_IMAGES = {Quirk.BAD_EARLIER_IMAGE, Quirk.BAD_IMAGE}
_TAKE_AWAY |= _BAD_IMAGES
# Fields that have no bearing on what else an endpoint accepts.
_HARMLESS = {"temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "seed"}
_HARMLESS |= {"max_tokens", "max_completion_tokens", "stop", "user", "metadata", "prompt_cache_key"}


class Profile:
    def __init__(self, model: str, given: Quirks, forbidden: Quirks, context: int | None) -> None:
        self.given, self.forbidden, self.window = given, forbidden, Window(context)
        self._model = model
        self._forget()

    def quirks_for(self, request: Request) -> Quirks:
        if time.monotonic() > self._expires:
            self._forget()
        if not self._cases:
            return self.shared
        found = [q for q, cases in self._cases.items() if not cases.isdisjoint(_cases(request, q))]
        return self.shared.union(found)

    def learn(self, request: Request, attempts: Attempts) -> None:
        """Keep the guesses that led to a reply."""
        if request.offer.functions and Quirk.PROMPTED not in attempts.quirks:
            self._has_taken_tools = True
        for quirk, refusal in attempts.guesses.items():
            if quirk not in self.quirks_for(request):
                self._announce(quirk, refusal, request)
            if quirk not in _TAKE_AWAY or refusal.is_certain:
                self.shared |= {quirk}
            elif len(cases := self._cases.setdefault(quirk, set())) < _MAX_CASES:
                wide, narrow = _cases(request, quirk)
                is_contradicted = quirk is Quirk.PROMPTED and self._has_taken_tools
                cases.add(narrow if refusal.is_about_one_tool or is_contradicted else wide)

    def assume(self, quirk: Quirk) -> None:
        """Take a quirk that no refusal will reveal."""
        self.given |= {quirk}
        self.shared |= {quirk}

    def _announce(self, quirk: Quirk, refusal: Failure, request: Request) -> None:
        logging.getLogger("toolhand").info("%s has the quirk %s.", self._model, quirk)
        warning = _WARNINGS.get(quirk)
        if quirk is Quirk.PROMPTED and refusal.is_about_one_tool:
            warning = "refuses this agent's tools as they are, so they go in the prompt"
        if quirk in _PLAINER and any(f.get("strict") for f in request.offer.functions):
            warning = _WARNINGS[Quirk.NO_STRICT]
        if warning:
            warnings.warn(f"{self._model} {warning}.", stacklevel=2)

    def _forget(self) -> None:
        self.shared, self._has_taken_tools = self.given, False
        self._cases: dict[Quirk, set[int]] = {}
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


def _cases(request: Request, quirk: Quirk) -> tuple[int, int]:
    """Keys for the requests that are like this one: with any tools, and with these tools."""
    if quirk in _BAD_IMAGES:  # only the same images are like these
        same = hash(tuple(_identity(one) for one in media_in(request.transcript.messages)))
        return same, same
    offer, choice = request.offer, request.choice
    fields = {name: value for name, value in request.settings.items() if name not in _HARMLESS}
    forced = quirk is Quirk.NO_FORCED_CHOICE and (choice in offer.schemas or choice)
    wide = hash((encode(fields), forced, bool(offer.functions)))
    return wide, hash((wide, cached_tools(request, __name__, lambda: encode(offer.functions))))


def _identity(media: Image | Json) -> bytes:
    return media.data if isinstance(media, Image) else encode(media)
