"""A hand-written schema: read from an OpenAI tool dict, matched to a function, and enforced."""

import copy
import json
from collections.abc import Mapping
from typing import Any

lazy import jsonschema_rs

from toolhand.errors import InvalidArguments, UsageError
from toolhand.function import drafts
from toolhand.function.hints import UnfitParameter
from toolhand.function.mending import Mender
from toolhand.function.shape import Shape
from toolhand.function.signature import Convert
from toolhand.support.json_schema import Schema, follow
from toolhand.support.lenient import is_deeper

_MAX_DEPTH = 128  # levels of JSON in a schema, which is walked recursively
_MAX_EXPLAINED = 10  # levels; listing the errors in a recursive union doubles in cost with each


def read_spec(spec: Mapping[str, Any]) -> tuple[Schema, Any]:
    """The schema of its parameters, and the options that it sets."""
    inner = spec.get("function", spec)
    if not isinstance(inner, Mapping) or not isinstance(inner.get("name"), str):
        raise UsageError('A tool\'s schema needs a "name".')
    options = {k: inner[k] for k in ("name", "description", "strict") if k in inner}
    if "strict" in spec:
        options["strict"] = spec["strict"]
    parameters = inner.get("parameters") or inner.get("input_schema") or {}
    if not isinstance(parameters, dict):
        raise UsageError(f'The "parameters" of {inner["name"]} must be a JSON Schema object.')
    if is_deeper(parameters, _MAX_DEPTH):
        raise UsageError(f"The schema of {inner['name']} is over {_MAX_DEPTH} levels deep.")
    parameters = copy.deepcopy(parameters)
    parameters = {"type": "object", **parameters, "properties": parameters.get("properties") or {}}
    # Tutorials often put these one level too high.
    parameters |= {k: inner[k] for k in ("required", "additionalProperties") if k in inner}
    return parameters, options


def enforce(schema: Schema, shape: Shape, written_for: Shape) -> tuple[Schema, Mender, Convert]:
    """The schema less what has been bound since it was written, with its checks."""
    checks_formats, schema = drafts.checks_formats(schema), drafts.upgrade(schema)
    validator = _validator(schema, checks_formats)
    lists_all = schema["properties"] and not any(
        "properties" in part or "$ref" in part for part in _parts(schema)
    )
    is_open = shape.rest and schema.get("additionalProperties", not lists_all)
    supplied = shape.bound.keys() | (written_for.free.keys() - shape.free.keys())
    if supplied:
        schema = _without(schema, supplied)
        validator = _validator(schema, checks_formats)
    if not shape.rest and (extra := schema["properties"].keys() - shape.free.keys()):
        raise UsageError(f"Its schema lists {min(extra)!r}, which its function does not take.")
    needed = shape.free.keys() - shape.defaults.keys()
    if needed and (lacking := needed - _required(schema, schema)):
        raise UnfitParameter(
            f'Its function needs {min(lacking)!r}, which its schema does not list as "required". '
            "List it there, give it a default, or bind it with functools.partial."
        )

    def convert(text: str) -> dict[str, Any]:
        values: dict[str, Any] = json.loads(text)
        if validator.is_valid(values):
            return values
        if is_deeper(values, _MAX_EXPLAINED):
            raise InvalidArguments("a value breaks a limit that the schema sets")
        found = [
            f"{'.'.join(map(str, error.instance_path))}: {error.message[-200:]}"
            for error in validator.iter_errors(values)
        ]
        raise InvalidArguments("; ".join(found[:8]))

    # An invented argument is refused unless the schema leaves room for it.
    checked = schema if is_open else {**schema, "additionalProperties": False}
    return schema, Mender(checked, closed=False), convert


def _parts(schema: Schema) -> list[Schema]:
    """The other schemas that describe the same object, and so may list more parameters."""
    parts = [{"$ref": schema["$ref"]}] if "$ref" in schema else []
    inner = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
    inner += [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
    for part in inner:
        if isinstance(part, dict):
            parts += [part, *_parts(part)]
    return parts


def _validator(schema: Schema, checks_formats: bool) -> Any:
    try:
        return jsonschema_rs.validator_for(
            schema, validate_formats=checks_formats, retriever=_no_fetching
        )
    except ValueError as error:
        raise UsageError(f"Its schema is not valid: {str(error).splitlines()[0]}.") from None


def _no_fetching(uri: str) -> Any:
    raise ValueError("references must be inside the schema")


def _without(schema: Schema, names: set[str]) -> Schema:
    properties = {name: one for name, one in schema["properties"].items() if name not in names}
    kept = schema | {"properties": properties}
    if "required" in schema:
        kept["required"] = [name for name in schema["required"] if name not in names]
    return kept


def _required(schema: Any, root: Schema, followed: tuple[str, ...] = ()) -> set[str]:
    """The keys that every valid object has."""
    if not isinstance(schema, dict):
        return set()
    names = set(schema.get("required", ()))
    if (reference := schema.get("$ref")) and reference not in followed:
        names |= _required(follow(root, reference), root, (*followed, reference))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        names |= set.intersection(*(_required(option, root, followed) for option in options))
    return names.union(*(_required(part, root, followed) for part in schema.get("allOf", ())))
