"""Puts a request's tools and past calls in a plainer form, and new calls back in the real one."""

import dataclasses
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from toolhand.messages import Call, Message, Offer, Reply, Request, ToolResults
from toolhand.support.lenient import Unreadable, dumps
from toolhand.wire.encoding import Json, cached_tools
from toolhand.wire.plainer.flat import flat
from toolhand.wire.plainer.plain import Plain
from toolhand.wire.plainer.spelling import Spelling
from toolhand.wire.quirks import Quirk, Quirks


class _Form(NamedTuple):
    offer: Offer
    spellings: dict[str, Spelling]  # for the tools whose arguments are spelt differently


def as_sent(request: Request, quirks: Quirks) -> Request:
    """The request with plainer tools, and with a history whose calls fit them."""
    offer, spellings = _form(request, quirks)
    transcript = source = request.transcript
    if spellings:
        key = (__name__, *spellings.items())
        transcript = source.rewritten(key, lambda at: _respelt(source.messages[at], spellings))
    return dataclasses.replace(request, offer=offer, transcript=transcript)


def as_meant(calls: list[Call], request: Request, quirks: Quirks) -> list[Call]:
    """The calls of a reply, with the tools' real parameters."""
    spellings = _form(request, quirks).spellings
    return [_restored(c, spellings[c.name]) if c.name in spellings else c for c in calls]


def answer_as_meant(text: str, request: Request, quirks: Quirks) -> str:
    """A typed answer that was written as text, with its real property names."""
    spelling = _form(request, quirks).spellings.get(request.answer_tool)
    for real, alias in spelling.aliases if spelling else ():
        text = text.replace(dumps(alias), dumps(real))
    return text


def _restored(call: Call, spelling: Spelling) -> Call:
    with suppress(Unreadable):  # the tool's own check tells the model why
        return call.mended(spelling.read(call.arguments))
    return call


def _respelt(message: Message, spellings: dict[str, Spelling]) -> Message:
    def written(call: Call) -> Call:
        if spelling := spellings.get(call.name):
            with suppress(Unreadable):
                return replace(call, arguments=spelling.write(call.arguments))
        return call

    if isinstance(message, Reply):
        return replace(message, calls=list(map(written, message.calls)))
    if isinstance(message, ToolResults):
        return replace(message, pairs=[(written(call), text) for call, text in message.pairs])
    return message


def _form(request: Request, quirks: Quirks) -> _Form:
    is_flat = Quirk.FLAT_SCHEMAS in quirks

    def make() -> _Form:
        made = {f["name"]: _function(f, is_flat) for f in request.offer.functions}
        spellings = {name: spelling for name, (_, spelling) in made.items() if any(spelling)}
        return _Form(Offer([function for function, _ in made.values()]), spellings)

    form: _Form = cached_tools(request, (__name__, is_flat), make)
    return form


def _function(function: Json, is_flat: bool) -> tuple[Json, Spelling]:
    """A tool in a plainer form. It is not strict, which needs keywords that the form lacks."""
    name, plain = function["name"], Plain(function.get("parameters") or {})
    schema, as_text = flat(plain.schema) if is_flat else (plain.schema, frozenset[str]())
    words = [function.get("description", "").strip(), schema.pop("description", "")]
    sent = {"name": name, "description": " ".join(filter(None, words)) or name}  # for Bedrock
    if schema["properties"] or not is_flat:  # Gemini's older API refuses an empty object
        sent["parameters"] = schema
    return sent, Spelling(tuple(plain.aliases.items()), as_text)
