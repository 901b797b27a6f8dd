"""A web page as Markdown, with only what a reader would see."""

import re

from selectolax.lexbor import LexborHTMLParser

from toolhand.errors import ToolError
from toolhand.tools.documents.hidden import Style, remove_hidden, styles_of
from toolhand.tools.documents.markdown import to_markdown

_SCRIPTS = {"super": "sup", "sub": "sub"}
_BOX = re.compile(r"(inline-)?(block|flex|grid|table.*)|list-item|flow-root")


def html_text(html: str, url: str) -> str:
    page = LexborHTMLParser(html, scripting=True)
    title = page.css_first("head > title")
    heading = f"Title: {' '.join(title.text().split())[:200]}\n\n" if title else ""
    styles = styles_of(page)
    remove_hidden(page, styles)
    _mark_up_layout(page, styles)
    for menu in reversed(page.css("nav, [role=navigation]")):  # the inner ones first
        menu.decompose()
    if not (text := to_markdown(page, url)):
        raise ToolError("The page has no text. It may need JavaScript, so try another source.")
    return heading + text


def _mark_up_layout(page: LexborHTMLParser, styles: dict[int, Style]) -> None:
    """Put into the markup what only styles say: which text is apart, raised or lowered."""
    for element in page.css("body *"):
        if not (style := styles.get(element.mem_id)):
            continue
        display = style.get("display", "")
        apart = list(element.iter()) if display.endswith(("flex", "grid")) else []
        if _BOX.fullmatch(display) or style.get("float", "none") != "none":
            apart.append(element)
        for box in apart:
            if box.tag not in ("sup", "sub"):
                box.insert_before(" ")
                box.insert_after(" ")
    for element in reversed(page.css("span, a, small, font, i, b")):  # the inner ones first
        if tag := _SCRIPTS.get(styles.get(element.mem_id, {}).get("vertical-align", "")):
            script = page.create_node(tag)
            script.insert_child(element)
            element.replace_with(script)
