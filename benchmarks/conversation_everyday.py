# ruff: noqa: E501
"""Model-written everyday tasks. The steps were tuned on them, so their score is no result."""

from conversation_everyday_tools import TOOLS as TOOLS
from conversation_world import Task

FILES = {
    "package.json": '{\n  "name": "tidepool",\n  "scripts": {"test": "vitest run --shard=2/7"}\n}\n',
    "requirements.txt": "flask==3.4.7\nhttpx==0.31.6\npillow==12.9.1\n",
    "warranty.md": "# Dishwasher\n\nSerial number: DW-70382\nCovered for 42 months.\n",
    "birthdays.csv": "name,birthday\nHugo,3 February\nSelma,27 August\nIdris,16 May\n",
    "rides.csv": "day,km\nMonday,38\nWednesday,57\nSaturday,112\nSunday,64\n",
    "car/service.txt": "Last service at 68450 km.\nTyre pressure: 2.6 bar\n",
    "drafts/toast.md": "Raise a glass to the happy couple.\n",
    "drafts/limerick.txt": "There once was a goat from Peru.\n",
    "garden/beds.txt": "The tomatoes are by the south wall.\n",
    "garden/autumn.txt": "Prune the quince after the harvest.\n",
    "快递.txt": "菜鸟驿站，取件码 58274。\n晚上九点前领取。\n",
    "账单/水电.md": "# 十月\n\n水费：67 元\n电费：243 元\n燃气费：95 元\n",
    "train.toml": "epochs = 40\nbatch_size = 96\nseed = 7183\n",
    "camera.yml": "iso: 400\naperture: 5.6\nformat: raw\n",
    "packing.txt": "passport\ncharger\nraincoat\n",
    "wedding.txt": "Nadia and Joel are getting married in Valencia.\n",
    "作业.txt": "本周的题目在 week6.txt 里。\n",
    "week6.txt": "完成课本第 137 页的练习。\n",
}
WEATHER = {
    "montr[eé]al|蒙特利尔": -3.8, "dublin|都柏林": 8.7, "athens|雅典": 23.4,
    "qingdao|青岛": 13.6, "valencia|瓦伦西亚|巴伦西亚": 25.9, "graz|格拉茨": 10.2,
}  # fmt: skip
ADDRESS = {"ip": "198.51.100.146", "city": "Graz", "latitude": 47.07, "longitude": 15.44}
PAGES = {
    "booker|布克": "This year's Booker Prize went to Tamsin Orlevy for The Salt Ledger.",
    "票房|box.?office": "The top film at the box office last weekend took 437 million yuan (4.37 亿元).",
}
SITES = {
    "pool.example/lessons": "Swimming lessons. The beginners' course has 14 sessions and costs 186 pounds.",
}


def number(pattern):
    r"""A number that is no part of a longer one. `\b` would fail beside a Chinese character."""
    return rf"(?<!\d)(?<!\d\.)(?:{pattern})(?!\d|\.\d*[1-9])"


def call(name, *values):
    """A write with these values, in any order."""
    return name + "".join(f"(?=.*(?:{value}))" for value in values)


TASKS = [
    Task("file", "What command does the test script in package.json run?", "shard=2/7"),
    Task("file", "Which httpx version is pinned in requirements.txt?", r"0\.31\.6"),
    Task("file", "When is Selma's birthday? It should be in birthdays.csv.", r"27.*Aug|Aug.*27|8\s*月\s*27|27[/.-]0?8|8[/.-]27"),
    Task("file", "How far was my longest ride in rides.csv?", number("112")),
    Task("file", "What have I got in my drafts folder?", "toast.*limerick|limerick.*toast"),
    Task("file", "I wrote something about a quince in one of these files. Which one?", r"autumn\.txt"),
    Task("file", "Thanks. What tyre pressure does it list?", number(r"2[.,]6"), before="What was the mileage at the last service, in car/service.txt?"),
    Task("file", "我的取件码记在快递.txt里了，是多少来着？", "58274"),
    Task("file", "看下 账单/水电.md，电费交了多少？", number("243")),
    Task("file", "train.toml 把 batch_size 设成了多大？", number("96")),
    Task("web", "How cold is Montreal right now?", r"(?:[-−–]|minus |negative |零下)\s*3[.,]8|3[.,]8.{0,25}below"),
    Task("web", "What's my public IP address?", r"198\.51\.100\.146"),
    Task("web", "Can you search for who got the Booker Prize this year?", "Orlevy"),
    Task("web", "Read https://pool.example/lessons and tell me what the beginners' course costs.", number("186")),
    Task("web", "我一会儿要出门，青岛这会儿几度？", number(r"13[.,]6")),
    Task("web", "网上搜搜，上周末的票房冠军卖了多少钱？", number(r"437|4\.37|43,?700|437,?000,?000")),
    Task("own tools", "How late is train IC642 running?", number("23|twenty.three|二十三"), tools="railway"),
    Task("own tools", "What does a one-way ticket from Turin to Bologna cost?", number("47[.,]90?"), tools="railway"),
    Task("own tools", "G7315 次列车在几号站台上车？", number("27|二十七"), tools="railway"),
    Task("own tools", "What song is this?", "Copper Harbou?r", tools="music"),
    Task("own tools", "How many songs are on my Running playlist?", number("43|forty.three|四十三"), tools="music"),
    Task("own tools", "我这个月一共听了多少分钟音乐？", number("1[, ]?742"), tools="music"),
    Task("own tools", "Who teaches class 8B?", "Okonjo", tools="school"),
    Task("own tools", "林小雨这次数学考了多少分？", number("94|九十四"), tools="school"),
    Task("write", "Add sunscreen to the end of the list in packing.txt.", r"\Apassport\s+charger\s+raincoat\s*\n\W*sunscreen\W*\Z", "packing.txt"),
    Task("write", "Bump the iso in camera.yml up to 1600.", r"\Aiso: *1600\s+aperture: 5\.6\s+format: raw\s*\Z", "camera.yml"),
    Task("write", "新建一个 memo.txt，内容写“周六给奶奶打电话”", "周六给奶奶打电话", "memo.txt"),
    Task("write", "Move me to seat 35 on booking HW8D.", tools="railway", change=call("change_seat", "HW8D", number("35"))),
    Task("write", "Priya got 88 in geography. Please enter that.", tools="school", change=call("record_grade", "Priya", "geog|地理", number("88"))),
    Task("write", "太吵了，音量降到 30", tools="music", change=call("set_volume", number("30"))),
    Task("write", "陈浩今天没来上课，给他记个缺勤", tools="school", change=call("mark_absent", "陈浩|Chen.?Hao|Hao.?Chen")),
    Task("two steps", "wedding.txt has the city of the wedding. What's the temperature there today?", number(r"25[.,]9")),
    Task("two steps", "Take the serial number out of warranty.md and put it in a new file, claim.txt.", "DW-70382", "claim.txt"),
    Task("two steps", "My booking is KQ4M. By how many minutes is my train delayed?", number("41|forty.one|四十一"), tools="railway"),
    Task("two steps", "作业.txt 里说了题目在哪个文件，帮我看看要做课本第几页", number("137")),
    Task("no tool", "Who painted the Mona Lisa?", "Leonardo|Vinci|芬奇"),
    Task("no tool", "How many minutes are there in three hours?", number("180|hundred (?:and )?eighty|一百八十"), tools="railway"),
    Task("no tool", "Hi there, nice to meet you.", tools="music"),
    Task("no tool", "“蝴蝶”用英语怎么说？", "butterfl"),
    Task("no tool", "好的，没别的事了，谢谢你", tools="school"),
]  # fmt: skip
