"""The vocabulary of a conversation, apart from any endpoint's format. It is data only."""

import hashlib
from collections.abc import Callable, Collection
from copy import copy as copy_of
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from toolhand.messages.media import Image
from toolhand.messages.usage import RequestUsage

MAX_CALLS = 128
# "refused" never ran, by toolhand's choice. "unstated" ran elsewhere, and we have only its text.
CallOutcome = Literal["done", "failed", "refused", "denied", "unknown", "unstated"]
# Where a text came from. "outside" is neither private nor to be trusted, and "search" is a public
# result whose addresses may be opened.
Origin = Literal["none", "outside", "public", "search", "private"]


class Call(Struct, frozen=True, omit_defaults=True):
    id: str
    name: str
    arguments: str = "{}"  # always a valid JSON object; the model's own bytes where those were
    problem: str | None = None  # why this call must not run
    dialect: str | None = None  # set when it was written as text
    written: str | None = None  # what the model wrote, if that is not `arguments`
    extra: Any = None  # Gemini's thought signature
    normalised: str | None = None  # a write's arguments less its defaults, to notice a repeat
    precedes: Call | None = None  # a small model's call, which this read has to come before

    def mended(self, arguments: str) -> Call:
        """The call with other arguments. It keeps what the model wrote."""
        return replace(self, arguments=arguments, written=self.written or self.arguments)

    @property
    def identity(self) -> tuple[str, bytes]:
        """A key that is the same for two calls that differ only in spelling."""
        values = msgspec.json.decode(self.normalised or self.arguments)
        arguments = msgspec.json.encode(values, order="sorted")
        return self.name, hashlib.blake2b(arguments, digest_size=16).digest()


class User(Struct, tag="user", omit_defaults=True):
    text: str
    date: str | None = None  # set when the day has changed
    automatic: bool = False  # written by toolhand, to correct the model
    parts: list[dict[str, Any]] | None = None  # imported content with more than text, as it was
    attached: int = 0  # how many characters at the start of `text` are not the user's own words
    origin: Origin = "none"  # of those, and of any image
    images: list[Image] = []
    role: str = "user"  # or "system", for a client's instruction in mid-history
    extra: dict[str, Any] = {}  # a client's other fields, which go to the endpoint untouched
    lent: list[str] = []  # the tools that its run was given, and that the agent does not have

    @property
    def labelled_text(self) -> str:
        """The text, after a label for each image."""
        return " ".join([*(image.label for image in self.images), self.text])

    @property
    def has_image(self) -> bool:
        return bool(self.images) or any(part["type"] == "image_url" for part in self.parts or ())


class Reply(Struct, tag="reply", omit_defaults=True):
    text: str = ""
    calls: list[Call] = []
    reasoning: str | None = None
    echo: dict[str, Any] = {}  # fields that the endpoint wants back, untouched
    model: str = ""
    cut: bool = False  # ended by the token limit
    usage: list[RequestUsage] = []  # attempts that were thrown away are paid for too
    origin: Origin = "none"  # of what an imported reply may quote
    ended: bool = False  # a hook wrote it, to end the run

    @property
    def finish_reason(self) -> str:
        return "length" if self.cut else "tool_calls" if self.calls else "stop"


class CallResult(NamedTuple):
    call: Call
    text: str
    outcome: CallOutcome


class ToolResults(Struct, tag="results", omit_defaults=True):
    """Every call of one reply, in order, with its result. Temporal stores `pairs` by position."""

    pairs: list[tuple[Call, str]]
    outcomes: dict[str, CallOutcome] = {}  # by the call's id
    lengths: dict[str, int] = {}  # likewise, of the whole of each result that is cut
    images: dict[str, list[Image]] = {}  # likewise
    extras: dict[str, dict[str, Any]] = {}  # likewise, as `User.extra`

    @property
    def entries(self) -> list[CallResult]:
        return [CallResult(c, text, self.outcomes.get(c.id, "unstated")) for c, text in self.pairs]

    def without_images(self, note: str) -> ToolResults:
        """The results with a note after each that had an image."""
        pairs = [(c, f"{text}\n{note}" if c.id in self.images else text) for c, text in self.pairs]
        return replace(self, pairs=pairs, images={})


