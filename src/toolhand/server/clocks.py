"""Takes the date and time out of a system prompt, so that it still shows whose chat it is."""

import functools
import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_FORMS = [
    r"(?<!\d)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?!\d)(?:\s?[ap]\.?m\b\.?)?",
    r"(?<!\d)20\d\d([-/.])\d\d?\1\d\d?(?!\d)",
    r"(?<!\d)\d\d?([-/.])\d\d?\2(?:20\d\d)(?!\d)",
    rf"\b(?:{_MONTH} +{_DAY}|{_DAY} {_MONTH}),? 20\d\d\b",
    r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b",
    r"20\d\d年\d\d?月\d\d?日|(?:星期|周)[一二三四五六日天]",
    r"(?<!\d)\d\d?[点时]\d\d?分(?:\d\d?秒)?|[上下]午",
]
_CLOCK = re.compile("|".join(_FORMS), re.I)


@functools.lru_cache(16)  # a long prompt takes milliseconds, and comes with every request
def without_clock(prompt: str) -> str:
    """The prompt with one mark for each date, weekday and time. Other numbers may name a user."""
    return _CLOCK.sub("\0", prompt)
