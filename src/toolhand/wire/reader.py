"""Builds one clean reply from an endpoint's bytes. A subclass knows one API's documents."""

import re
from typing import Any

import msgspec
from msgspec.structs import replace

from toolhand.messages import Call, Delta, Discard, Emit, Reasoning, Reply, Request, Text
from toolhand.messages.names import resolve
from toolhand.messages.usage import RequestUsage
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.fragments import Fragments, check_count
from toolhand.wire.sse import DONE, EventParser
lazy from toolhand.wire.dialects.scanner import Scanner

_INTERRUPTED = {"error", "abort", "aborted", "insufficient_system_resource", "network_error"}
_INTERRUPTED |= {"malformed_function_call", "cancelled", "failed"}
_FILTERED = {"content_filter", "sensitive", "safety"}
_CUT = {"length", "max_tokens", "max_output_tokens", "model_length"}
# Text without these has no markup, and the scanner need not even be imported.
_MAYBE_MARKUP = re.compile(r"[<\[{`~◁>]|to=|assistantfinal")


class Reader:
    def __init__(self, request: Request, emit: Emit | None) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.fragments = Fragments(request.offer.schemas)
        self.echo: dict[str, Any] = {}
        self.usage = RequestUsage()
        self.finish = self.fingerprint = ""
        self.done = self.has_shown = False
        self._request, self._emit = request, emit
        self._framing = EventParser()
        self._documents = self._text_fed = self._reasoning_fed = 0
        self._shown: list[str] = []
        self._shown_thought = 0
        self._live = self._scanner() if emit else None

    def take(self, document: bytes) -> None:
        raise NotImplementedError

    def settle(self) -> None:
        """Complete `echo`, once every document is in."""

    def receive(self, chunk: bytes) -> bool:
        self._take_all(self._framing.feed(chunk))
        if self._live:
            self._show_reasoning()
            if piece := "".join(self.text[self._text_fed :]):
                self._text_fed = len(self.text)
                for delta in self._live.feed(piece):
                    self._show(delta)
        return self.done

    def _take_all(self, documents: list[bytes]) -> None:
        for document in documents:
            if document.startswith(b"{"):
                self._documents += 1
                try:
                    self.take(document)
                except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
                    # Skipping it could drop the middle of an argument.
                    raise Failure(f"Part of the reply is unreadable: {error}") from None
            elif document == DONE:
                self.done = True
            elif document.startswith(b"["):
                raise Failure.from_body(document)

    def salvage(self, generation: str) -> bool:
        """Take as the reply a call that the server could not parse and quoted, as Groq does."""
        calls = self._scanner().read(generation).calls if generation else []
        if not calls or any(call.problem for call in calls):
            return False
        self.text, self.fragments = [generation], Fragments(())
        self._framing, self._documents, self.finish = EventParser(), 1, "stop"
        return True

    def close(self) -> None:
        """Take what is left, once the last byte has come."""
        self._take_all(self._framing.finish())

    def reply(self) -> Reply:
        """The reply, after `close`. One that cannot be used raises Failure."""
        self.settle()
        calls = self.fragments.calls()
        self._check_ending(calls)
        text, thought = "".join(self.text), ""
        reasoning = "".join(self.reasoning)
        written: list[Call] = []
        if _MAYBE_MARKUP.search(text):
            scanned = self._scanner().read(text)
            text, thought = "".join(scanned.answer), "".join(scanned.reasoning)
            text = text.strip() if scanned.had_markup else text
            written = scanned.calls or ([] if text or calls else scanned.last_calls)
        if not (text.strip() or calls or written) and (thought or reasoning):
            ending = self._scanner().read(thought or reasoning).last_calls
            written = [call for call in ending if not call.problem]
        calls = self._merge(calls, written)
        cut = self.finish in _CUT
        if not (text.strip() or calls):
            if cut:
                raise Failure("No answer came within max_tokens", Kind.OUT_OF_TOKENS)
            raise Failure("The reply was empty", Kind.EMPTY)
        if cut:
            problem = "the reply reached its token limit, so send less at a time"
            calls = [replace(call, problem=problem) for call in calls]
        self._show_rest(text, thought)
        return Reply(text, calls, reasoning or thought.strip() or None, self.echo, cut=cut)

    def _check_ending(self, calls: list[Call]) -> None:
        if not self._documents:
            beginning = self._framing.beginning.decode(errors="replace")
            raise Failure(f"The reply is not an API's; check the base URL. It began {beginning!r}")
        if self.finish in _INTERRUPTED:
            raise Failure(f"The reply was interrupted ({self.finish})")
        if self.finish in _FILTERED:
            raise Failure("The provider's content filter stopped the reply", Kind.REFUSED)
        ended = self.finish or self.done or self._framing.is_whole
        # With no finish reason, empty arguments may be arguments that never arrived.
        unsure = any(
            call.problem or (call.arguments == "{}" and self._has_parameters(call))
            for call in calls
        )
        if (not ended and not calls) or (unsure and not (self.finish or self._framing.is_whole)):
            raise Failure("The reply broke off")

    def _has_parameters(self, call: Call) -> bool:
        return bool(self._request.offer.schemas.get(call.name, {}).get("properties", True))

    def _merge(self, calls: list[Call], written: list[Call]) -> list[Call]:
        check_count(len(calls) + len(written))
        calls = list(map(self._named, calls))
        if not written:
            return calls
        # Text beside a native call to the same tool is a copy of it, or a draft.
        native, named = {call.name for call in calls}, map(self._named, written)
        once = {(c.name, c.arguments, c.problem): c for c in named if c.name not in native}
        return calls + [call for call in once.values() if not (calls and call.problem)]

    def _named(self, call: Call) -> Call:
        name = resolve(call.name, self._request.offer.schemas) or call.name[:128] or "unnamed"
        return call if name == call.name else replace(call, name=name)

    def _scanner(self) -> Scanner:
        transcript = self._request.transcript
        return Scanner(self._request.offer.schemas, transcript.quotes, transcript.prompt_before())

    def _show(self, delta: Delta) -> None:
        if isinstance(delta, Text):
            self._shown.append(delta.text)
        elif isinstance(delta, Discard):
            self._shown, self._shown_thought, self._reasoning_fed = [], 0, 0
        else:
            self._shown_thought += len(delta.text)
        self.has_shown = True
        if self._emit:
            self._emit(delta)

    def _show_reasoning(self) -> None:
        if self._emit and (piece := "".join(self.reasoning[self._reasoning_fed :])):
            self._reasoning_fed, self.has_shown = len(self.reasoning), True
            self._emit(Reasoning(piece))

    def _show_rest(self, text: str, thought: str) -> None:
        if not self._emit:
            return
        shown = "".join(self._shown)
        if not text.startswith(shown):
            shown = shown.strip()
        if not text.startswith(shown):
            self._show(Discard("that was not the answer"))
            shown = ""
        self._show_reasoning()
        if rest := thought[self._shown_thought :]:
            self._show(Reasoning(rest))
        if rest := text[len(shown) :]:
            self._show(Text(rest))
