"""HTML as compact Markdown."""

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert


def to_markdown(html: str, url: str = "") -> str:
    """The text without images, and with links made absolute from `url`."""
    options = ConversionOptions(
        base_url=url or None,
        compact_tables=True,
        extract_metadata=False,
        skip_images=True,
        max_depth=1000,
        # Its cleaning drops headers and forms, which may hold a headline or the whole page.
        preprocessing=PreprocessingOptions(enabled=False),
    )
    result = convert(html, options)
    lost = "\n[Some of this could not be converted.]" if result.warnings else ""
    return f"{result.content or ''}{lost}".strip()
