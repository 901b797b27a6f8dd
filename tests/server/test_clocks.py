"""Two system prompts are one user's if only a clock differs, and never if a name does."""

import pytest

from toolhand.server.clocks import without_clock


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("9 January 2027 at 3pm", "10 January 2027 at 11 a.m."),
        ("9th of January 2027", "1st of February, 2027"),
        ("Sat Jan  9 23:59:35 UTC 2027", "Sun Jan 10 00:00:01 UTC 2027"),
        ("Sat Jan  9 11:59:35 PM +08 2027", "Sun Jan 10 12:00:01 AM +08 2027"),
        ("Sat  9 Jan 23:59:35 GMT 2027", "Sun 10 Jan 00:00:01 GMT 2027"),
        ("Sat 09 Jan 2027 11:59:35 PM UTC", "Sun 10 Jan 2027 12:00:01 AM UTC"),
        ("Sat, 09 Jan 2027 23:59:35 +0000", "Sun, 10 Jan 2027 00:00:01 +0000"),
        ("2027年 01月 09日 星期六 23:59:35 CST", "2027年 01月 10日 星期日 00:00:01 CST"),
        ("2027年1月9日周六晚上11点", "2027年1月10日周日凌晨1点05分"),
        ("2027-01-09（周六）下午11:59", "2027-01-10（周日）上午12:00"),
        ("周六 23:59", "周日 00:00"),
        ("今天是周六。", "今天是周日。"),
        ("今天是星期六，上午", "今天是星期天，下午"),
    ],
)
def test_a_clock_is_ignored(earlier, later):
    assert without_clock(f"Now: {earlier}") == without_clock(f"Now: {later}")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("周一鸣", "周三鸣"), ("2027-01-09 周一鸣", "2027-01-09 周三鸣"), ("周一", "周天"),
        ("用户是周一。", "用户是周三。"), ("张周一 10:00", "张周三 10:00"),
        ("星期一咖啡馆", "星期三咖啡馆"), ("上午茶", "下午茶"), ("Sun", "Mon"),
        ("Maria 3, 2027", "Martin 4, 2027"), ("3pm@example.com", "4pm@example.com"),
        ("a3pm", "a4pm"), ("team-3am", "team-4am"), ("1799476201", "1799476261"),
        ("fe80::12:34", "fe80::12:35"),
    ],
)  # fmt: skip
def test_what_may_name_a_user_is_kept(one, other):
    assert without_clock(f"User: {one}") != without_clock(f"User: {other}")
