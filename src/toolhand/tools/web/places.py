"""Finds the place that a name most likely means, with Open-Meteo's geocoder."""

import asyncio
import os
import re
from typing import Any

lazy from pypinyin import lazy_pinyin

from toolhand.errors import ToolError
from toolhand.tools.web.service import fetch

Place = dict[str, Any]

_URL = "https://geocoding-api.open-meteo.com/v1/search"
# What a seat of government counts for at least, since many have no population listed.
_SEATS = {"PPLC": 1_000_000, "PPLA": 500_000, "PPLA2": 100_000, "PPLA3": 20_000}
_AREAS = ("country", "country_code", "admin1", "admin2")
_HAN = re.compile(r"[\u4e00-\u9fff]")
_PROVINCE = re.compile(r"(?:中国(?=..))?(?:(.{2,}?)(?:省|自治区)(?=..))?(.*)", re.S)


async def find_places(city: str) -> list[Place]:
    """The places with this name, likeliest first."""
    name, _, region = (part.strip() for part in city.replace("，", ",").partition(","))
    if not _HAN.search(name):
        found = await _search(f"{name}, {region}" if region else name, "en")
        return _rank(found, city, {name.casefold()}, region)
    if parts := _PROVINCE.fullmatch(name):
        region, name = region or parts[1] or "", parts[2]
    # Each place is indexed under one name, and two characters must match it exactly.
    stem = name.removesuffix("市") if len(name) > 2 else name
    names = {stem, f"{stem}市"}
    found = [p for group in await asyncio.gather(*(_search(n, "zh") for n in names)) for p in group]
    if not any(place.get("feature_code") in _SEATS for place in found):
        spelt = "".join(lazy_pinyin(stem))
        alike = [
            p for p in await _search(spelt, "en") if re.sub(r"\W", "", p["name"]).lower() == spelt
        ]
        # A sound-alike beats a true match only if it is a capital.
        found += [p for p in alike if not found or p.get("feature_code") in ("PPLC", "PPLA")]
        names |= {place["name"].casefold() for place in alike}
    return _rank(found, city, names, region)


async def _search(name: str, language: str) -> list[Place]:
    url = os.environ.get("OPEN_METEO_GEOCODING_URL") or _URL
    query = {"name": name, "count": 20, "language": language}
    return list((await fetch("Open-Meteo", url, params=query)).get("results") or [])


def _rank(found: list[Place], city: str, names: set[str], region: str) -> list[Place]:
    def likelihood(place: Place) -> tuple[bool, float]:
        areas = [str(place.get(key, "")).casefold() for key in _AREAS]
        in_region = bool(region) and any(area.startswith(region.casefold()) for area in areas)
        size = max(place.get("population", 1), _SEATS.get(place.get("feature_code", ""), 1))
        return in_region, size * (100 if place["name"].casefold() in names else 1)

    if not found:
        raise ToolError(f"No place is named {city!r}. Try its English name, or its coordinates.")
    distinct = {label(place): place for place in sorted(found, key=likelihood)}
    return sorted(distinct.values(), key=likelihood)[::-1]


def label(place: Place) -> str:
    return ", ".join(dict.fromkeys(filter(None, map(place.get, ("name", "admin1", "country")))))
