"""What crosses Temporal. Histories keep these, so they are a stored format: only add fields."""

import zlib
from collections.abc import Sequence
from datetime import date
from typing import Any, Literal

import msgspec
from msgspec import Struct
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter

from toolhand import errors
from toolhand.agent.planner import Needs
from toolhand.agent.settings import Rules
from toolhand.messages import Call, CallResult, Origin, User
from toolhand.messages.usage import RequestUsage, Usage
from toolhand.session.facts import Decided, Fact, Reason
from toolhand.session.state import Pending, State

MAX_PAYLOAD = 1_900_000  # bytes; Temporal refuses 2 MiB
_READABLE = 2**14  # larger payloads are compressed, and no longer show in Temporal's web page


class WorkerRules(Rules, frozen=True, kw_only=True):
    """The workers' rules. `output` says only whether there is a type."""

    day: date  # in the workers' time zone, which the workflow's clock does not know


class Go(Struct, omit_defaults=True):
    """A client's wish to go on: with a prompt, with decisions, or as things stand."""

    prompt: str | None = None
    decisions: list[Decided] = []
    attached: int = 0
    origin: Origin = "none"

    def user(self) -> User | None:
        if self.prompt is None:
            return None
        return User(self.prompt, attached=self.attached, origin=self.origin)


class Start(Struct, omit_defaults=True):
    go: Go
    snapshot: State | None = None
    turns: int = 0  # of a run that goes on in a new history; the snapshot has its usage


class ActivityInput(Struct, omit_defaults=True):
    """An activity's input. A worker keeps nothing between activities."""

    snapshot: State
    call: Call | None = None
    needs: Needs | None = None
    reason: Reason = "approval"
    within: list[Call] = []  # the calls that the work is inside; the snapshot is of the innermost
    text: str | None = None  # a person's arguments, or the answer of the run inside the call
    has_failed: bool = False  # that run; `text` says how


class Fault(Struct):
    """One of our errors. Its message never holds a key."""

    kind: str
    message: str
    status: int | None = None
    affects_all: bool = False

    @classmethod
    def of(cls, error: errors.ToolhandError) -> Fault:
        kind = next(k for k in type(error).__mro__ if k in _ERRORS.values())
        if isinstance(error, errors.EndpointError):
            return cls(kind.__name__, str(error), error.status, error.affects_all)
        return cls(kind.__name__, str(error))

    def error(self) -> errors.ToolhandError:
        error = _ERRORS.get(self.kind, errors.ToolhandError)(self.message)
        if isinstance(error, errors.EndpointError):
            error.status, error.affects_all = self.status, self.affects_all
        return error


_OF_A_RUN = errors.EndpointError, errors.ContextOverflow, errors.LimitReached, errors.ToolError
_OF_THE_CALLER = errors.UsageError, errors.InputError, errors.SessionError, errors.InvalidArguments
_ERRORS = {kind.__name__: kind for kind in (errors.ToolhandError, *_OF_A_RUN, *_OF_THE_CALLER)}


class Done(Struct, omit_defaults=True):
    """An activity's output."""

    facts: list[Fact] = []
    needs: dict[str, Needs] = {}
    value: Any = None
    rules: WorkerRules | None = None  # of the run inside a call
    fault: Fault | None = None


class Outcome(Struct):
    """How a run on the workers ended. It is a `Result`, but its session is only a name."""

    session: str
    status: Literal["done", "paused"] = "done"
    text: str = ""
    output: Any = None  # as JSON values
    pending: list[Pending] = []
    cut: bool = False
    spent: list[RequestUsage] = []
    fault: Fault | None = None  # raised by the client
    calls: list[CallResult] = []  # of a batch's row, without their results' text
    ended: bool = False

    @property
    def usage(self) -> Usage:
        return Usage(self.spent)

    def to_dict(self) -> dict[str, Any]:
        plain = "status", "text", "session", "output", "cut", "ended"
        return {
            "type": "result",
            **{name: getattr(self, name) for name in plain},
            "usage": self.usage.to_dict(),
            "pending": [pending.to_dict() for pending in self.pending],
        }


class Ended(Struct):
    """A workflow's result. The next run of its session begins from the snapshot."""

    outcome: Outcome
    snapshot: State


def size(value: object) -> int:
    return len(_payload(value).data)


def _payload(value: object) -> Payload:
    data = msgspec.json.encode(value)
    if len(data) < _READABLE:
        return Payload(metadata={"encoding": b"json/plain"}, data=data)
    return Payload(metadata={"encoding": b"json/zlib"}, data=zlib.compress(data, 1))


class Converter(PayloadConverter):
    def to_payloads(self, values: Sequence[Any]) -> list[Payload]:
        return [_payload(value) for value in values]

    def from_payloads(
        self, payloads: Sequence[Payload], type_hints: list[type] | None = None
    ) -> list[Any]:
        kinds: list[Any] = type_hints or [Any] * len(payloads)
        texts = (
            zlib.decompress(p.data) if p.metadata["encoding"] == b"json/zlib" else p.data
            for p in payloads
        )
        return [msgspec.json.decode(t, type=kind) for t, kind in zip(texts, kinds, strict=False)]
