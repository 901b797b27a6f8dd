"""Reshapes JSON Schemas: lean for the model to read, or strict for an endpoint to enforce."""

import re
from collections import Counter
from typing import Any

from toolhand.errors import UsageError
from toolhand.support.json_schema import LIMITS, Schema, any_of, in_words, map_children
from toolhand.support.lenient import dumps

_NOT_LEAN = {"title", "default", "$defs", "discriminator"}
_LONGEST_REPEATED = 2000  # characters; copies of copies would grow exponentially
# What both OpenAI and DeepSeek enforce. Calls are still checked against the rest here.
_STRICT_LIMITS = {"enum", "const", "format", "pattern", "multipleOf", "minimum", "maximum"}
_STRICT_LIMITS |= {"exclusiveMinimum", "exclusiveMaximum"}
_STRICT_FORMATS = {"email", "hostname", "ipv4", "ipv6", "uuid"}
_LOOKAROUND = re.compile(r"\(\?<?[=!]")


def lean(root: Schema) -> Schema:
    """The schema with no titles or defaults, and references inlined unless recursive or long."""
    definitions = root.get("$defs", {})
    uses = Counter(re.findall(r'"\$ref":"#/\$defs/([^"]+)"', dumps(definitions and root)))
    shared: dict[str, Schema] = {}

    def tidy(schema: Schema, inside: tuple[str, ...]) -> Schema:
        schema = {k: v for k, v in schema.items() if k not in _NOT_LEAN}
        name = schema.get("$ref", "").rpartition("/")[2]
        if name in inside or name in shared:
            shared.setdefault(name, {})
        elif name:
            target = tidy(definitions[name], (*inside, name))
            if name not in shared and (uses[name] < 2 or len(dumps(target)) <= _LONGEST_REPEATED):
                return target | {k: v for k, v in schema.items() if k != "$ref"}
            shared[name] = target
        schema = map_children(schema, lambda child: tidy(child, inside))
        members = schema.get("prefixItems")
        if members and members.count(members[0]) == len(members) == schema.get("maxItems"):
            schema["items"] = schema.pop("prefixItems")[0]
        return schema

    tidied = tidy(root, ())
    return {**tidied, "$defs": shared} if shared else tidied


def portable(schema: Schema) -> Schema:
    """A schema of the same meaning, in the spelling that most endpoints take."""
    schema = map_children(schema, portable)
    kind = schema.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        members = schema.get("prefixItems", ())
        if schema.get("items") is False:
            schema["maxItems"] = min(len(members), schema.get("maxItems", len(members)))
        if not isinstance(schema.get("items"), dict):  # OpenAI and Gemini want it, for tuples too
            is_tuple = members and len(members) == schema.get("maxItems")
            schema["items"] = _any_member(members) if is_tuple else {}
    if True in schema.get("properties", {}).values():  # Moonshot wants an object
        schema["properties"] = {k: {} if v is True else v for k, v in schema["properties"].items()}
    return schema


def _any_member(members: list[Any]) -> Schema:
    """The types of a tuple's members, for servers that read `items` and not `prefixItems`."""
    kinds = [member.get("type") if isinstance(member, dict) else None for member in members]
    if all(kind in ("string", "integer", "number", "boolean") for kind in kinds):
        return any_of([{"type": kind} for kind in kinds])
    return {}


def strict(schema: Schema) -> Schema:
    """Every property is required, so one that was optional may be null."""
    refused = LIMITS - _STRICT_LIMITS
    if schema.get("format") not in _STRICT_FORMATS:
        refused.add("format")
    if _LOOKAROUND.search(schema.get("pattern", "")):
        refused.add("pattern")
    if members := schema.get("prefixItems"):
        rest = [schema["items"]] if schema.get("items") else []
        schema = schema | {"items": any_of([*members, *rest])}
    schema = map_children(in_words(schema, refused), strict)
    schema.pop("default", None)
    if "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if schema.get("type") == "object":
        if schema.get("additionalProperties") or "properties" not in schema:
            raise UsageError("A strict tool cannot take a dict with free keys. Use a dataclass.")
        properties = schema["properties"] = {
            name: one for name, one in schema["properties"].items() if one is not False
        }
        for name in properties.keys() - set(schema.get("required", ())):
            if properties[name] is True or {"type": "null"} not in properties[name].get(
                "anyOf", ()
            ):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        schema |= {"required": list(properties), "additionalProperties": False}
    return schema
