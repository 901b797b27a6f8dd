"""Builds one clean reply from an endpoint's bytes. A subclass knows one API's documents."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import batched
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolhand.messages import Call, Delta, Discard, Draft, Emit, Reasoning, Reply, Request, Text
from toolhand.messages.names import resolve
from toolhand.messages.usage import RequestUsage
from toolhand.wire.failure import Failure, Kind
from toolhand.wire.fragments import Fragments, check_count
from toolhand.wire.relayed import BlockEnd, Relayed
from toolhand.wire.sse import DONE, EventParser
from toolhand.wire.surrogates import SplitPairs
lazy from toolhand.wire.dialects.scanner import Scanner
lazy from toolhand.wire.dialects.setting import Setting

# Finish reasons. One that is in none of these sets is taken for an interruption.
_CALLED = {"tool_calls", "tool_call", "tool_use", "function_call"}
_WHOLE = {"", "stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "end_of_turn"}
_WHOLE |= {"complete", "completed", "done", "finished", "normal", "success", "null", "none"}
_WINDOW_FULL = {"model_context_window_exceeded", "context_length_exceeded", "model_length"}
_CUT = {"length", "max_tokens", "max_output_tokens", *_WINDOW_FULL}
_FILTERED = {"content_filter", "content_filtered", "sensitive", "safety", "recitation", "refusal"}
_FILTERED |= {"blocklist", "prohibited_content", "spii", "guardrail_intervened"}
_DECLINED = {"content_filter", "refusal"}  # those that the APIs which we serve have too
_USABLE = _WHOLE | _CALLED | _CUT
# Text without these has no markup, and the scanner need not even be imported.
_SIGNS_OF_MARKUP = "<", "[", "{", "◁", "```tool", "assistantfinal"
_FEW, _BATCH = 4, 64  # documents. A batch with one that is unusual is read one by one.


class Doubt(Struct, frozen=True):
    """Calls in a reply's text that may only be shown. The reply is held back until `settle`."""

    calls: list[Call]
    settle: Callable[[bool], Reply]  # takes whether they were meant


