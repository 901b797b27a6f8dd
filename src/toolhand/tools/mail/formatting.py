"""A mail's Markdown as HTML that says the same as the text that was approved."""

import re
from collections.abc import Iterator, Sequence
from unicodedata import east_asian_width

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

# Every other rule hides or replaces characters, so its syntax stays as it was typed.
_RULES = ("heading", "list", "table", "code", "fence", "backticks", "emphasis", "newline")
_PLAIN = {"paragraph_open", "paragraph_close", "inline", "text", "softbreak", "hardbreak"}
# These may be a sum's signs, or "# of items", rather than bullets and headings.
_MAY_BE_A_SIGN = re.compile(r"^[ \t]*(\+ |[-*] +[$€£¥]?[\d.,]+%?[ \t]*$|# +[a-z\d])", re.MULTILINE)


def as_html(body: str) -> str | None:
    """HTML that loads nothing, or None if the body has no formatting or would read differently."""
    markdown = MarkdownIt("zero", {"breaks": True}).enable(_RULES)
    tokens = markdown.parse(body)
    for token in tokens:
        _undo_false_emphasis(token.children or ())
        if token.type == "table_open":  # many mail programs drop style sheets
            token.attrs |= {"border": 1, "cellpadding": 4, "cellspacing": 0}
    if all(one.type in _PLAIN for token in tokens for one in (token, *(token.children or ()))):
        return None
    if not _says_the_same(tokens, body):
        return None
    return str(markdown.renderer.render(tokens, markdown.options, {}))


def _undo_false_emphasis(inline: Sequence[Token]) -> None:
    """Turn the marks in `2*3*4` and `__init__` back into text."""
    line, opened = "", []
    pairs = []
    for token in inline:
        if token.nesting > 0:
            opened.append((token, len(line)))
        line += _typed(token)
        if token.nesting < 0:
            pairs.append((*opened.pop(), token, len(line)))
    for opening, start, closing, end in pairs:
        before, after = line[max(start - 3, 0) : start], line[end : end + 4]
        if not _is_emphasis(before.rstrip("*"), line[start:end], after.lstrip("*"), opening.markup):
            for token in opening, closing:
                token.type, token.content, token.nesting = "text", token.markup, 0


def _is_emphasis(before: str, marked: str, after: str, mark: str) -> bool:
    def is_wide(character: str) -> bool:
        # Chinese has no spaces between words, but single asterisks multiply there too.
        return mark == "**" and bool(character) and east_asian_width(character) in "WF"

    return bool(
        re.match(r"\*+[^*).,/\\]", marked)
        and (re.search(r"""(^|[\s(\["'“])\Z""", before) or is_wide(before[-1:]))
        and (re.match(r"""\s|\Z|[.,;:!?)\]"'”](?![a-zA-Z\d])""", after) or is_wide(after[:1]))
    )


def _typed(token: Token) -> str:
    """What an inline token stands for."""
    if token.type == "code_inline":
        return token.markup + token.content + token.markup
    return "\n" if token.type.endswith("break") else token.content or token.markup


def _says_the_same(tokens: Sequence[Token], body: str) -> bool:
    """Whether what is shown, with its marks put back, is the body but for spaces and rulings."""
    rulings = {token.map[0] + 1 for token in tokens if token.type == "table_open" and token.map}
    lines = re.split(r"\r\n?|\n", body)
    text = "\n".join(line for number, line in enumerate(lines) if number not in rulings)
    approved, shown = (re.sub(r"[\s|]", "", one) for one in (text, "".join(_shown(tokens))))
    return approved == shown and not _MAY_BE_A_SIGN.search(text)


def _shown(tokens: Sequence[Token]) -> Iterator[str]:
    numbers: list[int] = []  # the next one in each open list
    for token in tokens:
        match token.type:
            case "ordered_list_open":
                numbers.append(int(token.attrs.get("start", 1)))
            case "ordered_list_close":
                numbers.pop()
            case "list_item_open" if token.info:
                yield f"{numbers[-1]}."
                numbers[-1] += 1
            case "list_item_open" | "heading_open":
                yield token.markup
            case "fence" | "code_block":
                yield token.markup + token.content + token.markup
            case "inline":
                yield from map(_typed, token.children or ())
