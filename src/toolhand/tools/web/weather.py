"""The weather, from Open-Meteo."""

import os
from typing import Any, Literal

from toolhand.errors import ToolError
from toolhand.function.context import current
from toolhand.function.tool import tool
from toolhand.tools.web.places import find_places, label
from toolhand.tools.web.service import fetch, recipient

_URL = "https://api.open-meteo.com/v1/forecast"
_HOURS = 24
_HOURLY = {"weather_code": "conditions", "temperature_2m": "temperature", "precipitation": "rain"}
_NOW = _HOURLY | {
    "apparent_temperature": "feels_like",
    "relative_humidity_2m": "humidity",
    "wind_speed_10m": "wind",
}
_DAILY = {
    "weather_code": "conditions",
    "temperature_2m_min": "low",
    "temperature_2m_max": "high",
    "precipitation_sum": "rain",
    "precipitation_probability_max": "rain_chance",
}
_RETURNS = "{now: {temperature, …}, daily: [{date, low, high, rain, …}]}"
_CONDITIONS = {
    0: "clear", 1: "mostly clear", 2: "partly cloudy", 3: "overcast", 45: "fog", 48: "rime fog",
    51: "light drizzle", 53: "drizzle", 55: "dense drizzle",
    56: "light freezing drizzle", 57: "freezing drizzle",
    61: "light rain", 63: "rain", 65: "heavy rain", 66: "light freezing rain", 67: "freezing rain",
    71: "light snow", 73: "snow", 75: "heavy snow", 77: "snow grains",
    80: "light showers", 81: "showers", 82: "violent showers",
    85: "light snow showers", 86: "heavy snow showers",
    95: "thunderstorm", 96: "thunderstorm with hail", 99: "thunderstorm with heavy hail",
}  # fmt: skip


def _address() -> str:
    return os.environ.get("OPEN_METEO_URL") or _URL


def _preview() -> str:
    return f"To: {recipient('Open-Meteo', _address())}"


@tool(effect="read", sends=True, public=True, preview=_preview, returns=_RETURNS)
async def get_weather(
    city: str | None = None,
    latitude: float | None = None,
    longitude: float | None = None,
    unit: Literal["celsius", "fahrenheit"] = "celsius",
) -> dict[str, Any]:
    """Use for the weather or temperature: how warm or cold it is, or will be.

    Args:
        city: As the user wrote it.
        latitude: If there is no city.
        longitude: With latitude.
        unit: Of temperature.
    """
    others: list[str] = []
    if latitude is not None and longitude is not None:
        if not (abs(latitude) <= 90 and abs(longitude) <= 180):
            raise ToolError("latitude must be within ±90, and longitude within ±180.")
        place = f"{latitude}, {longitude}"
    elif city and city.strip():
        best, *rest = await find_places(city.strip())
        latitude, longitude, place = best["latitude"], best["longitude"], label(best)
        others = [label(other) for other in rest if other.get("population", 0) > 20_000][:3]
    else:
        raise ToolError("Give a city, or both latitude and longitude.")
    query: dict[str, Any] = {"latitude": latitude, "longitude": longitude}
    query |= {"temperature_unit": unit, "timezone": "auto"}
    query |= {"current": ",".join(_NOW), "hourly": ",".join(_HOURLY), "daily": ",".join(_DAILY)}
    forecast = await fetch("Open-Meteo", _address(), params=query)
    now = forecast["current"]
    coming = [row for row in _rows(forecast["hourly"], _HOURLY) if row[0] > now["time"]][:_HOURS]
    if not current().is_for_script:
        coming = [[time[-5:], *rest] for time, *rest in coming]
    return {
        "place": place,
        **({"other_matches": others} if others else {}),
        "units": f"{unit}, rain mm, wind km/h, humidity and rain_chance %, local time",
        "now": {"time": now["time"]}
        | {name: _said(key, now.get(key)) for key, name in _NOW.items()},
        "hourly": _table(["time", *_HOURLY.values()], coming),
        "daily": _table(["date", *_DAILY.values()], _rows(forecast["daily"], _DAILY)),
        "source": "Weather data by Open-Meteo.com (CC BY 4.0), https://open-meteo.com/",
    }


def _table(header: list[str], rows: list[list[Any]]) -> list[Any]:
    if current().is_for_script:
        return [dict(zip(header, row, strict=True)) for row in rows]
    return [header, *rows]


def _rows(columns: dict[str, list[Any]], names: dict[str, str]) -> list[list[Any]]:
    return [
        [time, *(_said(key, columns[key][row]) for key in names)]
        for row, time in enumerate(columns["time"])
    ]


def _said(key: str, value: Any) -> Any:
    return _CONDITIONS.get(value, "unknown") if key == "weather_code" else value
