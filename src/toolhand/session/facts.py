"""Everything that a session records. These structs are also its stored format."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from toolhand.errors import EndRun
from toolhand.messages import Origin, Reply, User
from toolhand.messages.media import Image
from toolhand.messages.usage import RequestUsage
from toolhand.support.text import clean

Reason = Literal["approval", "outcome unknown", "repeat", "sending", "elsewhere"]


class Instructed(Struct, tag="instructed"):
    """An imported system message. An agent with instructions of its own uses those."""

    text: str


class Configured(Struct, tag="configured"):
    """What the command line goes on with from here. It holds no secret and no approval."""

    settings: str  # a JSON object


class Asked(Struct, tag="asked", omit_defaults=True):
    """A call waits for a decision."""

    id: str
    reason: Reason
    preview: str | None = None
    why: str = ""  # in words, if it would send something
    scope: list[str] = []
    is_protected: bool = False
    edit_fault: str = ""  # why the arguments of an earlier approval were not used


class Decided(Struct, tag="decided", omit_defaults=True):
    id: str
    approved: bool
    reason: str = ""
    arguments: str | None = None  # a JSON object, if the approval changes them; not yet checked
    result: str | None = None  # of a call that ran elsewhere. It is stored as `Finished`.
    is_json: bool = False  # of `result`


class Edited(Struct, tag="edited", omit_defaults=True):
    """The arguments of an approval have been checked. They are what will run."""

    id: str
    arguments: str
    normalised: str | None = None
    preview: str | None = None  # of these, when they were checked


class Started(Struct, tag="started", omit_defaults=True):
    """A call is about to run. This uses up its approval."""

    id: str
    pieces: int = 0  # how many it sends unasked from a private conversation
    is_write: bool = False  # noted only inside a call, whose caller is told of it on a failure


class Finished(Struct, tag="finished", omit_defaults=True):
    id: str
    text: str
    failed: bool = False
    unknown: bool = False  # it had started, and was closed without a result of its own
    seconds: float = 0
    shown: int | None = None  # how many characters the model is sent, if not all
    imported: bool = False  # it ran elsewhere, so nobody knows whether it failed
    origin: Origin = "private"
    images: list[Image] = []
    is_json: bool = False  # `text` is the JSON form of a value that was not a string
    notice: str = ""  # for the model, about a value that went to a script
    extra: dict[str, Any] = {}  # as `User.extra`


class Compacted(Struct, tag="compacted", omit_defaults=True):
    """The view is shortened: messages before `upto` lose their results or become `summary`.

    With `shown`, the results at `upto` are cut to that many characters instead.
    """

    upto: int
    summary: str | None = None
    usage: list[RequestUsage] = []
    shown: int | None = None


class Spent(Struct, tag="spent"):
    """Paid attempts at a reply that never came."""

    usage: list[RequestUsage]


class Ending(Struct, tag="ending"):
    """A hook has ended the run. This becomes the answer, once every open call is closed."""

    text: str

    @classmethod
    def of(cls, raised: EndRun) -> Ending:
        return cls(clean(str(raised)) or "The run was ended.")


class Forked(Struct, tag="forked"):
    """The session is a copy of another up to here."""

    mark: str  # in the id of each later question, so that no decision fits both copies


class Scripted(Struct, tag="scripted"):
    """The run inside a call is a script's. It gets this clock and seed each time it runs."""

    now: datetime
    seed: int


class Inside(Struct, tag="inside"):
    """Facts of the run inside a call, which is an agent's or a script's."""

    id: str
    facts: list[Fact]


_AboutACall = Asked | Decided | Edited | Started | Finished | Inside
Fact = (
    User
    | Reply
    | Instructed
    | Configured
    | Compacted
    | Spent
    | Ending
    | Forked
    | Scripted
    | _AboutACall
)
decode = msgspec.json.Decoder(Fact).decode
# What a damaged fact raises as it is decoded, or folded when it names what no earlier fact holds.
UNREADABLE = (msgspec.DecodeError, ValueError, LookupError, AssertionError, RecursionError)
