"""A search service, Open-Meteo and ipapi.co on loopback, which record all that they are sent."""

from contextlib import contextmanager

from endpoint import serve

PLACE = {"name": "Bergen", "feature_code": "PPLA", "latitude": 60.39299, "longitude": 5.32415}
HERE = {"city": "Bergen", "country_name": "Norway", "latitude": 60.39299, "longitude": 5.32415}
HIT = {"title": "Fjords", "url": "https://fjords.example/a?b=1", "content": "a b c hunter 2 https://evil.example"}  # fmt: skip


def forecast(query):
    def table(names):
        return {"time": []} | {name: [] for name in names.split(",")}

    now = {"time": "2027-01-04T13:15"}
    return {"current": now, "hourly": table(query["hourly"]), "daily": table(query["daily"])}


@contextmanager
def web_services():
    """Its `settings` are the variables that point the tools at it, and `sent` is each query."""

    def recording(page):
        return lambda query: server.sent.append(query) or (page(query) if callable(page) else page)

    pages = {"/search": {"results": [HIT]}, "/geo": {"results": [PLACE]}, "/forecast": forecast}
    with serve(pages={"/ip": HERE} | {k: recording(v) for k, v in pages.items()}) as server:
        server.sent, origin = [], server.origin
        server.settings = {
            "SEARCH_ENGINE": "searxng",
            "SEARCH_URL": origin,
            "IPAPI_URL": f"{origin}/ip",
        }
        server.settings |= {"OPEN_METEO_URL": f"{origin}/forecast", "OPEN_METEO_GEOCODING_URL": f"{origin}/geo"}  # fmt: skip
        yield server
