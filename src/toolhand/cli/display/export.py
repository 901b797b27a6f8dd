"""A timeline as Markdown. Nothing in it can run, fetch an image or swallow what follows it."""

import re

from markdown_it import MarkdownIt

from toolhand.cli.display.terminal import inert
from toolhand.cli.display.timeline import Entry
from toolhand.support.text import fence_for

_VIEWER = MarkdownIt("commonmark").enable("table")  # as others will read it, with HTML on
_ACTIVE = {"html_block", "html_inline", "image"}
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text"}


def as_markdown(name: str, total: str, steps: list[Entry]) -> str:
    blocks = [f"# {_escaped(name)}", total]
    for step in steps:
        if step.kind == "question":
            is_plain = _kinds(step.title) <= _PLAIN
            blocks += ["## You", step.title if is_plain else _fenced(step.title)]
        elif step.kind == "request":
            if said := step.parts.get("answer") or step.parts.get("says"):
                blocks += [f"## {_escaped(step.title)}", _contained(said)]
        else:
            blocks.append(f"### {_escaped(step.title)}{' (failed)' * (step.kind == 'failed')}")
            for label, text in step.parts.items():
                blocks += [f"{label.capitalize()}:", _fenced(text)]
    return inert("\n\n".join(blocks)) + "\n"


def _contained(answer: str) -> str:
    """An answer as it is, or as code if it has HTML, an image or a block that is left open."""
    is_closed = _VIEWER.parse(f"{inert(answer)}\n\n---")[-1].type == "hr"
    return answer if is_closed and not _kinds(answer) & _ACTIVE else _fenced(answer)


def _kinds(text: str) -> set[str]:
    defined: dict[str, object] = {}
    blocks = _VIEWER.parse(inert(text), defined)
    kinds = {token.type for block in blocks for token in (block, *(block.children or ()))}
    # A link's definition could complete an image in another message.
    return kinds | {"image"} if defined.get("references") else kinds


def _fenced(text: str) -> str:
    fence = fence_for(text)
    return f"{fence}text\n{text.removesuffix('\n')}\n{fence}"


def _escaped(title: str) -> str:
    return re.sub(r"[\\`*<\[&#]|\b_|_\b", r"\\\g<0>", " ".join(title.split()))
