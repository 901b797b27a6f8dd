"""Dates as people write them, turned into the ISO form that SQLite compares and sorts."""

import re
from datetime import datetime

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_TIME = (
    r"(?:[ T]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)?"
    r" ?(?P<half>[ap]m)?)?"
)
_YEAR_FIRST = r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?"
_NAMED_DAY_FIRST = rf"(?P<day>\d\d?)[- ]{_MONTH}[- ,]+(?P<year>\d{{4}})"
_NAMED_MONTH_FIRST = rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})"
_DAY_FIRST = r"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{4})"
_MONTH_FIRST = r"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4})"
_FORMS = {
    is_day_first: [
        re.compile(form + _TIME, re.IGNORECASE)
        for form in (_YEAR_FIRST, _NAMED_DAY_FIRST, _NAMED_MONTH_FIRST, last)
    ]
    for is_day_first, last in ((True, _DAY_FIRST), (False, _MONTH_FIRST))
}
SHORT_YEAR = re.compile(r"\d\d?([-/])(?:\d\d?|[A-Za-z]{3})\1\d\d|\d\d\.\d\d\.\d\d")


def read_date(text: str, is_day_first: bool = True) -> str | None:
    """The date in `text` as 2024-01-31, or as 2024-01-31 09:30:00 if it has a time."""
    for form in _FORMS[is_day_first]:
        if found := form.fullmatch(text):
            break
    else:
        return None
    month = found["month"].lower()
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "pm" else 0)
    try:
        number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
        moment = datetime(int(found["year"]), number, int(found["day"]), hour, minute, second)
    except ValueError:
        return None
    return f"{moment}{found['fraction'] or ''}" if found["hour"] else str(moment.date())
