"""Removes the text that a page's markup and its own styles keep from a reader.

Linked style sheets are not fetched and scripts are not run, so what they hide stays.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import tinycss2
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError
from tinycss2.color3 import parse_color

type Style = dict[str, str]

_UNSEEN = "script, style, template, noscript, iframe, svg, dialog:not([open]), [hidden]"
_TOOLTIPS = ("title", "cite", "aria-label")
_NOTHING = r"(0*\.?0+[a-z%]*|1px|0?\.\d+p[xt])"
# Each of these hides an element with all that is in it.
_HIDES = {
    "display": "none",
    "content-visibility": "hidden",
    "opacity": r"0+%?|0*\.0\d*",
    "clip": rf"rect\(({_NOTHING}[ ,]*){{4}}\)",
    "clip-path": r"inset\((50|100)%\)|circle\(0\w*\)",
    "transform": r"scale[xy]?\(0(, ?0)?\)",
    **dict.fromkeys(("left", "right", "top", "text-indent", "margin-left"), r"-\d{4,}\w*|-999\w*"),
}
# These are inherited, and an element inside may undo them.
_HIDES_TEXT = {"visibility": "hidden|collapse", "font-size": _NOTHING, "color": "transparent"}
_SIZES = ("width", "height", "max-width", "max-height")
_INHERITED = (*_HIDES_TEXT, "background")
_WATCHED = {*_HIDES, *_INHERITED, *_SIZES, "overflow", "float", "vertical-align"}


def remove_hidden(page: LexborHTMLParser, styles: dict[int, Style]) -> None:
    is_styled_elsewhere = page.css_first("link[rel~=stylesheet]") is not None
    canvas = {} if is_styled_elsewhere else {"background": "white"}
    unseen = {node.mem_id for node in page.css(_UNSEEN)}
    waiting = [(page.root, canvas)] if page.root else []
    while waiting:
        element, inherited = waiting.pop()
        own = styles.get(element.mem_id, {})
        # A page may hide all of itself until a script has run.
        if element.tag not in ("html", "body") and (element.mem_id in unseen or _is_hidden(own)):
            element.decompose()
            continue
        for name in element.attributes.keys() & _TOOLTIPS:
            del element.attrs[name]
        style = inherited | {name: own[name] for name in _INHERITED if name in own}
        for child in list(element.iter(include_text=True)):
            if child.is_element_node:
                waiting.append((child, style))
            elif _is_unreadable(style):
                child.decompose()


def _is_hidden(style: Style) -> bool:
    is_clipped = style.get("overflow") in ("hidden", "clip")
    has_no_room = is_clipped and _has_any(style, dict.fromkeys(_SIZES, _NOTHING))
    return has_no_room or _has_any(style, _HIDES)


def _is_unreadable(style: Style) -> bool:
    colour = parse_color(style["color"]) if "color" in style else None
    blends_in = colour is not None and colour == parse_color(style.get("background", ""))
    return blends_in or _has_any(style, _HIDES_TEXT)


def _has_any(style: Style, patterns: dict[str, str]) -> bool:
    return any(re.fullmatch(patterns[name], style[name]) for name in style.keys() & patterns)


def styles_of(page: LexborHTMLParser) -> dict[int, Style]:
    """The declarations that win for each element, by its `mem_id`."""
    declared = [
        ((is_important, weight), name, value, elements)
        for weight, declarations, elements in _rules(page)
        for is_important, name, value in declarations
    ]
    styles: dict[int, Style] = defaultdict(dict)
    for _, name, value, elements in sorted(declared, key=lambda one: one[0]):
        for element in elements:
            styles[element.mem_id][name] = value
    return styles


def _rules(
    page: LexborHTMLParser,
) -> Iterator[tuple[tuple[int, ...], list[tuple[bool, str, str]], list[LexborNode]]]:
    """Each rule's specificity, what it declares and the elements that it selects."""
    for element in page.css("[bgcolor]"):
        yield (), _declarations(f"background: {element.attributes['bgcolor']}"), [element]
    for sheet in page.css("style:not([media=print])"):
        for rule in _on_a_screen(sheet.text()):
            if not (declarations := _declarations(rule.content)):
                continue
            for selector in re.split(r",(?![^(]*\))", tinycss2.serialize(rule.prelude)):
                weight = 0, selector.count("#"), sum(map(selector.count, ".[:"))
                with suppress(SelectolaxError):  # a browser skips an unknown selector too
                    yield weight, declarations, page.css(selector.strip())
    for element in page.css("[style]"):
        yield (1,), _declarations(element.attributes["style"] or ""), [element]


def _on_a_screen(sheet: Any) -> Iterator[Any]:
    """The rules that hold on a wide screen."""
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.content and rule.lower_at_keyword == "media":
            query = tinycss2.serialize(rule.prelude)
            if not re.search(r"print|max-|prefers-|not |<", query):
                yield from _on_a_screen(rule.content)


def _declarations(block: Any) -> list[tuple[bool, str, str]]:
    """The importance, name and value of each declaration that bears on what is seen."""
    found = []
    for one in tinycss2.parse_blocks_contents(block, skip_comments=True):
        if one.type == "declaration":
            name = re.sub(r"^background-(color|image)$", "background", one.lower_name)
            value = tinycss2.serialize(one.value).strip().lower()
            if name in _WATCHED and value != "inherit":
                found.append((one.important, name, value))
    return found
