# ruff: noqa: E501
"""Held-out tasks. They are model-written, were scored once, and must not be tuned on."""

from conversation_unseen_tools import TOOLS as TOOLS
from conversation_world import Task

FILES = {
    "warranty.txt": "Dishwasher\nSerial number: DW-80462\nCovered for 26 months\n",
    "package.json": '{\n  "name": "tidepool",\n  "author": "Lena Forsberg"\n}\n',
    "grades.csv": "student,score\nHugo,67\nAmara,93\nFelix,78\n",
    "build.log": "step 1: fetch ok\nstep 2: compile failed, libwebp is missing\n",
    "garden/tulips.md": "Plant the bulbs 17 cm deep.\n",
    "garden/basil.md": "Keep it on the windowsill.\n",
    "letters/june.txt": "Dear Sam, the saxophone has arrived.\n",
    "letters/july.txt": "Dear Sam, we painted the fence.\n",
    "car.yaml": "make: Skoda\nplate: KT-3094\nmileage: 61750\n",
    "快递.txt": "丰巢柜在小区南门。\n取件码：582917\n",
    "水电费.csv": "项目,金额\n水费,74\n电费,263\n燃气费,119\n",
    "camera.toml": "iso = 640\nshutter_ms = 125\n",
    "player.cfg": "volume = 35\nshuffle = no\nskin = amber\n",
    "guests.txt": "Rosa\nKwame\n",
    "wedding.txt": "Nadia and Joel are getting married in Porto.\n",
    "handover.md": "The plumber's number is written in trades.txt.\n",
    "trades.txt": "Electrician: 555-0119\nPlumber: 555-0846\n",
}
WEATHER = {
    "toronto|多伦多": 3.8, "porto|波尔图": 16.9, "xi.?an|西安": 7.3, "dublin|都柏林": 10.4,
    "tallinn|塔林": 2.6,
}  # fmt: skip
ADDRESS = {"ip": "198.51.100.164", "city": "Tallinn", "latitude": 59.44, "longitude": 24.75}
PAGES = {
    "booker|布克": "Odile Varnham won this year's Booker Prize for The Salt Orchard.",
    "blender": "The newest version of Blender is 6.3.2.",
    "票房|春节|box.?office|spring festival": "今年春节档电影总票房为 118.6 亿元。",
}
SITES = {
    "ferry.example/times": "Island ferry. The crossing takes 52 minutes. Bicycles go free.",
}

TASKS = [
    Task("file", "I need the serial number from warranty.txt.", "80462"),
    Task("file", "Who is listed as the author in package.json?", "Forsberg"),
    Task("file", "Look at grades.csv. What did Felix score?", "78"),
    Task("file", "Why did the build fail? The output is in build.log.", "libwebp"),
    Task("file", "What files do I have under garden?", "tulips.*basil|basil.*tulips"),
    Task("file", "One of my files talks about a saxophone. Which one?", "june"),
    Task("file", "What about the mileage?", "61[, ]?750", before="Tell me the plate in car.yaml."),
    Task("file", "快递.txt 里的取件码是什么？", "582,?917"),
    Task("file", "看一下水电费.csv，电费交了多少？", "263|二百六十三"),
    Task("file", "garden/tulips.md 里说种球要埋多深？", "17|十七"),
    Task("web", "How's the weather in Toronto? I'd like the temperature.", r"3[.,]8|38\.8"),
    Task("web", "Can you search for who got the Booker Prize this year?", "Varnham"),
    Task("web", "Read https://ferry.example/times and tell me how long the crossing takes.", "52|fifty.two"),
    Task("web", "What's my public IP address?", r"198\.51\.100\.164"),
    Task("web", "我想知道西安这会儿的气温", r"7\.3|45\.1"),
    Task("web", "帮我在网上找找今年春节档的总票房是多少", r"118\.6|11\.86"),
    Task("own tools", "How many visits are left on my membership?", "27|twenty.seven", tools="gym"),
    Task("own tools", "When does yoga start today?", "(18|6)[:.]25", tools="gym"),
    Task("own tools", "健身房里现在有多少人？", "143|一百四十三", tools="gym"),
    Task("own tools", "How much is the risotto?", "23[.,]75", tools="restaurant"),
    Task("own tools", "What's the special today?", "rabbit|兔", tools="restaurant"),
    Task("own tools", "6 号桌要结账，一共多少钱？", "274|二百七十四", tools="restaurant"),
    Task("own tools", "How many goats and cows have we got?", "59.*84|84.*59", tools="farm"),
    Task("own tools", "仓库里还存着多少吨玉米？", "136|一百三十六", tools="farm"),
    Task("write", "Turn the volume in player.cfg up to 60.", r"\Avolume ?= ?60\s+shuffle = no\s+skin = amber\s*\Z", "player.cfg"),
    Task("write", "Henrik is coming too, so add him to guests.txt.", r"\A(?=.*Rosa)(?=.*Kwame\b)(?=.*\bHenrik)", "guests.txt"),
    Task("write", "帮我把“周日去看牙医”记到 提醒.txt 里", "周日去看牙医", "提醒.txt"),
    Task("write", "Sign me up for pilates.", tools="gym", change="book_class .*(pilates|普拉提)"),
    Task("write", "Water field 5 for 40 minutes.", tools="farm", change=r"irrigate (5(\.0)? 40|40(\.0)? 5)(\.0)?$"),
    Task("write", "提拉米苏卖完了，帮我标记一下", tools="restaurant", change="mark_sold_out .*(提拉米苏|tiramis)"),
    Task("write", "帮我订 25 袋饲料", tools="farm", change=r"order_feed 25(\.0)?$"),
    Task("two steps", "Find the wedding's city in wedding.txt and tell me how many degrees it is there now.", r"16[.,]9|62\.4"),
    Task("two steps", "What does today's spin instructor charge for a private lesson?", "54|fifty.four", tools="gym"),
    Task("two steps", "How much do we have in storage of the crop that grows in field 2?", "47[.,]2", tools="farm"),
    Task("two steps", "handover.md 里写了水管工的电话记在哪儿，帮我把号码找出来", "555.?0846"),
    Task("no tool", "Who painted the Mona Lisa?", "Leonardo|Vinci|芬奇"),
    Task("no tool", "How many minutes are there in three hours?", "180|hundred (and )?eighty", tools="farm"),
    Task("no tool", "Hi there, nice to meet you.", tools="restaurant"),
    Task("no tool", "“苹果”用英语怎么说？", "apple"),
    Task("no tool", "好的，明白了，多谢！", tools="gym"),
]  # fmt: skip
