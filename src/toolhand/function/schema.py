"""Reshapes JSON Schemas: lean for the model to read, or strict for an endpoint to enforce."""

from collections.abc import Callable
from typing import Any

from toolhand.errors import UsageError

Schema = dict[str, Any]

_ONE = ("items", "additionalProperties", "not", "propertyNames", "contains")
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_NOT_LEAN = {"title", "default", "$defs", "discriminator"}
# Strict endpoints refuse these. Calls are still checked against them here.
_NOT_STRICT = {"default", "uniqueItems", "minLength", "maxLength", "minItems", "maxItems"}


def map_children(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    def apply(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    changed = dict(schema)
    for key, value in schema.items():
        if key in _ONE:
            changed[key] = apply(value)
        elif key in _MANY:
            changed[key] = [apply(child) for child in value]
        elif key in _NAMED:
            changed[key] = {name: apply(child) for name, child in value.items()}
    return changed


def follow(root: Schema, reference: str) -> Any:
    """What a `$ref` points to, or None if it is not a path within the schema."""
    target: Any = root
    for key in reference.split("/")[1:]:
        target = target.get(key) if isinstance(target, dict) else None
    return target


def lean(root: Schema) -> Schema:
    """The schema with no titles or defaults, and with references inlined unless recursive."""
    definitions = root.get("$defs", {})
    recursive: dict[str, Schema] = {}

    def tidy(schema: Schema, inside: tuple[str, ...]) -> Schema:
        schema = {k: v for k, v in schema.items() if k not in _NOT_LEAN}
        name = schema.get("$ref", "").rpartition("/")[2]
        if name in inside or name in recursive:
            recursive.setdefault(name, {})
        elif name:
            target = tidy(definitions[name], (*inside, name))
            if name not in recursive:
                return target | {k: v for k, v in schema.items() if k != "$ref"}
            recursive[name] = target
        return map_children(schema, lambda child: tidy(child, inside))

    tidied = tidy(root, ())
    return {**tidied, "$defs": recursive} if recursive else tidied


def strict(schema: Schema) -> Schema:
    """Every property is required, so one that was optional may be null."""
    schema = map_children({k: v for k, v in schema.items() if k not in _NOT_STRICT}, strict)
    if "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if schema.get("type") == "object":
        if schema.get("additionalProperties") or "properties" not in schema:
            raise UsageError("A strict tool cannot take a dict with free keys. Use a dataclass.")
        properties = schema["properties"]
        for name in properties.keys() - set(schema.get("required", ())):
            if {"type": "null"} not in properties[name].get("anyOf", ()):
                properties[name] = {"anyOf": [properties[name], {"type": "null"}]}
        schema |= {"required": list(properties), "additionalProperties": False}
    return schema
