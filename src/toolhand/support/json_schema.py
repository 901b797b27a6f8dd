"""Finds the way around a JSON Schema, and puts its constraints in words."""

from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import unquote

from toolhand.support.lenient import dumps

Schema = dict[str, Any]

# The keywords that hold a schema or a list of them, and those that hold schemas by name.
_PLACED = {"items", "prefixItems", "contains", "unevaluatedItems", "anyOf", "oneOf", "allOf", "not"}
_PLACED |= {"additionalProperties", "unevaluatedProperties", "propertyNames", "if", "then", "else"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
# The keywords that limit a value, and that some endpoint refuses.
LIMITS = {
    "enum", "const", "format", "pattern", "minLength", "maxLength", "multipleOf",
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum",
    "minItems", "maxItems", "uniqueItems", "prefixItems", "contains", "minContains", "maxContains",
    "minProperties", "maxProperties", "propertyNames", "patternProperties",
    "dependentRequired", "dependentSchemas", "not", "if", "then", "else",
}  # fmt: skip
_LONGEST_LIMIT, _LONGEST_ENUM = 300, 4000  # characters; a refused call names any longer one


def map_children(schema: Schema, change: Callable[[Any], Any]) -> Schema:
    """A copy with `change` applied to each schema directly inside, apart from true and false."""

    def apply(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    changed = dict(schema)
    for key, value in schema.items():
        if key in _PLACED:
            changed[key] = list(map(apply, value)) if isinstance(value, list) else apply(value)
        elif key in _NAMED and isinstance(value, dict):
            changed[key] = {name: apply(child) for name, child in value.items()}
    return changed


def follow(root: Schema, reference: str) -> Any:
    """What a `$ref` points to, or None if it is not a path within the schema."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    target: Any = root
    for step in reference.split("/")[1:]:
        if isinstance(target, list):
            target = {str(position): item for position, item in enumerate(target)}
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target


def any_of(options: list[Any]) -> Schema:
    """The shortest schema for a value that fits one of the options."""
    distinct: list[Schema] = list({dumps(option): option for option in options}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def with_note(schema: Schema, note: str) -> Schema:
    """The schema with more words at the end of its description."""
    described = schema.get("description", "")
    if not note or note in described:
        return schema
    return schema | {"description": f"{described} {note}".lstrip()}


def in_words(schema: Schema, keywords: Collection[str]) -> Schema:
    """The schema without these keywords, which its description tells instead."""
    told = [
        f"{key}: {text}"
        for key, value in schema.items()
        if key in keywords
        and len(text := dumps(value)) <= (_LONGEST_ENUM if key == "enum" else _LONGEST_LIMIT)
    ]
    kept = {key: value for key, value in schema.items() if key not in keywords}
    return with_note(kept, f"({', '.join(told)})" if told else "")
