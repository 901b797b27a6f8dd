"""Chooses the few tools that a small model is shown. It reads slowly, and is easily distracted."""

import re
from collections.abc import Collection

from toolhand.messages import CallResult
from toolhand.model.guide import addresses
from toolhand.support.ranking import FILLER_TERMS, Ranking, terms
from toolhand.wire.encoding import Json

FEW = 5
_MOST = 12  # when no word of the request tells them apart
_CHANGES = 2  # such as an edit and a write
# Descriptions say "Use when the user asks", which tells no tool from another.
_FILLER = FILLER_TERMS.union(terms("ask check find get give look no not now one too use user"))


def topics(text: str) -> list[str]:
    """The terms that say what a text is about. An address says nothing of that."""
    for address in addresses.written_in(text):
        text = text.replace(address, " ")
    return [term for term in terms(text) if term not in _FILLER]


def topics_of(function: Json) -> set[str]:
    return set(topics(f"{function['name']} {function.get('description', '')}"))


def shortlist(
    functions: dict[str, Json],
    reads: Collection[str],
    request: str,
    recent: Collection[str],
    results: list[CallResult],
) -> list[Json]:
    """The tools for a request. Results only add to the end, so a server can reuse the prefix.

    `recent` are the tools that were called for the request before, which this one may follow up.
    """
    if len(functions) <= FEW:
        return list(functions.values())
    chosen = _for_request(functions, reads, request, recent)
    shown = [name for name in functions if name in chosen]
    found = "\n".join(result.text for result in results)
    words = set(re.findall(r"[\w-]+", found))
    shown += [name for kind in sorted(_kinds_in(found)) for name in readers(functions, kind)[:1]]
    shown += [name for name in functions if name in words][:FEW]
    shown += [result.call.name for result in results if result.call.name in functions]
    asked = set(topics(request)) - {"file"}
    return [_brief(functions[name], asked, words) for name in dict.fromkeys(shown)]


def _for_request(
    functions: dict[str, Json], reads: Collection[str], request: str, recent: Collection[str]
) -> list[str]:
    given, needs = _kinds_in(request), {name: _kinds_needed(f) for name, f in functions.items()}
    at_hand = given.union(*(needs.get(name, ()) for name in recent))
    ranking, asked = Ranking(functions), sorted(set(topics(request)) - given)
    # A model makes up a URL where it has none.
    usable = {name for name in functions if "url" not in needs[name] - at_hand}
    scores = {name: score for name, score in ranking.scores(asked).items() if name in usable}
    # Each topic has a tool, so that those for one part of a request do not crowd out the rest.
    each = ([name for name in ranking.scores([topic]) if name in usable] for topic in asked)
    winners = {max(having, key=scores.__getitem__) for having in each if having}
    ranked = sorted(functions, key=lambda name: (name not in recent, -scores.get(name, 0)))
    best = [name for name in ranked if name in winners]
    if reading := [name for kind in sorted(given) for name in readers(functions, kind)[:1]]:
        # There are too many ways to ask for a change for its words to be relied on.
        changes = [name for name in ranked if needs[name] & given and name not in reads]
        return list(dict.fromkeys([*reading, *changes[:_CHANGES], *best]))[:FEW]
    ready = [name for name in ranked if needs[name] <= at_hand]
    if not scores:  # a name such as Makefile does not look like an address
        return [*readers(functions, "file")[:1], *ready][:_MOST]
    fitting = [name for name in best if name in ready][: FEW - 1]
    unready = [name for name in best if name not in ready][:1]  # it takes no other tool's place
    return [*list(dict.fromkeys([*fitting, *ready]))[:FEW], *unready]


def readers(functions: dict[str, Json], kind: addresses.Kind) -> list[str]:
    """The tools that say that they read, and need nothing but an address of this kind."""
    return [
        name
        for name, function in functions.items()
        if list(map(addresses.kind_taken, _required(function))) == [kind]
        and "read" in topics_of(function)
    ]


def _required(function: Json) -> list[str]:
    return list((function.get("parameters") or {}).get("required") or ())


def _kinds_in(text: str) -> set[addresses.Kind]:
    return set(map(addresses.kind_of, addresses.written_in(text)))


def _kinds_needed(function: Json) -> set[addresses.Kind]:
    return {kind for name in _required(function) if (kind := addresses.kind_taken(name))}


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
