"""The flat form of a schema: a parameter that is not simple becomes a string of JSON."""

from toolhand.support.json_schema import Schema, with_note
from toolhand.support.lenient import dumps

_MAX_DEPTH = 3  # levels of arrays and objects in one parameter


def flat(plain: Schema) -> tuple[Schema, frozenset[str]]:
    """The flat form of a plain schema, and the parameters that it turns into text."""
    properties = dict(plain["properties"])
    as_text = frozenset(name for name, one in properties.items() if not _is_simple(one, _MAX_DEPTH))
    for name in as_text:
        shape = dict(properties[name])
        text = {"type": "string", "description": shape.pop("description", "")}
        properties[name] = with_note(text, f"Write it as JSON text that fits {dumps(shape)}")
    return plain | {"properties": properties}, as_text


def _is_simple(plain: Schema, levels: int) -> bool:
    """Whether it has no union, no null and no object with free keys, which Vertex AI refuses."""
    kind = plain.get("type")
    if kind not in ("array", "object"):
        return kind not in (None, "null")
    inner = [plain["items"]] if kind == "array" else plain.get("properties", {}).values()
    return bool(levels and inner) and all(_is_simple(one, levels - 1) for one in inner)
