"""The JSON Schema that a small model's calls are decoded under."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolhand.model.guide.addresses import kind_taken
from toolhand.wire.encoding import Json

_TEXT = {"type": "string"}
_MOST_CALLS = 16  # a model that loops must come to an end


@dataclass
class Choices:
    """What the next draft may hold. Empty lists leave the model free."""

    decoys: dict[str, str] = field(default_factory=dict)
    ruled_out: set[str] = field(default_factory=set)  # tools and decoys
    files: Mapping[str, Sequence[str]] = field(default_factory=dict)  # that each tool may name
    lines: Sequence[str] = ()  # an edit must replace one, or it takes a key for its value


def calls(functions: list[Json], choices: Choices) -> Json:
    """A list of calls, or a decoy alone and without its arguments, which nobody reads."""
    allowed = [f for f in functions if f["name"] not in choices.ruled_out]
    bare = [name for name in choices.decoys if name not in choices.ruled_out]
    shapes = {f["name"]: _shape(f.get("parameters") or {}) for f in allowed}
    for name, shape in shapes.items():
        if files := choices.files.get(name):
            _narrow(shape, files, choices.lines)
    real = _listing(shapes, _MOST_CALLS)
    return {"anyOf": [real, _listing({name: {} for name in bare}, 1)]} if bare else real


def _narrow(shape: Json, files: Sequence[str], lines: Sequence[str]) -> None:
    required = {name: shape["properties"][name] for name in shape.get("required", ())}
    paths = [
        part.get("items", part) for name, part in required.items() if kind_taken(name) == "file"
    ]
    texts = [part for name, part in required.items() if not kind_taken(name) and part == _TEXT]
    for path in paths:
        if path == _TEXT:
            path["enum"] = list(dict.fromkeys(files))
    if paths and lines and len(texts) == 2:  # the old text, and the new
        texts[0]["enum"] = list(lines)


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
