"""Shortens what the model is sent. The log itself always stays whole."""

from functools import lru_cache

from msgspec.structs import replace

from toolhand.function.records import tabulated
from toolhand.messages import Call, CallOutcome, Message, ToolResults, User, last_prompt
from toolhand.session.facts import Finished

READ_RESULT = "read_result"
MAX_RESULT = 32_000  # characters of one result that the model is sent
_WORTH_REMOVING = 200
_IMAGE_REMOVED = "[The image was removed to save space.]"


# A new result is measured, and straight afterwards folded into the state. One table serves both.
_tabulated = lru_cache(1)(tabulated)


def whole(text: str, is_json: bool) -> str:
    """A result in the form that the model reads. Every cut and offset counts in this form."""
    return _tabulated(text) if is_json else text


def shown(result: Finished, text: str, edited: Call | None = None) -> str:
    """A result's `whole` text as it is sent. `edited` is its call, if a person changed that."""
    if result.shown is not None:
        text = page(result.id, text, 0, result.shown)
    return f"{edit_notice(edited)}\n{text}" if edited else text


def edit_notice(call: Call) -> str:
    return f"[The user changed the arguments of {call.name} to {call.arguments[:MAX_RESULT]}]"


def write_line(call: Call, outcome: CallOutcome) -> str:
    said = {"unknown": "outcome unknown", "unstated": "done"}.get(outcome, outcome)
    return f"{call.name} {call.arguments[:120]}: {said}"


def page(id: str, text: str, offset: int, size: int) -> str:
    end = offset + size
    if end >= len(text):
        return text[offset:]
    return text[offset:end] + _notice(id, end, len(text))


def _notice(id: str, end: int, length: int) -> str:
    return (
        f"\n[Cut at character {end} of {length}. "
        f'For more, call {READ_RESULT} with id="{id}" and offset={end}.]'
    )


def cut(messages: list[Message], at: int, size: int) -> list[Message]:
    """The messages with each result at one position cut to `size` characters."""
    results = messages[at]
    assert isinstance(results, ToolResults)
    pairs, lengths = [], dict(results.lengths)
    for call, text in results.pairs:
        length = lengths.get(call.id, len(text))
        if len(shorter := text[:size] + _notice(call.id, size, length)) < len(text):
            text, lengths[call.id] = shorter, length
        pairs.append((call, text))
    return [*messages[:at], replace(results, pairs=pairs, lengths=lengths), *messages[at + 1 :]]


def trim(messages: list[Message], upto: int) -> list[Message]:
    """The messages with a stub for each long result, and each result's image, before `upto`."""

    def stub(id: str, text: str) -> str:
        removed = f'[Removed to save space. To see it, call {READ_RESULT} with id="{id}".]'
        return removed if len(text) > _WORTH_REMOVING else text

    def trimmed(results: ToolResults) -> ToolResults:
        pairs = [(call, stub(call.id, text)) for call, text in results.pairs]
        return replace(results, pairs=pairs).without_images(_IMAGE_REMOVED)

    return [
        trimmed(message) if isinstance(message, ToolResults) and position < upto else message
        for position, message in enumerate(messages)
    ]


def summarise(messages: list[Message], upto: int, summary: str, date: str) -> list[Message]:
    """The summary, then the prompt being worked on, word for word, then the latest messages."""
    position, prompt = last_prompt(messages)
    note = User(f"Summary of the conversation so far:\n{summary}", date or None, automatic=True)
    return [note, prompt, *messages[upto:]] if 0 <= position < upto else [note, *messages[upto:]]
