"""Rewrites a schema of an older JSON Schema draft, or of OpenAPI 3.0, as draft 2020-12.

Each keyword is judged by its own form, since servers often declare one draft and write another.
"""

import re

from toolhand.support.json_schema import Schema, map_children

_RENAMED = {"divisibleBy": "multipleOf", "$recursiveRef": "$ref"}
_DROPPED = {"$schema", "$recursiveAnchor", "id", "additionalItems", "dependencies", "nullable"}
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def checks_formats(schema: Schema) -> bool:
    """Whether it declares a draft in which `format` is a rule, and not only a remark."""
    return "draft-0" in str(schema.get("$schema"))


def upgrade(old: Schema) -> Schema:
    """The schema in today's words, with the same meaning."""
    new = {
        _RENAMED.get(key, key): value
        for key, value in old.items()
        if key not in _DROPPED and (value is not None or key in ("const", "default"))
    }
    _upgrade_value(old, new)
    _upgrade_object(old, new)
    _upgrade_references(new)
    if isinstance(old.get("items"), list):
        new["prefixItems"], new["items"] = old["items"], old.get("additionalItems", True)
        if not new["prefixItems"]:
            del new["prefixItems"]
    return map_children(new, upgrade)


def _upgrade_value(old: Schema, new: Schema) -> None:
    for exclusive, bound in _BOUNDS.items():  # a flag until draft 4
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    if new.get("type") == "any":  # draft 3
        del new["type"]
    if old.get("nullable") is True and isinstance(new.get("type"), str) and new["type"] != "null":
        new["type"] = [new["type"], "null"]
        if isinstance(new.get("enum"), list) and None not in new["enum"]:
            new["enum"] = [*new["enum"], None]


def _upgrade_object(old: Schema, new: Schema) -> None:
    if isinstance(new.get("required"), bool):  # draft 3 marks the property itself
        del new["required"]
    if new.get("properties") == []:  # how PHP writes an empty object
        new["properties"] = {}
    properties, required = new.get("properties"), new.get("required", [])
    if isinstance(properties, dict) and isinstance(required, list):
        marked = (
            name
            for name, one in properties.items()
            if isinstance(one, dict) and one.get("required") is True and name not in required
        )
        if required := [*required, *marked]:
            new["required"] = required
    if isinstance(dependencies := old.get("dependencies"), dict):
        for name, need in dependencies.items():
            need = [need] if isinstance(need, str) else need
            keyword = "dependentRequired" if isinstance(need, list) else "dependentSchemas"
            new[keyword] = {**new.get(keyword, {}), name: need}


def _upgrade_references(new: Schema) -> None:
    if isinstance(reference := new.get("$ref"), str):
        new["$ref"] = re.sub(r"/items(?=/\d+(?:/|$))", "/prefixItems", reference)
    is_fragment = isinstance(new.get("$id"), str) and new["$id"].startswith("#")
    if is_fragment and re.fullmatch(r"[A-Za-z_][\w.-]*", anchor := new.pop("$id")[1:], re.A):
        new["$anchor"] = anchor
