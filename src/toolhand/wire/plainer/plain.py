"""The plain form of a schema: the part of JSON Schema that every known endpoint takes.

It has only `type`, `description`, `properties`, `required`, `items`, `anyOf` and an `enum` of
strings. Other limits are put in words.
"""

import functools
import re
from typing import Any

from toolhand.messages.names import digest
from toolhand.support.json_schema import LIMITS, Schema, any_of, follow, in_words, with_note
from toolhand.support.lenient import dumps

_SAFE_KEY = re.compile(
    r"[A-Za-z_][A-Za-z0-9_]{0,63}"
)  # Gemini's rule; Claude's also allows . and -
_MAX_DEPTH = 16  # of schemas in schemas
_SPARE_ROOM = 20_000  # characters that inlining may add, beyond four times the schema's own
_KINDS = {str: "string", bool: "boolean", int: "integer", list: "array", dict: "object"}
_IMPLIED = {"properties": "object", "required": "object", "items": "array", "prefixItems": "array"}
_UNIONS = ("anyOf", "oneOf")
_TOLD = LIMITS | {"default", "additionalProperties"}
_NULL = {"type": "null"}
# Stands for any value, since llama.cpp and Gemini refuse a schema that has no type.
_SCALARS: list[Schema] = [{"type": kind} for kind in ("string", "number", "boolean")]
_FREE_OBJECT = {"type": "object", "required": []}
_ANY_ITEM = {"anyOf": [*_SCALARS, _FREE_OBJECT]}
_ANY = {"anyOf": [*_SCALARS, _FREE_OBJECT, {"type": "array", "items": _ANY_ITEM}]}

type Inside = tuple[str, ...]  # the references that led to a schema


class Plain:
    """A tool's parameters in plain form, with the safe names that stand in for the others."""

    def __init__(self, root: Schema) -> None:
        self.aliases: dict[str, str] = {}  # by the real name
        self._root, self._text = root, dumps(root)
        self._taken: set[str] = set()
        self._room = _SPARE_ROOM + 4 * len(self._text)
        whole, inside = self._joined(root, ("#",))
        self.schema = self._typed(self._without_union(whole, inside), "object", inside, 0)
        self.schema.setdefault("properties", {})

    def _joined(self, schema: Any, inside: Inside) -> tuple[Schema, Inside]:
        """The schema with its `$ref` and its `allOf` merged into it."""
        whole: Schema = {}
        waiting = [(schema, inside)]
        while waiting:
            part, path = waiting.pop()
            if not isinstance(part, dict):
                continue
            self._room -= 20 + len(part.get("properties", ()))
            whole = _merged({k: v for k, v in part.items() if k not in ("$ref", "allOf")}, whole)
            waiting += [(one, path) for one in reversed(part.get("allOf", ()))]
            if reference := part.get("$ref"):
                target = follow(self._root, reference)
                if reference not in path and self._room > 0:
                    waiting.append((target, (*path, reference)))
                    inside = (*inside, reference)
                elif isinstance(target, dict):
                    whole = _merged(_outline(target, is_recursive=reference in path), whole)
        return whole, inside

    def _without_union(self, root: Schema, inside: Inside, depth: int = 0) -> Schema:
        """One object for all the branches, since OpenAI and Claude refuse a union at the top."""
        shared, options = _split(root)
        if not options or depth > _MAX_DEPTH or self._room < 0:
            return shared
        joined = (self._joined(option, inside) for option in options)
        branches = [self._without_union(*branch, depth + 1) for branch in joined]
        found: dict[str, list[Any]] = {}
        for branch in branches:
            for name, one in branch.get("properties", {}).items():
                found.setdefault(name, []).append(one)
        needs = [branch.get("required", []) for branch in branches]
        always = [name for name in needs[0] if all(name in need for need in needs)]
        properties = {name: any_of(ones) for name, ones in found.items()}
        whole = _merged({"properties": properties, "required": always}, shared)
        choices = dict.fromkeys(" and ".join(n for n in need if n not in always) for need in needs)
        return with_note(whole, f"Give {', or '.join(choices)}." if all(choices) else "")

    def _value(self, schema: Any, inside: Inside, depth: int, is_optional: bool = False) -> Schema:
        schema, inside = self._joined(schema, inside)
        shared, options = _split(schema)
        if depth > _MAX_DEPTH or self._room < 0:
            shared, options = _outline(shared), []
        described = shared.pop("description", "")
        self._room -= len(described)
        branches: list[Schema] = []
        notes = []
        for option in options:
            option, path = self._joined(option, inside)
            branch = self._value(_merged(shared, option), path, depth + 1)
            branches += branch.get("anyOf", [branch])  # Moonshot wants a type in each
            notes.append(branch.get("description", "") if "anyOf" in branch else "")
        if not options:
            branches = [self._typed(shared, kind, inside, depth) for kind in _kinds(shared)]
        if is_optional and _NULL in branches and any(one != _NULL for one in branches):
            branches = [one for one in branches if one != _NULL]  # so that most unions go
            notes.append("(or null)")
        plain: Schema = dict(any_of(branches) if branches else _ANY | _words(shared))
        return functools.reduce(with_note, [described, plain.pop("description", ""), *notes], plain)

    def _typed(self, schema: Schema, kind: str, inside: Inside, depth: int) -> Schema:
        if kind == "null":
            return _NULL
        schema, plain = dict(schema), dict[str, Any](type=kind)
        allowed = [schema.pop("const")] if "const" in schema else schema.pop("enum", ())
        texts = [one for one in allowed if isinstance(one, str)] if kind == "string" else []
        if texts and all(texts):  # Gemini takes only strings, and no empty one
            plain["enum"] = texts
        elif allowed:
            schema["enum"] = allowed
        plain |= _words(schema)
        self._room -= len(dumps(plain))
        if kind == "array":
            members = [*schema.get("prefixItems", ())]
            if schema.get("items") and len(members) != schema.get("maxItems"):
                members.append(schema["items"])
            items = self._value(any_of(members), inside, depth + 1) if members else _ANY
            plain["items"] = _ANY_ITEM if items == _ANY else items
        elif kind == "object":
            plain |= self._fields(schema, inside, depth)
        return plain

    def _fields(self, schema: Schema, inside: Inside, depth: int) -> Schema:
        required = dict.fromkeys(schema.get("required", ()))
        listed = schema.get("properties", {})
        properties = {}
        for name in {**listed, **required}:  # Gemini wants each required name to be listed
            if (one := listed.get(name)) is not False:
                plain, alias = (
                    self._value(one, inside, depth + 1, name not in required),
                    self._alias(name),
                )
                properties[alias] = plain if alias == name else with_note(plain, f"(for {name})")
                self._room -= len(alias)
        # Moonshot wants `required` even when it is empty.
        fields = {"required": [a for a in map(self._alias, required) if a in properties]}
        return {"properties": properties, **fields} if properties else fields

    def _alias(self, name: str) -> str:
        if _SAFE_KEY.fullmatch(name):
            return name
        if name not in self.aliases:
            stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_").lstrip("0123456789")[:50]
            alias = ""
            while not alias or alias in self._taken or f'"{alias}"' in self._text:
                alias = f"{stem or 'field'}_{digest(name + alias)[:4]}"
            self.aliases[name] = alias
            self._taken.add(alias)
        return self.aliases[name]


