"""HTML as compact Markdown, with the text's own characters left unescaped."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

from toolhand.tools.documents import scripts

# The converter escapes these whatever its options say, so noncharacters stand in for them.
# A "|" in a table's cell stays escaped, since it would start another cell.
_ESCAPED = "\\[]<>`&#.)-+=*_~!"
# It uses some from U+FDD0 itself, so these are from the ends of the higher planes.
_STAND_INS = "".join(chr(0x1FFFE + (n // 2 << 16) + n % 2) for n in range(len(_ESCAPED)))
_DISGUISE = str.maketrans(_ESCAPED, _STAND_INS, _STAND_INS + scripts.MARKS)
_RESTORE = str.maketrans(_STAND_INS, _ESCAPED)


def to_markdown(page: LexborHTMLParser, url: str = "") -> str:
    """The text without images, and with links made absolute from `url`. Changes the page."""
    options = ConversionOptions(
        base_url=url or None,
        compact_tables=True,
        extract_metadata=False,
        skip_images=True,
        max_depth=1000,
        # Its cleaning drops headers and forms, which may hold a headline or the whole page.
        preprocessing=PreprocessingOptions(enabled=False),
    )
    for node in list(page.body.traverse(include_text=True)) if page.body else ():
        if (text := node.text_content) and not _is_bare_link(node.parent, text):
            node.replace_with(text.translate(_DISGUISE))
    for element in page.css("sup, sub"):
        _mark_script(element)
    result = convert(page.html or "", options)
    lost = "\n[Some of this could not be converted.]" if result.warnings else ""
    return scripts.spell((result.content or "").translate(_RESTORE) + lost).strip()


def _is_bare_link(element: LexborNode | None, text: str) -> bool:
    """Whether the text is its own link's address, which the converter then writes only once."""
    href = element.attributes.get("href") if element else None
    return href == text and bool(re.match(r"https?://", text))


def _mark_script(element: LexborNode) -> None:
    text, parent = element.text(), element.parent
    if text.strip() and not (parent and parent.tag == element.tag and parent.text() == text):
        element.insert_before(scripts.RAISED if element.tag == "sup" else scripts.LOWERED)
        element.insert_after(scripts.END)
