"""Chooses the few tools that a small model is shown. It reads slowly, and is easily distracted."""

import re
from collections.abc import Collection

from toolhand.messages import CallResult
from toolhand.model.guide import addresses
from toolhand.support.ranking import Ranking, terms
from toolhand.wire.encoding import Json

FEW = 5
_MOST = 12  # when no word of the request tells them apart
# Among a handful of descriptions, even these are rare enough to pass for a match.
_FILLER = frozenset(
    terms(
        "a about all also an and any are as ask at be by can could did do does for from get give "
        "has have how i if in into is it its me my need no not now of on one or our please "
        "s should so some tell that the their them then there these they this to too us use "
        "user want was we were what when where which who will with would you your"
    )
)


def topics(text: str) -> list[str]:
    """The terms that say what a text is about. An address stands for its kind."""
    for address in addresses.written_in(text):
        text = text.replace(address, f" {addresses.kind_of(address)} ")
    return [term for term in terms(text) if term not in _FILLER]


def topics_of(function: Json) -> set[str]:
    return set(topics(f"{function['name']} {function.get('description', '')}"))


def shortlist(
    functions: dict[str, Json], request: str, recent: Collection[str], results: list[CallResult]
) -> list[Json]:
    """The tools for a request. Results only add to the end, so a server can reuse the prefix.

    `recent` are the tools that were called for the request before, which this one may follow up.
    """
    if len(functions) <= FEW:
        return list(functions.values())
    chosen = _for_request(functions, request, recent)
    shown = [name for name in functions if name in chosen]
    found = "\n".join(result.text for result in results)
    kinds, words = _kinds_in(found) - _kinds_in(request), set(re.findall(r"[\w-]+", found))
    for kind in sorted(kinds):
        shown += [name for name in functions if kind in _kinds_needed(functions[name])][:1]
    shown += [name for name in functions if name in words][:FEW]
    shown += [result.call.name for result in results if result.call.name in functions]
    asked = set(topics(request)) - {"file"}
    return [_brief(functions[name], asked, words) for name in dict.fromkeys(shown)]


def _for_request(functions: dict[str, Json], request: str, recent: Collection[str]) -> list[str]:
    ranking, asked, given = Ranking(functions), set(topics(request)), _kinds_in(request)
    needs = {name: _kinds_needed(function) for name, function in functions.items()}
    at_hand = given.union(*(needs.get(name, ()) for name in recent))
    scores = ranking.scores(sorted(asked))

    def merit(name: str) -> tuple[bool, bool, float]:
        return name in recent or bool(needs[name] & given), name in scores, scores.get(name, 0)

    ranked = sorted(functions, key=merit, reverse=True)
    ready = [name for name in ranked if needs[name] <= at_hand]
    if not scores:  # one more, since a name such as Makefile does not look like an address
        return [*ready, *[name for name in ranked if name not in ready][:1]][:_MOST]
    # Each topic has a tool, so that those for one part of a request do not crowd out the rest.
    each = filter(None, (ranking.scores([topic]) for topic in asked))
    winners = {max(having, key=scores.__getitem__) for having in each}
    best = sorted(winners, key=lambda name: (-scores[name], name))[: FEW - 1]
    return list(dict.fromkeys([*best, *ready]))[:FEW]


def _kinds_in(text: str) -> set[addresses.Kind]:
    return set(map(addresses.kind_of, addresses.written_in(text)))


def _kinds_needed(function: Json) -> set[addresses.Kind]:
    required = (function.get("parameters") or {}).get("required") or ()
    return {kind for name in required if (kind := addresses.kind_taken(name))}


def _brief(function: Json, asked: set[str], found: set[str]) -> Json:
    """The tool with less of the optional parameters that neither request nor result touches on.

    A model fills in all that it is shown. Beside a file or a page, such parameters only say how
    to read it, and are left out. Elsewhere they lose their notes.
    """
    schema, properties = function.get("parameters") or {}, {}
    for name, part in (schema.get("properties") or {}).items():
        is_optional = isinstance(part, dict) and name not in (schema.get("required") or ())
        if not is_optional or name in found or asked & set(topics(f"{name} {_notes(part)}")):
            properties[name] = part
        elif not _kinds_needed(function) & {"file", "url"}:
            properties[name] = {key: value for key, value in part.items() if key != "description"}
    return {**function, "parameters": {**schema, "properties": properties}}


def _notes(parameter: Json) -> str:
    return f"{parameter.get('description', '')} {parameter.get('enum', '')}"
