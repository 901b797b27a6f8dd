"""Weather, location and search, on stand-ins that follow each service's documentation."""

import asyncio
import json

import ddgs
import pytest
from endpoint import Raw, serve

from toolhand import Agent, ToolError, UsageError
from toolhand.testing import ScriptedModel, call
from toolhand.tools import Search, get_addr, get_weather


def place(name, code, population, admin1, country="中国"):
    fields = {"name": name, "feature_code": code, "population": population, "admin1": admin1}
    return {k: v for k, v in fields.items() if v} | {
        "country": country,
        "latitude": 1.5,
        "longitude": 2.5,
    }


INDEX = {
    "zh": [
        place("北京", "PPL", 0, "重庆"),
        place("北京市", "PPLC", 18_960_744, "北京"),
        place("贵阳", "PPLA", 3_037_159, "贵州"),
        place("厦门", "PPL", 0, "湖南"),
        place("朝阳", "PPLA2", 400_000, "辽宁"),
        place("朝阳", "PPLA3", 900_000, "北京"),
    ],
    "en": [
        place("Paris", "PPLA2", 24_782, "Texas", "United States"),
        place("Paris", "PPLC", 2_138_551, "Île-de-France", "France"),
        place("Chongqing", "PPLA", 7_457_599, "Chongqing", "China"),
    ],
}


def geocode(query):
    name, _, region = query["name"].lower().partition(", ")
    found = [
        p for p in INDEX[query["language"]]
        if (p["name"].lower() == name or (len(name) > 2 and p["name"].lower().startswith(name)))
        and region in f"{p['country']} {p['admin1']}".lower()
    ]  # fmt: skip
    return {"results": found} if found else {"generationtime_ms": 0.1}


def forecast(query):
    assert query["timezone"] == "auto"
    degrees = 50 if query["temperature_unit"] == "fahrenheit" else 10

    def value(name):
        return 61 if name == "weather_code" else degrees if "temperature" in name else 7

    def table(names, times):
        return {"time": times} | {name: [value(name)] * len(times) for name in names.split(",")}

    days = [f"2027-01-{day:02}" for day in range(4, 11)]
    return {
        "current": {"time": "2027-01-04T13:15"}
        | {n: value(n) for n in query["current"].split(",")},
        "hourly": table(query["hourly"], [f"{day}T{h:02}:00" for day in days for h in range(24)]),
        "daily": table(query["daily"], days),
    }


@pytest.fixture
def services(monkeypatch):
    address = {
        "ip": "192.0.2.1",
        "city": "Guiyang",
        "latitude": 26.6,
        "longitude": 106.7,
        "region": None,
    }
    with serve(pages={"/geo": geocode, "/forecast": forecast, "/json/": address}) as server:
        monkeypatch.setenv("OPEN_METEO_GEOCODING_URL", f"{server.origin}/geo")
        monkeypatch.setenv("OPEN_METEO_URL", f"{server.origin}/forecast")
        monkeypatch.setenv("IPAPI_URL", f"{server.origin}/json/")
        yield server


@pytest.mark.parametrize(
    ("city", "found"),
    [
        ("北京", "北京市, 北京, 中国"), ("北京市", "北京市, 北京, 中国"), ("贵阳", "贵阳, 贵州, 中国"),
        ("贵州省贵阳市", "贵阳, 贵州, 中国"), ("重庆", "Chongqing, China"), ("朝阳，辽宁", "朝阳, 辽宁, 中国"),
        ("Paris, France", "Paris, Île-de-France, France"), ("paris", "Paris, Île-de-France, France"),
        ("Paris, Texas", "Paris, Texas, United States"),
    ],
)  # fmt: skip
def test_the_right_place_is_found(services, city, found):
    assert asyncio.run(get_weather(city))["place"] == found