def _split(schema: Schema) -> tuple[Schema, list[Any]]:
    """What holds for every branch of a union, and the branches."""
    options = next((schema[key] for key in _UNIONS if key in schema), ())
    shared = {key: value for key, value in schema.items() if key not in _UNIONS}
    return shared, [option for option in options if option is not False]


def _merged(base: Schema, over: Schema) -> Schema:
    """One schema for a value that fits both. Where they set the same limit, `over` is kept."""
    both = base | over
    if "properties" in base and "properties" in over:
        first, second = base["properties"], over["properties"]
        twice = {name: {"allOf": [second[name], first[name]]} for name in first if name in second}
        both["properties"] = first | second | twice
    if "required" in base and "required" in over:
        both["required"] = [*base["required"], *over["required"]]
    return both


def _kinds(schema: Schema) -> list[str]:
    """The types that a value may have, or none if it may have any."""
    if kinds := schema.get("type"):
        return [kinds] if isinstance(kinds, str) else kinds
    allowed = [schema["const"]] if "const" in schema else schema.get("enum", ())
    kinds = ["null" if one is None else _KINDS.get(type(one), "number") for one in allowed]
    return list(dict.fromkeys(kinds or (_IMPLIED[key] for key in _IMPLIED if key in schema)))


def _outline(schema: Schema, is_recursive: bool = False) -> Schema:
    """Only the type, for a schema that is too deep or too large to be written out."""
    outline: Schema = {"type": kinds} if (kinds := _kinds(schema)) else {}
    if is_recursive:
        return with_note(outline, "Nested, in the same form as above.")
    keys = ", ".join(schema.get("properties", ()))
    return with_note(
        outline, f"Keys: {keys[:200]}" if keys else schema.get("description", "")[:200]
    )


def _words(schema: Schema) -> Schema:
    """The description, with the limits that the plain form has no keyword for."""
    told = {key: value for key, value in schema.items() if key in _TOLD or key == "description"}
    if told.get("additionalProperties") is False:
        del told["additionalProperties"]
    if told.get("default", 0) is None:
        del told["default"]
    return in_words(told, _TOLD)
