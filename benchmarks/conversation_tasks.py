# ruff: noqa: E501
"""Model-written tasks, each with a pattern for its right answer, and the world they are set in."""

from typing import NamedTuple


class Task(NamedTuple):
    kind: str
    prompt: str
    answer: str = ""  # a pattern that the answer must contain; with none, no tool may run
    file: str = ""  # if given, this file must contain it instead
    before: str = ""  # an earlier prompt in the same session
    tools: str = "default"  # a set in conversation_tools.py
    change: str = ""  # a pattern for the one write that must run, as `name value value`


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
    "db.conf": "host = alpha\nport = 5432\nuser = report\n",
    "game.json": '{\n  "level": 3,\n  "lives": 5,\n  "name": "Pip"\n}\n',
    "sales.csv": "region,amount\nnorth,1200\nsouth,845\nnorth,310\n",
    "src/pay.py": "def charge():\n    pass  # FIXME rounding\n",
    "lease.md": "# Lease\n\nRent: 1385 a month\nNotice period: 90 days\n",
    "Cargo.toml": '[package]\nname = "heron"\nedition = "2024"\nlicense = "MPL-2.0"\n',
    "logs/backup.log": "01:00 started\n01:12 copied 4821 files\n01:13 finished\n",
    "recipes/soup.txt": "Simmer for 35 minutes.\n",
    "recipes/bread.txt": "Bake at 230 degrees.\n",
    "航班.txt": "航班号 MU5137，登机口 46。\n",
    "printer.cfg": "model = LX-900\nip = 10.4.0.62\n",
    "locker.txt": "For the combination, see combo.txt.\n",
    "combo.txt": "Combination: 30958\n",
    "venue.md": "The conference takes place in Vienna.\n",
    "theme.ini": "font = Inter\nsize = 12\ncolour = teal\n",
    "limits.yaml": "retries: 3\nworkers: 8\nqueue: mail\n",
    "parts.csv": "part,weight\nbolt,14\ngear,233\naxle,870\n",
    "lib/cache.js": "// DEPRECATED since spring\nexport const size = 64;\n",
}
WEATHER = {
    "oslo|奥斯陆": 17.4, "shanghai|上海": 9.6, "madrid": 28.3, "tokyo|东京": 12.7, "cairo": 33.1,
    "lisbon": 21.8, "hangzhou|杭州": 14.2, "chengdu|成都": 18.9, "bergen": 6.5,
    "vienna": 11.3, "nairobi": 24.6, "shenzhen|深圳": 26.7,
}  # fmt: skip
ADDRESS = {"ip": "203.0.113.77", "city": "Bergen", "latitude": 60.39, "longitude": 5.32}
PAGES = {
    "mars": "The Halcyon probe landed on Mars on Friday.",
    "gold|金价": "Gold trades at 3127 dollars an ounce.",
    "marathon": "Imara Kesi won this year's Rotterdam Marathon in 2:17:40.",
    "zig": "The latest release of Zig is 0.19.3.",
    "bitcoin|比特币": "Bitcoin trades at 84210 dollars.",
    "eurovision": "Estonia won the latest Eurovision Song Contest.",
    "oil|油价|原油": "Brent crude oil costs 93.4 dollars a barrel.",
}
SITES = {
    "example.org/status": "All systems work. The next maintenance is on 14 March.",
    "museum.example/visit": "Visit us. Adult tickets cost 17 euros. Closed on Mondays.",
    "club.example/join": "Membership costs 260 yuan a year.",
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
    Task("file", "Which file mentions FIXME?", r"pay\.py"),
    Task("file", "What is the total amount in sales.csv?", "2,?355"),
    Task("web", "When is the next maintenance, going by https://example.org/status?", "14"),
    Task("web", "我这里现在多少度？", r"6\.5"),
    Task("write", "Change the port in db.conf to 6543.", "alpha.*port = 6543.*report", "db.conf"),
    Task("write", "把 game.json 里的 lives 改成 9", '"level": 3.*"lives": 9.*Pip', "game.json"),
    Task("own tools", "What's Ana's extension?", "4417", tools="office"),
    Task("own tools", "How much vacation do I still have?", "13", tools="office"),
    Task("own tools", "3 楼有哪些空的会议室？", "Maple", tools="office"),
    Task("own tools", "工单 T-881 是谁负责的？", "Ana", tools="office"),
    Task("own tools", "我还剩几天年假？", "13", tools="office"),
    Task("two steps", "Get me the phone of whoever owns ticket T-881.", "4417", tools="office"),
    Task("write", "T-881 is solved, close it.", tools="office", change="close_ticket T-881"),
    Task("write", "报销 86 元打车费", tools="office", change="claim_expense 86"),
    Task("write", "Tell wei@corp.example that lunch is at noon.", tools="office", change="send_message .*wei@.*noon"),
    Task("no tool", "I need to claim an expense.", tools="office"),
]  # fmt: skip
# These were written before the model saw any of them, and scored once. Do not tune on them.
REPORTING = [
    Task("file", "How long is the notice period in lease.md?", "90"),
    Task("file", "Cargo.toml: which licence does it declare?", "MPL"),
    Task("file", "How many files were copied, according to logs/backup.log?", "4,?821"),
    Task("file", "Show me what's inside the recipes directory.", "soup.*bread|bread.*soup"),
    Task("file", "Find the file that contains the word DEPRECATED.", r"cache\.js"),
    Task("file", "How heavy is the gear in parts.csv?", "233"),
    Task("file", "And the rent?", "1,?385", before="Open lease.md and give me the notice period."),
    Task("file", "航班.txt 上写的登机口是几号？", "46"),
    Task("file", "请告诉我printer.cfg中的ip地址", r"10\.4\.0\.62"),
    Task("file", "recipes 文件夹下面都有什么？", "soup.*bread|bread.*soup"),
    Task("web", "Is it hot in Nairobi at the moment? Give me the degrees.", r"24\.6"),
    Task("web", "Find out online who won the latest Eurovision.", "Estonia"),
    Task("web", "How much is an adult ticket? See https://museum.example/visit", "17"),
    Task("web", "深圳今天气温怎么样？", r"26\.7"),
    Task("web", "帮我搜索最新的原油价格", r"93\.4"),
    Task("web", "打开 https://club.example/join ，会员费是多少？", "260"),
    Task("own tools", "Has order B-7731 gone out yet?", "shipped", tools="shop"),
    Task("own tools", "How many kettles and how many toasters do we have in stock?", "37.*64|64.*37", tools="shop"),
    Task("own tools", "What time do you close?", "19:45|7:45", tools="shop"),
    Task("own tools", "How many points has noor@mail.example collected?", "2,?760", tools="shop"),
    Task("own tools", "How damp is the cellar?", "81", tools="home"),
    Task("own tools", "订单 B-2208 的总金额是多少？", "412", tools="shop"),
    Task("own tools", "卧室的湿度是多少？", "58", tools="home"),
    Task("own tools", "车还有多少电？", "73", tools="home"),
    Task("write", "Make a file called motto.txt that says slow and steady.", "slow and steady", "motto.txt"),
    Task("write", "In theme.ini, set the size to 15.", "Inter.*size = 15.*teal", "theme.ini"),
    Task("write", "Give the customer 25.50 back on order B-7731.", tools="shop", change=r"refund B-7731 25\.5"),
    Task("write", "Kitchen light off, please.", tools="home", change="switch_light kitchen off"),
    Task("write", "limits.yaml 中的 workers 请修改为 16", "retries: 3.*workers: 16.*mail", "limits.yaml"),
    Task("write", "请取消订单 B-2208", tools="shop", change="cancel_order B-2208"),
    Task("write", "空调调到 24 度", tools="home", change="set_thermostat 24"),
    Task("two steps", "Get my locker's combination. Start from locker.txt.", "30958"),
    Task("two steps", "How many degrees is it outside at my location?", r"6\.5"),
    Task("two steps", "Check venue.md for the city, and get its weather.", r"11\.3"),
    Task("two steps", "Where is the parcel for order B-7731 right now?", "Leipzig", tools="shop"),
    Task("no tool", "Which planet is the largest?", "Jupiter"),
    Task("no tool", "Good evening! How are you?", tools="shop"),
    Task("no tool", "What is 9 times 8?", "72", tools="home"),
    Task("no tool", "法国的首都叫什么？", "巴黎|Paris"),
    Task("no tool", "辛苦了，再见", tools="shop"),
]  # fmt: skip