def test_the_weather_where_i_am(services):
    def use_address(request):
        found = json.loads(request["messages"][-1]["content"])
        return call(
            "get_weather",
            latitude=found["latitude"],
            longitude=found["longitude"],
            unit="fahrenheit",
        )

    model = ScriptedModel(call("get_addr"), use_address, "Rainy.")
    result = Agent(model, [get_addr, get_weather]).run("What's the weather where I am?")
    weather = json.loads(result.calls[-1].text)
    assert (weather["place"], weather["now"]["temperature"], weather["now"]["humidity"]) == (
        "26.6, 106.7",
        50,
        7,
    )
    assert weather["hourly"][1] == ["14:00", "light rain", 50, 7]
    assert (len(weather["hourly"]), len(weather["daily"])) == (25, 8) and "Open-Meteo" in weather[
        "source"
    ]


@pytest.mark.parametrize(
    ("path", "reply", "said"),
    [
        (
            "/json/",
            Raw({"error": True, "reason": "RateLimited", "wait": 1.0}, 429),
            "rate limited.*city",
        ),
        ("/json/", Raw({"error": True, "reason": "RateLimited"}), "rate limited"),
        ("/json/", Raw({"error": True, "reason": "Reserved IP Address"}), "Reserved IP"),
        ("/json/", Raw("<html>Forbidden</html>", 403), "403"),
        ("/forecast", Raw({"error": True, "reason": "Overloaded"}, 503), "503: Overloaded"),
        ("/geo", Raw({}), "No place"),
    ],
)
def test_errors_are_put_in_words(services, path, reply, said):
    services.pages[path] = reply
    with pytest.raises(ToolError, match=said):
        asyncio.run(get_addr() if path == "/json/" else get_weather("北京"))


HIT = [{"title": "T", "url": "U", "excerpt": "E"}]


@pytest.mark.parametrize(
    ("engine", "reply", "size_field"),
    [
        ("tavily", {"results": [{"title": "T", "url": "U", "content": "E"}]}, "max_results"),
        ("deepseek", {"results": [{"title": "T", "url": "U", "summary": "E"}]}, "count"),
        ("bocha", {"code": 200, "data": {"webPages": {"value": [{"name": "T", "url": "U", "summary": "E"}]}}}, "count"),
    ],
)  # fmt: skip
def test_search_with_a_key(engine, reply, size_field):
    with serve(Raw(reply), Raw({}), Raw({"detail": {"error": "Bad key sk-1"}}, 401)) as server:
        search = Search(engine, url=server.url, api_key="sk-1").search_web
        assert asyncio.run(search("天气")) == HIT
        assert asyncio.run(search("天气")) == "No results were found."
        with pytest.raises(ToolError, match=r"401: Bad key \*\*\*"):
            asyncio.run(search("天气"))
    assert (server.requests[0][size_field], server.headers[0]["Authorization"]) == (
        5,
        "Bearer sk-1",
    )
    with pytest.raises(UsageError, match="SEARCH_API_KEY"):
        Search(engine, url=server.url, settings={f"{engine.upper()}_API_KEY": "theirs"})


def test_searxng():
    with serve(
        pages={"/search": lambda q: {"results": [{"title": "T", "url": "U", "content": q["q"]}]}}
    ) as server:
        search = Search("searxng", url=server.origin).search_web
        assert asyncio.run(search("E")) == HIT
        server.pages["/search"] = {"results": [], "unresponsive_engines": []}
        assert asyncio.run(search("E")) == "No results were found."
        server.pages["/search"] = {"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}
        with pytest.raises(ToolError, match="google: CAPTCHA"):
            asyncio.run(search("E"))
        server.pages["/search"] = Raw("Forbidden", 403)
        with pytest.raises(ToolError, match=r"search\.formats"):
            asyncio.run(search("E"))


def test_ddgs(monkeypatch):
    class Engine:
        def text(self, query, max_results):
            if query == "nothing":
                raise ddgs.exceptions.DDGSException("No results found.")
            return [{"title": "T", "href": "U", "body": "E"}]

    monkeypatch.setattr(ddgs, "DDGS", Engine)
    assert asyncio.run(Search().search_web("x")) == HIT
    with pytest.raises(ToolError, match="may be blocking"):
        asyncio.run(Search().search_web("nothing"))
