"""Decides which of a small model's drafted calls go on to the driver."""

from toolhand.messages import Call, Request
from toolhand.model.guide.asides import Asides
from toolhand.model.guide.evidence import Evidence, values_of
from toolhand.model.guide.leads import Leads
from toolhand.model.guide.rewriting import Rewriting
from toolhand.support.lenient import dumps
from toolhand.wire.encoding import Json


class Checks:
    def __init__(
        self,
        request: Request,
        evidence: Evidence,
        leads: Leads,
        rewriting: Rewriting,
        asides: Asides,
    ) -> None:
        self._reads, self._evidence, self._leads = request.reads, evidence, leads
        self._rewriting, self._asides = rewriting, asides

    async def passing(self, calls: list[Call], is_second_best: bool) -> list[Call]:
        """The calls up to the first that is unfit, or that may need an earlier one's result."""
        evidence, reads, kept = self._evidence, self._reads, list[Call]()
        for call in calls:
            if evidence.invented(call):
                await self._asides.translate()
            if await self._is_unasked_change(call):
                break
            is_guess = call.name != calls[0].name and bool(evidence.invented(call))
            is_early = calls[0].name in reads and call.name not in reads
            if is_guess or is_early or (values := self._grounded(call, not kept)) is None:
                break
            if values != values_of(call):
                call = call.mended(dumps(values))
            if evidence.is_repeat(call) or any(
                (call.name, call.arguments) == (c.name, c.arguments) for c in kept
            ):
                continue
            is_checked = any(other.name == call.name for other in kept)
            verdict = is_checked or self._is_due(call) or evidence.verdict(call, is_second_best)
            if not (await self._asides.fits(call.name) if verdict is None else verdict):
                break
            kept.append(call)
        return kept

    def _grounded(self, call: Call, is_first: bool) -> Json | None:
        """The arguments to use. A change to an unread file may guess, as it is drafted again."""
        read = is_first and self._rewriting.read_before(call)
        if read and not self._rewriting.present(call) and not self._evidence.invented(read):
            return values_of(call)
        return self._evidence.grounded(call)

    def _is_due(self, call: Call) -> bool:
        """Whether this is the call that the latest read was made for. It was chosen before."""
        if not (waiting := self._evidence.waiting):
            return False
        if read := self._rewriting.present(waiting):
            return read == self._rewriting.present(call)
        return waiting.name == call.name and self._evidence.uses_a_result(call)

    async def _is_unasked_change(self, call: Call) -> bool:
        """Whether this is a change that the user cannot have asked for."""
        called = {result.call.name for result in self._evidence.results}
        if call.name in self._reads:
            return False
        if not called:
            return bool(self._rewriting.read_before(call)) and self._leads.is_only_question()
        if call.name in called:
            return False
        if self._evidence.waiting:
            return False
        if self._leads.is_only_question():
            return True
        if self._leads.has_work_left() or self._leads.asks_for_more():
            return False
        return not (await self._asides.translate() and self._leads.asks_for_more())
