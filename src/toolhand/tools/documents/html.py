"""A web page as Markdown, with only what a reader would see."""

from selectolax.lexbor import LexborHTMLParser

from toolhand.errors import ToolError
from toolhand.tools.documents.hidden import remove_hidden
from toolhand.tools.documents.markdown import to_markdown


def html_text(html: str, url: str) -> str:
    page = LexborHTMLParser(html, scripting=True)
    title = page.css_first("head > title")
    heading = f"Title: {' '.join(title.text().split())[:200]}\n\n" if title else ""
    remove_hidden(page)
    for menu in reversed(page.css("nav, [role=navigation]")):  # the inner ones first
        menu.decompose()
    if not (text := to_markdown(page.html or "", url)):
        raise ToolError("The page has no text. It may need JavaScript, so try another source.")
    return heading + text
