"""Takes the date and time out of a system prompt, so that it still shows whose chat it is.

To miss a clock only makes one user look like two. To take a name for a clock joins two users.
"""

import functools
import re

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_SHORT_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)\.?,? +"  # alone, it may be a name
_AM_OR_PM = r"\s?[ap]\.?m\b\.?"
_TIME = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?!\d)(?:{_AM_OR_PM})?"
_TIME_BEFORE_YEAR = rf" {_TIME}(?: [a-z]{{2,5}}| [+-]\d{{2,4}})?"  # as `date` prints it
_PART_OF_DAY = r"(?:[上中下]午|[早晚]上|凌晨)"
_FORMS = [
    rf"(?<!\d)(?<![\d:]:){_TIME}",  # not the end of an IPv6 address
    rf"(?<![a-z\d_.@#-])(?:1[0-2]|0?[1-9]){_AM_OR_PM}(?![\w@-])",
    r"(?<!\d)20\d\d([-/.])\d\d?\1\d\d?(?!\d)",
    r"(?<!\d)\d\d?([-/.])\d\d?\2(?:20\d\d)(?!\d)",
    rf"\b(?:{_SHORT_WEEKDAY})?(?:{_MONTH} +{_DAY}|{_DAY} (?:of )?{_MONTH})"
    rf"(?:,|{_TIME_BEFORE_YEAR})? 20\d\d\b",
    r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b",
    r"20\d\d年 ?\d\d?月 ?\d\d?日",
    r"(?<!\d)\d\d?[点时]\d\d?分(?:\d\d?秒)?",
    rf"{_PART_OF_DAY}(?: ?\d\d?[点时](?:\d\d?分(?:\d\d?秒)?)?| ?(?=\d\d?:)|(?![一-鿿]))",
]
_MAY_BEGIN = r"(?=[\d上中下早晚凌]|\b[adfjmnostw])"  # spares most places the forms' own tests
_CLOCK = re.compile(f"{_MAY_BEGIN}(?:{'|'.join(_FORMS)})", re.I)

# Chinese has no spaces, and 周 is a surname too. So a weekday must end its word, and one with 周
# must also stand beside the mark of a date or a time, or after a word for today.
_GAP, _WHICH = r"[ ,，(（]{0,3}", r"[一二三四五六日天](?![一-鿿])"
_CHINESE_WEEKDAY = re.compile(
    rf"((?:\0{_GAP}|(?:今天|今日|现在)[是为：:]? ?))周{_WHICH}"
    rf"|(?<![一-鿿])周{_WHICH}(?={_GAP}\0)|星期{_WHICH}"
)


@functools.lru_cache(16)  # a long prompt takes milliseconds, and comes with every request
def without_clock(prompt: str) -> str:
    """The prompt with one mark for each date, weekday and time. Other numbers may name a user."""
    marked = _CLOCK.sub("\0", prompt)
    return marked if marked.isascii() else _CHINESE_WEEKDAY.sub("\\1\0", marked)
