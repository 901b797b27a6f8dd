"""A session's facts as steps in time, for `show` to print or to draw."""

from dataclasses import dataclass, field, replace

from toolhand import Usage
from toolhand.cli.display.words import usage_line
from toolhand.messages import Call, Reply, User
from toolhand.session import facts as log
from toolhand.session.facts import Fact
from toolhand.support.lenient import dumps, loads
from toolhand.support.text import reveal

_LONGEST_GAP = 0.2  # seconds; a day spent waiting for a person would flatten every bar


@dataclass
class Entry:
    kind: str  # question, request, call, failed or note
    title: str
    parts: dict[str, str] = field(default_factory=dict)
    detail: str = ""
    start: float = 0
    seconds: float = 0


def steps_of(facts: list[tuple[float, Fact]]) -> list[Entry]:
    run = _Run()
    steps = [step for when, fact in facts for step in run.steps(when, fact)]
    for step in steps:
        step.parts = {name: text for name, text in step.parts.items() if text}
    _close_gaps(steps)
    return steps


class _Run:
    """The calls of a session, or of the run inside one call."""

    def __init__(self, is_inner: bool = False) -> None:
        self._calls: dict[str, Call] = {}
        self._inner: dict[str, _Run] = {}
        self._is_inner = is_inner

    def steps(self, when: float, fact: Fact) -> list[Entry]:
        calls = self._calls
        if isinstance(fact, log.Inside):
            inner = self._inner.setdefault(fact.id, _Run(is_inner=True))
            steps = [step for one in fact.facts for step in inner.steps(when, one)]
            return [replace(step, title=f"{calls[fact.id].name} › {step.title}") for step in steps]
        if isinstance(fact, Reply):
            calls |= {call.id: call for call in fact.calls}
            return _requests(fact, when) if fact.model or not self._is_inner else []
        if isinstance(fact, log.Finished):
            call = calls[fact.id]
            parts = {"written": call.written or "", "arguments": _readable(call)}
            parts["result"] = fact.text
            kind = "failed" if fact.failed else "call"
            return [Entry(kind, call.name, parts, "", when - fact.seconds, fact.seconds)]
        if isinstance(fact, log.Edited):
            call = calls[fact.id] = calls[fact.id].mended(fact.arguments)
            return [Entry("note", f"{call.name} edited", {"arguments": _readable(call)}, "", when)]
        if isinstance(fact, User) and not fact.automatic:  # an inner run's is its call's argument
            return [] if self._is_inner else [Entry("question", fact.labelled_text, start=when)]
        if isinstance(fact, log.Started | log.Configured | log.Ending | log.Scripted | log.Forked):
            return []
        return [replace(_note(fact, calls), start=when)]


def _readable(call: Call) -> str:
    """The call's arguments without escapes, which some endpoints use for all Chinese."""
    return dumps(loads(call.arguments))


def _requests(reply: Reply, when: float) -> list[Entry]:
    steps = [
        Entry("failed", f"{u.model} (discarded)", {}, usage_line(Usage([u])), u.started, u.seconds)
        for u in reply.usage
    ] or [Entry("request", "", start=when)]
    steps[-1].kind, steps[-1].title = (
        "request",
        reply.model or ("the program" if reply.ended else "imported reply"),
    )
    steps[-1].parts = {
        "reasoning": reply.reasoning or "",
        "says" if reply.calls else "answer": reply.text,
        "asks for": ", ".join(call.name for call in reply.calls),
    }
    return steps


def _note(fact: Fact, calls: dict[str, Call]) -> Entry:
    if isinstance(fact, log.Asked):
        arguments, preview = reveal(_readable(calls[fact.id])), reveal(fact.preview or "")
        parts = {"why": reveal(fact.why), "arguments": arguments, "preview": preview}
        return Entry("note", f"{calls[fact.id].name} waits: {fact.reason}", parts)
    if isinstance(fact, log.Decided):
        verdict = "approved" if fact.approved else "denied"
        return Entry("note", f"{calls[fact.id].name} {verdict}", {"reason": fact.reason})
    if isinstance(fact, log.Spent):
        return Entry("failed", "no usable reply", {}, usage_line(Usage(fact.usage)))
    if isinstance(fact, log.Compacted):
        spent = usage_line(Usage(fact.usage)) if fact.usage else ""
        return Entry("note", "context shortened", {"summary": fact.summary or ""}, spent)
    return Entry("note", "instruction", {"text": getattr(fact, "text", "")})


def _close_gaps(steps: list[Entry]) -> None:
    """Make each start count from its question."""
    skipped = busy_until = 0.0
    for step in sorted(steps, key=lambda step: step.start):
        if step.kind == "question" or not busy_until:
            skipped = busy_until = step.start
        skipped += max(0, step.start - busy_until - _LONGEST_GAP)
        busy_until = max(busy_until, step.start + step.seconds)
        step.start -= skipped
