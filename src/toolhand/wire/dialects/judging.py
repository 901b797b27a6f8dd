"""Decides whether a block is a call at all, and then whether it was made or only shown."""

import re

from . import placement
from .blocks import Block
from .echoes import author_of
from .placement import NEARBY, Standing
from .setting import Setting

_ARGUMENTS_BEGIN = re.compile(r"[{(]|[>\w]\s*<")


def is_attempt(block: Block, setting: Setting, before: str, is_alone: bool) -> bool:
    """Whether a block is a call to an offered tool, or a try at one that can be answered."""
    tools = setting.request.offer.schemas
    offered = list(block.offered(tools))
    if not block.calls:
        return False
    if not block.is_broken:
        return (
            (any(offered) or (block.is_wrapped and is_alone)) if block.is_marked else all(offered)
        )
    written = block.calls[-1].written or ""
    if not block.is_marked:  # only JSON, since `[name(x) for x in xs]` is code
        return is_alone and all(offered) and written.lstrip("[ \n").startswith("{")
    names_a_tool = any(offered) or any(name in written[:NEARBY] for name in tools)
    is_begun = bool(_ARGUMENTS_BEGIN.search(written)) and placement.is_apart(before)
    return setting.is_cut or (names_a_tool and (is_begun or (is_alone and block.may_grow)))


def by_place(block: Block, before: str, after: str) -> Standing:
    return placement.standing_of_call(
        before,
        after,
        is_marked=block.is_marked,
        has_tokens=block.has_tokens,
        is_fenced_markup=block.is_fenced_markup,
    )


def by_history(block: Block, setting: Setting, opens_reply: bool) -> Standing:
    """The most that the conversation lets a block be."""
    request = setting.request
    authors = {author_of(call, request) for call in block.calls}
    # A small model's steps, which have a schema, hold results in the user's messages.
    if "outside" in authors or (request.schema and "user" in authors):
        return Standing.SHOWN
    may_be_sample = request.choice == "auto" and not (block.is_marked and opens_reply)
    if "user" in authors or (may_be_sample and any(setting.names(c.name) for c in block.calls)):
        return Standing.DOUBTFUL
    return Standing.MADE