Message = User | Reply | ToolResults


def last_prompt(messages: list[Message], before: int | None = None) -> tuple[int, User]:
    """The latest message that the user wrote, with its position. With none, it is empty."""
    for position in reversed(range(len(messages) if before is None else before)):
        if isinstance(message := messages[position], User) and not message.automatic:
            return position, message
    return -1, User("")


def results_in(messages: list[Message]) -> list[CallResult]:
    return [result for m in messages if isinstance(m, ToolResults) for result in m.entries]


class Transcript:
    """Messages that only grow, so each is encoded once for each format."""

    def __init__(self, messages: list[Message] | None = None) -> None:
        self.messages = [] if messages is None else messages
        self.derived: dict[object, Any] = {}  # its other forms, each under its maker's key

    def prompt_before(self, position: int | None = None) -> str:
        return last_prompt(self.messages, position)[1].text

    def rewritten(self, key: object, write: Callable[[int], Message]) -> Transcript:
        """Another form of it, kept under `key`. `write` is given each new message's position."""
        other: Transcript = self.derived.setdefault(key, Transcript())
        other.messages += map(write, range(len(other.messages), len(self.messages)))
        return other

    def beginning(self, length: int) -> Transcript:
        """A copy of its first messages that can grow apart, with the forms made of them so far."""
        copy = Transcript(self.messages[:length])
        for key, form in self.derived.items():
            if isinstance(form, Transcript):
                copy.derived[key] = form.beginning(length)
            elif isinstance(form, list):  # one entry for each message
                copy.derived[key] = form[:length]
            elif form[0] <= length:  # how many messages were searched, and what was found
                copy.derived[key] = form[0], copy_of(form[1])
        return copy


class Offer:
    """The tools on offer, as OpenAI `function` dicts. They are encoded once for each format.

    Where tools are searched for, `functions` are the few that are declared, and `in_full` is the
    offer as it would be with the found ones declared too. `schemas` has those of both.
    """

    def __init__(self, functions: list[dict[str, Any]], in_full: Offer | None = None) -> None:
        self.functions, self.in_full = functions, in_full
        known = [*functions, *in_full.functions] if in_full else functions
        self.schemas = {f["name"]: f.get("parameters") or {} for f in known}
        self.encoded: dict[object, Any] = {}


@dataclass(slots=True)
class Request:
    transcript: Transcript
    offer: Offer
    system: str = ""
    choice: str = "auto"  # or "none", "required", or a tool's name
    settings: dict[str, Any] = field(default_factory=dict)
    reads: Collection[str] = ()  # the tools that change nothing
    schema: dict[str, Any] | None = None  # to decode under, where the endpoint can
    answer_tool: str = ""  # the one that takes a typed answer
    has_scripts: bool = False  # `run_script` is on offer, and is ours
    postscript: str = ""  # a last user message, which is no part of the history


# What a reply shows while it streams. Deltas are never stored.
class Shown(Struct, frozen=True):
    def to_dict(self) -> dict[str, Any]:
        """The event as JSON values, with a "type"."""
        return {"type": type(self).__name__.lower(), **msgspec.structs.asdict(self)}


class Text(Shown, frozen=True):
    """More of the answer."""

    text: str


class Reasoning(Shown, frozen=True):
    """More of the model's reasoning."""

    text: str


class Discard(Shown, frozen=True):
    """Drop the text and reasoning shown so far for this reply: what follows replaces them."""

    reason: str
    was_reasoning: bool = False  # the same text follows, as reasoning
    was_preamble: bool = False  # it was whole, and the real reply follows


class Draft(Struct, frozen=True):
    """More of the arguments of the tool that takes a typed answer."""

    text: str


Delta = Text | Reasoning | Discard | Draft
type Emit = Callable[[Delta], None]
