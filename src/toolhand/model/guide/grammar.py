"""The JSON Schema that a small model's calls are decoded under."""

from collections.abc import Sequence
from typing import Any

from toolhand.model.guide.addresses import kind_taken
from toolhand.wire.encoding import Json

_MOST_CALLS = 16  # a model that loops must come to an end


def calls(functions: list[Json], bare: list[str], files: Sequence[str] = ()) -> Json:
    """A list of calls, or one of `bare` alone and without its arguments, which nobody reads.

    If there are `files`, a call that needs a file must name one of them.
    """
    shapes = {f["name"]: _shape(f.get("parameters") or {}) for f in functions}
    for shape in shapes.values() if files else ():
        for name in shape.get("required", ()):
            text = shape["properties"][name].get("items", shape["properties"][name])
            if kind_taken(name) == "file" and text == {"type": "string"}:
                text["enum"] = list(dict.fromkeys(files))
    real = _listing(shapes, _MOST_CALLS)
    return {"anyOf": [real, _listing({name: {} for name in bare}, 1)]} if bare else real


def _listing(shapes: dict[str, Json], most: int) -> Json:
    options = [
        _object({"name": {"const": name}, "arguments": shape if "properties" in shape else _NONE})
        for name, shape in shapes.items()
    ]
    return {"type": "array", "items": {"anyOf": options}, "minItems": 1, "maxItems": most}


def _object(properties: Json) -> Json:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


_NONE = _object({})


def _shape(schema: Any) -> Json:
    """The part of a schema that every engine can enforce. The tool itself checks the rest."""
    if not isinstance(schema, dict) or "$ref" in schema:
        return {}
    shape = {key: schema[key] for key in ("type", "enum", "const") if key in schema}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return {"anyOf": list(map(_shape, options))}
    if "items" in schema and "prefixItems" not in schema:
        shape["items"] = _shape(schema["items"])
    if "properties" in schema:
        shape["properties"] = {name: _shape(part) for name, part in schema["properties"].items()}
        shape["required"] = [n for n in schema.get("required", ()) if n in schema["properties"]]
        shape["additionalProperties"] = bool(schema.get("additionalProperties"))
    return shape
