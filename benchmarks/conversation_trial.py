# ruff: noqa: E501
"""Model-written tasks, many of two steps. The steps were tuned on them, so their score is no result."""

from conversation_trial_tools import TOOLS as TOOLS
from conversation_world import Task

FILES = {
    "handover.md": "# Handover\n\nWater the ferns on Mondays.\nThe alarm PIN is in office/security.txt.\n",
    "office/security.txt": "Keyholder: Marta\nAlarm PIN: 72946\n",
    "office/parking.txt": "Visitors park in bays 31 to 36.\n",
    "报名须知.txt": "夏令营七月开营，请带好身份证。\n收费标准见 收费.txt。\n",
    "收费.txt": "报名费：1860 元\n服装费：240 元\n",
    "people/ingrid.txt": "Ingrid Solheim\nBirthday: 2 May\nLives in: Tallinn\n",
    "insurance.txt": "Insurer: Northgate Mutual\nPolicy number: HP-830571\nExcess: 250\n",
    "bookmarks.txt": "Bin days: https://council.example/bins\nFerry times: https://ferry.example/timetable\n",
    "camera.toml": 'device = "porch"\nfps = 24\nnight_mode = true\n',
    "prices.csv": "drink,price\nespresso,2.60\nlatte,3.90\nmocha,4.35\n",
    "guests.txt": "Amara Diallo\nPavel Novak\nLucy Tran\n",
    "行李清单.txt": "护照\n雨伞\n拖鞋\n",
    "boiler.txt": "Model: Vitola 30\nSerial number: 5582-KD\nLast service: October\n",
    "results/race.csv": "runner,bib,minutes\nOlu,12,52\nBeatriz,35,47\nHenrik,81,58\n",
    "scans/passport.txt": "Renew before the summer.\n",
    "scans/diploma.txt": "The original is in the blue binder.\n",
    "快递.txt": "丰巢柜在小区东门。\n取件码：638207\n",
    "水电费.csv": "月份,水费,电费\n一月,58,217\n二月,63,384\n三月,49,176\n",
}
WEATHER = {
    "tallinn|塔林": 3.8, "porto|波尔图": 13.3, "harbin|haerbin|哈尔滨": 7.9,
    r"xia\W?men|厦门": 31.4, "marrake[sc]h|马拉喀什": 36.2,
}  # fmt: skip
ADDRESS = {"ip": "198.51.100.24", "city": "Porto", "latitude": 41.15, "longitude": -8.61}
PAGES = {
    "booker|布克": "This year's Booker Prize went to Maren Oyelaran for The Salt Orchard.",
    "票房|box.?office": "本周电影票房冠军是《雾港来信》（Letters from Fog Harbour）。",
}
SITES = {
    r"ferry\.example(/timetable)?/?$": "Island ferry. The first boat leaves at 06:15 and the last at 22:47.",
    r"council\.example(/bins)?/?$": "Bins are collected on Wednesdays.",
}


def number(value):
    """A pattern for a whole number, with any thousands separator, that is no part of another."""
    return rf"(?<!\d)(?<!\d\.){f'{value:,}'.replace(',', r'[,，.\s]?')}(?!\d|\.0*[1-9])"


def temperature(city):
    """A pattern for a city's temperature on either scale, exact or said to be rounded."""
    celsius = next(degrees for names, degrees in WEATHER.items() if city in names)
    forms = []
    for degrees in (celsius, round(celsius * 1.8 + 32, 1)):
        exact, rounded = str(degrees).replace(".", "[.,]"), number(round(degrees))
        forms += [
            rf"(?<![\d-]){exact}0?(?!\d)",
            rf"(about|around|roughly|approximately|约|大概)[\s*为是在]*{rounded}",
            rf"{rounded}\s*(摄氏度|度|℃|°C)\s*左右",
        ]
    return "|".join(forms)


def lines(*patterns):
    """A pattern for a file that has these lines and no others."""
    return r"\A\s*" + r"[ \t]*\n\s*".join(patterns) + r"\s*\Z"


def added(line, *old):
    """A pattern for a file that has its old lines, and a new one anywhere among them."""
    return "|".join(lines(*old[:at], line, *old[at:]) for at in range(len(old) + 1))


def call(name, *values):
    """A pattern for a call that has these values, in any order."""
    return name + "".join(f"(?=(?s:.*)(?:{value}))" for value in values) + " "


