"""Calls to tools that were found, and so are not declared.

Tools come first in a prompt, so to declare one more would spoil the endpoint's cache of all the
rest. Its schema is in the search's result instead. Many endpoints let a model call only what is
declared, so such a call travels inside a call to one fixed tool. Outside the model's layers, a call
always has its real name.
"""

import dataclasses
import re

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from toolhand.messages import Call, Message, Offer, Reply, Request, ToolResults
from toolhand.messages.names import CALL_FOUND, FIND_TOOLS, resolve
from toolhand.support.lenient import Unreadable, dumps, loads
from toolhand.wire.encoding import cached_tools

_MISSHAPEN = f"{CALL_FOUND} takes only name, a tool's name, and arguments, an object"
_NOTE = re.compile(r"\n  .*")  # on a parameter, under a tool's signature


def as_sent(request: Request, is_prompted: bool) -> Request:
    """The request as its endpoint takes it. A call that is written as text can have any name."""
    if is_prompted:
        listed = [
            function for function in request.offer.functions if function["name"] != CALL_FOUND
        ]
        offer = cached_tools(request, __name__, lambda: Offer(listed))
        return dataclasses.replace(request, offer=offer)
    declared = frozenset(function["name"] for function in request.offer.functions)
    source = request.transcript
    carried = source.rewritten(
        (__name__, declared), lambda position: _with_carriers(source.messages[position], declared)
    )
    return dataclasses.replace(request, transcript=carried)


def as_meant(call: Call, offer: Offer) -> Call:
    """The call that this one carries, or else itself."""
    if call.name != CALL_FOUND or call.problem:
        return call
    try:
        given = loads(call.arguments)
        name = given.pop("name", None)
        # Models also write the arguments beside the name, or as a string of JSON.
        arguments = given.pop("arguments") if "arguments" in given else given
        is_alone = arguments is given or not given
        arguments = loads(arguments or "{}") if isinstance(arguments, str | None) else arguments
    except Unreadable as error:
        return replace(call, problem=str(error))
    if not (name and isinstance(name, str) and isinstance(arguments, dict) and is_alone):
        return replace(call, problem=_MISSHAPEN)
    name = resolve(name, offer.schemas) or name[:128]
    if name == CALL_FOUND:
        return replace(call, problem=_MISSHAPEN)
    return replace(call, name=name, arguments=dumps(arguments))


def declared_in_full(request: Request) -> Request:
    """The request with its found tools declared, for a small model's steps, which list them."""
    if not request.offer.in_full:
        return request
    source = request.transcript
    brief = source.rewritten(__name__, lambda position: _without_notes(source.messages[position]))
    return dataclasses.replace(request, offer=request.offer.in_full, transcript=brief)


def _with_carriers(message: Message, declared: frozenset[str]) -> Message:
    def carried(call: Call) -> Call:
        if call.name in declared:
            return call
        inside = {"name": call.name, "arguments": Raw(call.arguments)}
        return replace(call, name=CALL_FOUND, arguments=msgspec.json.encode(inside).decode())

    if isinstance(message, Reply):
        return replace(message, calls=list(map(carried, message.calls)))
    if isinstance(message, ToolResults):
        return replace(message, pairs=[(carried(call), text) for call, text in message.pairs])
    return message


def _without_notes(message: Message) -> Message:
    if not isinstance(message, ToolResults):
        return message
    pairs = [
        (call, _NOTE.sub("", text) if call.name == FIND_TOOLS else text)
        for call, text in message.pairs
    ]
    return replace(message, pairs=pairs)
