"""Labels that look like decimals, such as the month 2024.10 and the version 1.10."""

import re
from collections.abc import Collection, Mapping

_DOTTED = re.compile(r"[0-9]+\.(?!0+$)[0-9]+")  # 7.0 is how many programs save the id 7
_LABEL_NAME = re.compile(
    r"(?:(?<![a-z])(?:versions?|ver|release|section|chapter|clause|code|id|sku)"
    r"|版本号?|编号|编码|代码|章节)$",
    re.IGNORECASE,
)
_PERIOD_NAME = re.compile(
    r"(?:(?<![a-z])(?<!per.)(?:month|week|quarter|period|date)|月份?|期间?)$", re.IGNORECASE
)
_PERIOD = re.compile(r"(?:19|20)[0-9]{2}\.(?:0?[1-9]|[1-4][0-9]|5[0-3])")


def dotted_label(name: str, texts: Collection[str]) -> str | None:
    """One of the texts, if the column's name or their form shows that they are labels."""
    if _LABEL_NAME.search(name):
        return next(filter(_DOTTED.fullmatch, texts), None)
    periods = [text for text in texts if text[:1].isdigit()]  # n/a or a subtotal changes nothing
    is_periods = all(map(_PERIOD.fullmatch, periods))
    if is_periods and (_PERIOD_NAME.search(name) or merged({p: float(p) for p in periods})):
        return next(iter(periods), None)
    return None


def merged(values: Mapping[str, object]) -> str | None:
    """A note on two texts, such as 1.1 and 1.10, whose digits differ but whose values do not."""
    first: dict[float, str] = {}
    for text, value in values.items():
        if isinstance(value, float) and not value.is_integer():
            other = first.setdefault(value, text)
            if other != text and _digits(other) != _digits(text):
                return (
                    f"has {other[:40]!r} and {text[:40]!r}, which are both the number {value}. "
                    "If they are different labels, end the column's name with ' code' in the file."
                )
    return None


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text)).lstrip("0")