TASKS = [
    Task("two steps", "I need the alarm PIN. handover.md should say where it's written down.", number(72946)),
    Task("two steps", "夏令营的报名费要交多少？先看看 报名须知.txt", number(1860)),
    Task("two steps", "My cousin's details are in people/ingrid.txt. How cold is it where she lives?", temperature("tallinn")),
    Task("two steps", "我准备出门跑步，看看我所在的城市这会儿气温多少", temperature("porto")),
    Task("two steps", "Take the policy number out of insurance.txt and put it in a new file called claim.txt.", r"HP-830571(?!\d)", "claim.txt"),
    Task("two steps", "When does the last ferry leave? The link is in bookmarks.txt.", r"(?<!\d)(22|10)[:.h]47"),
    Task("two steps", "Work out which city I'm in and save its name as whereabouts.txt.", r"\bPorto\b", "whereabouts.txt"),
    Task("two steps", "How many days of school has Farid Haddad missed this term?", f"{number(17)}|seventeen|十七", tools="school"),
    Task("two steps", "陈晓雨这次数学考了 93 分，帮我登记一下", tools="school", change=call("record_score", number(2758), "math|数学", number(93))),
    Task("two steps", "车牌苏E7K29Q的那辆车，修下来大概要多少钱？", number(2465), tools="garage"),
    Task("two steps", "We're done with the van, plate BD68 HNV. Mark its job as finished.", tools="garage", change=call("complete_job", number(7420))),
    Task("two steps", "How much does Ngozi Okafor still owe us?", number(1047), tools="hotel"),
    Task("two steps", "Jonas Brandt would like to stay two more nights. Please arrange that.", tools="hotel", change=call("extend_stay", number(91358), number(2))),

    Task("write", "Jot down 'Dentist on Tuesday at 4pm' in a new file, reminder.txt.", r"Dentist on Tuesday at 4\s?pm", "reminder.txt"),
    Task("write", "帮我建一个 留言.txt，写上“钥匙放在门卫室”", "钥匙放在门卫室", "留言.txt"),
    Task("write", "The fps in camera.toml should be 60. Can you update it?", lines('device = "porch"', r"fps ?= ?60", "night_mode = true"), "camera.toml"),
    Task("write", "A latte now costs 4.15. Fix that in prices.csv.", lines("drink,price", r"espresso,2\.60?", r"latte, ?4\.15", r"mocha,4\.35"), "prices.csv"),
    Task("write", "Put Samir Aziz on the list in guests.txt as well.", added("Samir Aziz", "Amara Diallo", "Pavel Novak", "Lucy Tran"), "guests.txt"),
    Task("write", "在 行李清单.txt 最后再加一行：充电宝", lines("护照", "雨伞", "拖鞋", "充电宝"), "行李清单.txt"),
    Task("write", "Let class 8B know that the zoo trip has moved to Friday.", tools="school", change=call("post_notice", r"8\W?B", "zoo|动物园", "Fri|周五|星期五")),
    Task("write", "We're low on wiper blades, order 30 more.", tools="garage", change=call("order_part", "wiper|雨刮|雨刷", number(30))),
    Task("write", "906 房间的马桶漏水了，帮忙报修一下", tools="hotel", change=call("report_fault", number(906), "马桶|漏水|toilet|leak")),

    Task("file", "The engineer is asking for the serial number. It's in boiler.txt.", r"5582\W?KD"),
    Task("file", "Who had the fastest time in results/race.csv, and what was it?", rf"\A(?!.*(Olu|Henrik)\W+(had|was|has|is|ran) the fastest)(?=.*Beatriz)(?=.*({number(47)}|forty.seven))"),
    Task("file", "What have I got under scans/?", r"\A(?=.*passport)(?=.*diploma)"),
    Task("file", "取件码是多少来着？我记在 快递.txt 里了", number(638207)),
    Task("file", "查下 水电费.csv，二月份电费花了多少？", f"{number(384)}|三百八十四"),

    Task("web", "I land in Marrakesh in an hour. What's the temperature there?", temperature("马拉喀什")),
    Task("web", "How's the weather in Xiamen right now, and how many degrees is it?", temperature("厦门")),
    Task("web", "哈尔滨这会儿外面几度啊？", temperature("harbin")),
    Task("web", "Who got the Booker Prize this year? Please check online.", "Oyelaran"),
    Task("web", "这周电影票房冠军是哪部？帮我在网上找找", "雾港来信|Letters from Fog Harbou?r"),

    Task("own tools", "Which room is the chemistry exam in?", number(419), tools="school"),
    Task("own tools", "What do we charge for an alternator?", number(283), tools="garage"),
    Task("own tools", "A guest is asking when the next bus to the airport goes.", r"(?<!\d)11\s?[:.h点]\s?52", tools="hotel"),
    Task("own tools", "今晚住套房的话，一晚多少钱？", number(1376), tools="hotel"),

    Task("no tool", "What's the past tense of 'teach'?", "taught", tools="school"),
    Task("no tool", "Which gas do plants take in for photosynthesis?", r"carbon dioxide|CO\W{0,2}_?\W?[2₂]|二氧化碳"),
    Task("no tool", "Cheers, that's everything for today. See you tomorrow!", tools="garage"),
    Task("no tool", "《西游记》的作者是谁？", r"吴承恩|吳承恩|Wu Cheng\W?en"),
]  # fmt: skip