class Reader:
    def __init__(self, request: Request, emit: Emit | None) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.refusal = self.text  # only a proxy's client gets it apart
        self.fragments = Fragments(request.offer.schemas)
        self.echo: dict[str, Any] = {}
        self.usage = RequestUsage()
        self.finish = self.fingerprint = ""
        self.done = self.has_shown = self.lacks_call = False
        self.is_foreign = False  # the reply is not in this API at all
        self.doubt: Doubt | None = None
        self.restore: Callable[[list[Call]], list[Call]] = list  # from a plainer schema's spelling
        self._request, self._emit = request, emit
        self._relayed: Relayed | None = None
        self._notes_unknown = False
        self._framing, self._pairs = EventParser(), SplitPairs()
        self._documents = self._text_fed = self._reasoning_fed = self._draft_fed = 0
        self._shown: list[str] = []
        self._shown_thought = 0
        self._live: Scanner | None = None

    def take(self, document: bytes) -> None:
        """Take one document. Decode all of it first, since one that fails is mended and retaken."""
        raise NotImplementedError

    def take_together(self, documents: Sequence[bytes]) -> bool:
        """Take all of the documents, if there is a quicker way than `take`, or else none."""
        return False

    def settle(self) -> None:
        """Complete `echo`, once every document is in."""

    def note_unknown(self, document: dict[str, Any], relayed: Relayed) -> None:
        """Keep what `take` has passed over."""

    def relay(self, relayed: Relayed, path: str) -> None:
        """Read for a proxy's client. `path` is that of the endpoint's API."""
        self._relayed, self._notes_unknown = relayed, relayed.path == path
        self.refusal = []
        relayed.begin()

    def receive(self, chunk: bytes) -> bool:
        self._take_all(self._framing.feed(chunk))
        self._show_news()
        return self.done

    def end_block(self, block: dict[str, Any]) -> None:
        """Show all that came before the next block, and tell a client of the same API."""
        self._show_news()
        if self._emit and self._notes_unknown:
            self._emit(BlockEnd("", block))

    def _show_news(self) -> None:
        if self._emit:
            self._show_reasoning()
            if piece := "".join(self.text[self._text_fed :]):
                self._text_fed = len(self.text)
                self._live = self._live or Scanner(Setting(self._request, any(self.reasoning)))
                for delta in self._live.feed(piece):
                    self._show(delta)
            if self._request.answer_tool:
                self._show_draft(self._emit)

    def _take_all(self, documents: list[bytes]) -> None:
        if len(documents) < _FEW or self._notes_unknown:
            self._take_each(documents)
            return
        for batch in batched(documents, _BATCH, strict=False):
            if not (self._documents and self.take_together(batch)):
                self._take_each(batch)

    def _take_each(self, documents: Sequence[bytes]) -> None:
        for document in documents:
            if document.startswith(b"{"):
                self._documents += 1
                try:
                    try:
                        self.take(document)
                    except msgspec.DecodeError:
                        self.take(self._pairs.rejoin(document))
                except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
                    # Skipping it could drop the middle of an argument.
                    raise Failure(f"Part of the reply is unreadable: {error}") from None
                if self._relayed and self._notes_unknown:
                    self._note(document, self._relayed)
            elif document == DONE:
                self.done = True
            elif document.startswith(b"["):
                raise Failure.from_body(document)

    def _note(self, document: bytes, relayed: Relayed) -> None:
        relayed.id, relayed.model = relayed.id or self.usage.id, relayed.model or self.usage.model
        with suppress(msgspec.DecodeError, UnicodeError):  # such as half of an emoji
            self.note_unknown(msgspec.json.decode(document), relayed)

    def salvage(self, generation: str) -> bool:
        """Take as the reply a call that the server could not parse and quoted, as Groq does."""
        calls = Scanner(Setting(self._request)).read(generation).calls if generation else []
        if not calls or any(call.problem for call in calls):
            return False
        self.text, self.fragments = [generation], Fragments(())
        self._framing, self._documents, self.finish = EventParser(), 1, "tool_calls"
        return True

    def close(self) -> None:
        """Take what is left, once the last byte has come."""
        self._take_all(self._framing.finish())

    def reply(self, has_called_natively: Callable[[], bool] = bool) -> Reply:
        """The reply, after `close`. One that cannot be used raises Failure.

        If this sets `doubt`, the reply has those calls as mere text, and is not yet all shown.
        """
        self.settle()
        native = list(map(self._named, self.fragments.calls()))
        text = "".join(self.text)
        if self._relayed and (self.finish in _DECLINED or any(self.refusal)):
            self._relayed.refusal = "".join(self.refusal)
            scan = Scanner(Setting(self._request, any(self.reasoning), False, True)).read(text)
            self._show_rest(text := scan.text(with_calls=False), "".join(scan.reasoning))
            return Reply(text, [], "".join(self.reasoning) or None, self.echo)
        self._check_ending(native)
        if not _may_have_markup(text):
            return self._conclude(text, "", native)
        has_calls, is_cut = bool(native) or self.finish in _CALLED, self.finish in _CUT
        scan = Scanner(Setting(self._request, any(self.reasoning), has_calls, is_cut)).read(text)
        thought = "".join(scan.reasoning)
        written = self._beside(native, scan.calls)

        def settle(is_meant: bool) -> Reply:
            calls = native + written if is_meant else native
            return self._conclude(scan.text(with_calls=not is_meant), thought, calls)

        if not written or (not native and self.finish in _CALLED):
            return settle(True)
        is_off = self._request.choice == "none" and not self._request.schema
        if is_cut or is_off:  # nothing will run, so nothing is asked
            return settle(scan.ends_in_calls if is_cut else not scan.is_doubtful)
        is_forced = self._request.choice != "auto"
        if not (scan.is_doubtful or native or (not is_forced and has_called_natively())):
            return settle(True)
        self.doubt = Doubt(written, settle)
        return Reply(scan.text(with_calls=True), native, "".join(self.reasoning) or None, self.echo)

    def _conclude(self, text: str, thought: str, calls: list[Call]) -> Reply:
        reasoning, cut = "".join(self.reasoning), self.finish in _CUT
        if not (text.strip() or calls):
            calls = self._calls_that_end(thought or reasoning)
        if not (text.strip() or calls):
            if self.finish in _WINDOW_FULL:
                raise Failure(f"The context is full ({self.finish})", Kind.OVERFLOW)
            if not (self._relayed and self._relayed.takes_empty(self._request, cut)):
                if cut:
                    raise Failure("No answer came within max_tokens", Kind.OUT_OF_TOKENS)
                raise Failure("The reply was empty", Kind.EMPTY)
        if cut and calls and self._relayed and self._relayed.takes_cut():
            calls = []
        elif cut:
            problem = "the reply reached its token limit, so send less at a time"
            calls = [replace(call, problem=problem) for call in calls]
        self.lacks_call = self.finish in _CALLED and not calls and self._may_call()
        self._show_rest(text, thought)
        reasoned = reasoning or thought.strip() or None
        return Reply(text, self.restore(calls), reasoned, self.echo, cut=cut)

    def _may_call(self) -> bool:
        return bool(self._request.offer.functions) and self._request.choice != "none"

    def _calls_that_end(self, reasoning: str) -> list[Call]:
        """The calls of a model that forgot to close its reasoning first."""
        if not _may_have_markup(reasoning):
            return []
        scan = Scanner(Setting(self._request, has_reasoning=True)).read(reasoning)
        return self._beside([], [call for call in scan.last_calls if not call.problem])

    def _check_ending(self, calls: list[Call]) -> None:
        if not self._documents:
            self.is_foreign = bool(self._framing.beginning)
            beginning = self._framing.beginning.decode(errors="replace")
            raise Failure(f"The reply is not an API's; check the base URL. It began {beginning!r}")
        if self.finish in _FILTERED:
            said = f"The provider's content filter stopped the reply ({self.finish})"
            failure = Failure(said, Kind.REFUSED)
            failure.is_filtered = self.finish in _DECLINED
            raise failure
        if self.finish not in _USABLE:
            raise Failure(f"The reply was interrupted ({self.finish})")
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

    def _beside(self, native: list[Call], written: list[Call]) -> list[Call]:
        """The written calls, once each. One to a tool that was called natively is a draft."""
        check_count(len(native) + len(written))
        called, named = {call.name for call in native}, map(self._named, written)
        once = {(c.name, c.arguments, c.problem): c for c in named if c.name not in called}
        return [call for call in once.values() if not (native and call.problem)]

    def _named(self, call: Call) -> Call:
        name = resolve(call.name, self._request.offer.schemas) or call.name[:128] or "unnamed"
        return call if name == call.name else replace(call, name=name)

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

    def _show_draft(self, emit: Emit) -> None:
        pieces = self.fragments.pieces_of(self._request.answer_tool)
        if piece := "".join(pieces[self._draft_fed :]):
            self._draft_fed, self.has_shown = len(pieces), True
            emit(Draft(piece))

    def _show_rest(self, text: str, thought: str) -> None:
        if not self._emit:
            return
        shown = "".join(self._shown)
        if not text.startswith(shown):
            shown = shown.strip()
        if not text.startswith(shown) or (self._shown_thought and not thought):
            self._show(Discard("that was not the answer"))
            shown = ""
        self._show_reasoning()
        if rest := thought[self._shown_thought :]:
            self._show(Reasoning(rest))
        if rest := text[len(shown) :]:
            self._show(Text(rest))


def _may_have_markup(text: str) -> bool:
    return any(map(text.__contains__, _SIGNS_OF_MARKUP))  # many times quicker than a pattern
