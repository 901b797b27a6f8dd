"""The APIs that a model can be asked in, and what is done to a request before any of them."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import Struct

from toolhand.errors import UsageError
from toolhand.messages import Offer, Request
from toolhand.messages.names import safe_name
from toolhand.wire import encoding, images
from toolhand.wire.chat import writer as chat
from toolhand.wire.chat.reader import ChatReader
from toolhand.wire.quirks import Quirk, Quirks, has_plainer_schemas
from toolhand.wire.reader import Reader
lazy from toolhand.wire import found, prompted
lazy from toolhand.wire.anthropic.reader import AnthropicReader
lazy from toolhand.wire.anthropic.writer import write as write_anthropic
lazy from toolhand.wire.plainer.tools import as_sent
lazy from toolhand.wire.responses.reader import ResponsesReader
lazy from toolhand.wire.responses.writer import write as write_responses

_LONGEST_DESCRIPTION = 1024  # characters, on Azure


class Api(Struct, frozen=True):
    path: str
    write: Callable[[str, Request, Quirks, bool], bytes]
    reader: type[Reader]


CHAT = Api("chat/completions", chat.write, ChatReader)


def api_for(quirks: Quirks) -> Api:
    if Quirk.CHAT_ONLY in quirks:
        return CHAT
    if Quirk.MESSAGES in quirks:
        return Api("messages", write_anthropic, AnthropicReader)
    return Api("responses", write_responses, ResponsesReader) if Quirk.RESPONSES in quirks else CHAT


def encode(model: str, request: Request, quirks: Quirks, stream: bool) -> bytes:
    """A request's body, with whatever the endpoint cannot take left out or put in words."""
    request, is_prompted = images.as_seen(request, quirks), Quirk.PROMPTED in quirks
    if request.offer.in_full:
        request = found.as_sent(request, is_prompted)
    if request.choice != "auto" and (is_prompted or Quirk.NO_FORCED_CHOICE in quirks):
        request = replace(request, postscript=_choice_in_words(request.choice, quirks))
    if is_prompted:
        request = prompted.without_native_tools(request, quirks)
    if has_plainer_schemas(quirks):
        request = as_sent(request, quirks)
    if Quirk.SHORT_DESCRIPTIONS in quirks:
        request = _with_short_descriptions(request)
    if Quirk.ASK_FOR_PARALLEL in quirks:
        request = replace(request, settings={"parallel_tool_calls": True} | request.settings)
    if request.choice != "auto" and (
        Quirk.NO_FORCED_CHOICE in quirks or not request.offer.functions
    ):
        request = replace(request, choice="auto")
    if "parallel_tool_calls" in request.settings and (
        Quirk.NO_PARALLEL_FIELD in quirks or not request.offer.functions
    ):
        request = _without(request, "parallel_tool_calls")
    if Quirk.NO_EFFORT in quirks:
        request = _without(request, "reasoning_effort")
    if Quirk.NO_TOP_K in quirks:
        request = _without(request, "top_k")
    try:
        body = (api := api_for(quirks)).write(model, request, quirks, stream)
    except (KeyError, TypeError, AttributeError) as error:  # fields and parts come unchecked
        raise UsageError(
            f"A request field or a part of a message cannot be written for /{api.path} "
            f"({error!r}). Check its type."
        ) from error
    if Quirk.RESERVED_SEARCH in quirks and "search" in request.offer.schemas:
        # Inside a string the quotes are escaped, and `resolve` ignores the underscore.
        return body.replace(b'"name":"search"', b'"name":"search_"')
    return body


def _without(request: Request, field: str) -> Request:
    return replace(request, settings={k: v for k, v in request.settings.items() if k != field})


def _with_short_descriptions(request: Request) -> Request:
    def make() -> tuple[Offer, list[str]]:
        functions, moved = [], []
        for function in request.offer.functions:
            if len(text := function.get("description", "")) > _LONGEST_DESCRIPTION:
                moved.append(f"About the tool {safe_name(function['name'])}:\n{text}")
                function = function | {"description": f"{text[:200]}… (see the system message)"}
            functions.append(function)
        return Offer(functions), moved

    offer, moved = encoding.cached_tools(request, __name__, make)
    return replace(request, offer=offer, system="\n\n".join(filter(None, [request.system, *moved])))


def _choice_in_words(choice: str, quirks: Quirks) -> str:
    if choice == "none" or quirks & {Quirk.ALTERNATING, Quirk.NO_USER_AFTER_TOOL}:
        return ""
    return f"You must call {'a tool' if choice == 'required' else safe_name(choice)} now."
