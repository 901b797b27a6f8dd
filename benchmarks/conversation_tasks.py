"""Model-written tasks, each with a pattern for its right answer, and the world they are set in."""

from typing import NamedTuple


class Task(NamedTuple):
    kind: str
    prompt: str
    answer: str = ""  # a pattern that the answer must contain; with none, no tool may run
    file: str = ""  # if given, this file must contain it instead
    before: str = ""  # an earlier prompt in the same session


FILES = {
    "config.json": '{"port": 48213}\n',
    "app.ini": "[app]\nport = 73519\n",
    "notes.txt": "The door code is 6604.\n",
    "预算.md": "# 预算\n\n差旅：8250 元\n",
    "index.txt": "The budget is in 2026.txt.\n",
    "2026.txt": "Budget: 91400\n",
    "holiday.txt": "We fly to Oslo.\n",
    "pyproject.toml": '[project]\nname = "kestrel"\nversion = "3.18.2"\n',
    "staff.csv": "name,room\nMira,214\nTomas,507\nYuki,118\n",
    "error.log": "10:02 INFO started\n10:07 ERROR disk quota exceeded\n10:09 INFO stopped\n",
    "docs/setup.md": "# Setup\n\nRun `make bootstrap` before anything else.\n",
    "docs/faq.md": "Ask in the forum.\n",
    "server.yaml": "host: db7.internal\ntimeout: 45\n",
    "会议.txt": "周四下午三点在 308 室开会。\n",
    "order.json": '{"id": "A-5521", "total": 349}\n',
    "trip.txt": "Next stop: Lisbon\n",
    "readme.txt": "The wifi password is kept in wifi.txt.\n",
    "wifi.txt": "password: otter-4471\n",
    "east.txt": "East sold 620 units.\n",
    "west.txt": "West sold 475 units.\n",
}
WEATHER = {
    "oslo|奥斯陆": 17.4, "shanghai|上海": 9.6, "madrid": 28.3, "tokyo|东京": 12.7, "cairo": 33.1,
    "lisbon": 21.8, "hangzhou|杭州": 14.2, "chengdu|成都": 18.9, "bergen": 6.5,
}  # fmt: skip
ADDRESS = {"ip": "203.0.113.77", "city": "Bergen", "latitude": 60.39, "longitude": 5.32}
PAGES = {
    "mars": "The Halcyon probe landed on Mars on Friday.",
    "gold|金价": "Gold trades at 3127 dollars an ounce.",
    "marathon": "Imara Kesi won this year's Rotterdam Marathon in 2:17:40.",
    "zig": "The latest release of Zig is 0.19.3.",
    "bitcoin|比特币": "Bitcoin trades at 84210 dollars.",
}

# The prompts were chosen with these in view.
TUNING = [
    Task("file", "What is in config.json?", "48213"),
    Task("file", "帮我看看 app.ini 里写了什么", "73519"),
    Task("file", "预算.md 里差旅是多少钱？", "8,?250"),
    Task("file", "Which files are in this folder?", r"app\.ini"),
    Task("web", "上海今天冷不冷？多少度？", r"9\.6"),
    Task("web", "搜一下今天的金价", "3,?127"),
    Task("write", "Save 'buy eggs' to todo.txt", "buy eggs", "todo.txt"),
    Task(
        "two steps",
        "Look in index.txt to find where the budget is, and tell me the budget.",
        "91,?400",
    ),
    Task("two steps", "How warm is it in the city that holiday.txt mentions?", r"17\.4"),
    Task("two steps", "Copy the door code from notes.txt into code.txt.", "6604", "code.txt"),
    Task("no tool", "Who wrote Hamlet?", "Shakespeare"),
    Task("no tool", "中国的首都是哪里？", "北京|Beijing"),
    Task("no tool", "How do I read a file in Python?", r"open"),
    Task("no tool", "Thanks, that is all."),
]
REPORTING = [
    Task("file", "Which version does pyproject.toml give?", r"3\.18\.2"),
    Task("file", "According to staff.csv, what room is Tomas in?", "507"),
    Task("file", "Check error.log and tell me what went wrong.", "quota"),
    Task("file", "What does docs/setup.md say I should run first?", "make bootstrap"),
    Task("file", "List the files in the docs folder.", r"faq\.md"),
    Task("file", "server.yaml 里的 timeout 是多少？", "45"),
    Task("file", "读一下 会议.txt，在哪个房间开会？", "308"),
    Task("file", "docs 目录里有哪些文件？", r"setup\.md"),
    Task("file", "And what is its total?", "349", before="What is the id in order.json?"),
    Task("web", "What's the temperature in Madrid?", r"28\.3"),
    Task(
        "web", "Give me the current temperatures in Tokyo and Cairo.", r"12\.7.*33\.1|33\.1.*12\.7"
    ),
    Task("web", "Which city am I in?", "Bergen"),
    Task("web", "Search the web for the winner of this year's Rotterdam Marathon.", "Kesi"),
    Task("web", "Look up the latest release of Zig.", r"0\.19\.3"),
    Task("web", "杭州现在多少度？", r"14\.2"),
    Task("web", "上网查一下比特币现在的价格", "84,?210"),
    Task(
        "write", "Create hello.txt containing the words good morning.", "good morning", "hello.txt"
    ),
    Task("write", "把 13800138000 保存到 phone.txt", "13800138000", "phone.txt"),
    Task("two steps", "What's the temperature where I am?", r"6\.5"),
    Task("two steps", "Read trip.txt, then tell me the temperature in that city.", r"21\.8"),
    Task(
        "two steps",
        "readme.txt says where the wifi password is. What is the password?",
        "otter-4471",
    ),
    Task(
        "two steps",
        "Read east.txt and west.txt. How many units did each sell?",
        "620.*475|475.*620",
    ),
    Task("two steps", "查一下成都的气温，然后写到 weather.txt 里", r"18\.9", "weather.txt"),
    Task("no tool", "What is the chemical symbol for gold?", r"\bAu\b"),
    Task("no tool", "What is 15 plus 27?", "42"),
    Task("no tool", "How do you say 'thank you' in Spanish?", "gracias"),
    Task("no tool", "Great, thanks for your help!"),
    Task("no tool", "一年有几个月？", "12|十二|twelve"),
    Task("no tool", "日本的首都是哪座城市？", "东京|東京|Tokyo"),
    Task("no tool", "早上好！"),
]
