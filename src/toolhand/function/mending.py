"""Fits arguments to a schema. Only a slip with one meaning is mended; the rest is reported."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

from toolhand.errors import InvalidArguments
from toolhand.function.schema import Schema
from toolhand.lenient import MAX_DEPTH, Unreadable, dumps, loads

_TYPES = {
    str: "string", bool: "boolean", int: "integer", float: "number", Decimal: "number",
    list: "array", dict: "object", type(None): "null",
}  # fmt: skip
_WRAPPERS = {"arguments", "args", "input", "parameters", "params", "kwargs", "properties"}
_INTEGER = re.compile(r"\s*[+-]?\d{1,400}\s*")
_PLAIN = {"type", "description"}
_FAILED = object()


class Mender:
    """With `closed`, an object takes only the keys that it lists, unless it says otherwise."""

    def __init__(self, schema: Schema, closed: bool) -> None:
        self._root, self._closed = schema, closed

    def fit(self, arguments: dict[str, Any], tool: str) -> dict[str, Any]:
        keys = arguments.keys() - ({"name"} if arguments.get("name") == tool else set())
        if len(keys) == 1 and not self._root.get("additionalProperties"):
            (key,) = keys
            if key in (*_WRAPPERS, tool) and key not in self._root.get("properties", ()):
                inner = _convert(arguments[key], "object")
                arguments = inner if isinstance(inner, dict) else arguments
        problems: list[str] = []
        fitted: dict[str, Any] = self._fit(arguments, self._root, "", problems, 0)
        if problems:
            raise InvalidArguments("; ".join(problems[:8]))
        return fitted

    def _fit(self, value: Any, schema: Any, path: str, problems: list[str], depth: int) -> Any:
        if depth > MAX_DEPTH * 3:
            raise InvalidArguments("the arguments are nested too deeply")
        if not isinstance(schema, dict):
            return value
        if schema.get("type") == _TYPES[type(value)] and schema.keys() <= _PLAIN:
            return value  # nearly every value
        if "$ref" in schema:
            return self._fit(value, self._follow(schema["$ref"]), path, problems, depth + 1)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            value = self._choose(value, options, path, problems, depth + 1)
        allowed = [schema["const"]] if "const" in schema else schema.get("enum")
        kinds = schema.get("type") or [_TYPES[type(option)] for option in allowed or ()]
        kinds = [kinds] if isinstance(kinds, str) else kinds
        if value == "null" and "null" in kinds and value not in (allowed or ()):
            return None
        kind = _TYPES[type(value)]
        if kinds and kind not in kinds and not (kind == "integer" and "number" in kinds):
            converted = (c for k in kinds if (c := _convert(value, k)) is not _FAILED)
            if (fitted := next(converted, _FAILED)) is _FAILED:
                problems.append(
                    f"{path} must be {' or '.join(dict.fromkeys(kinds))}, not {_brief(value)}"
                )
                return value
            value = fitted
        if allowed is not None:
            return _member(value, allowed, path, problems)
        if isinstance(value, dict):
            return self._fit_object(value, schema, path, problems, depth + 1)
        if isinstance(value, list) and "items" in schema and "prefixItems" not in schema:
            return [
                self._fit(item, schema["items"], f"{path}[{at}]", problems, depth + 1)
                for at, item in enumerate(value)
            ]
        return value

    def _fit_object(
        self, value: dict[str, Any], schema: Schema, path: str, problems: list[str], depth: int
    ) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties", not (self._closed and "properties" in schema))
        prefix = f"{path}." if path else ""
        problems += [f"{prefix}{key} is missing" for key in required if key not in value]
        fitted = dict(value)
        # Plain values first: a wrong branch of a union then fails before its subtree is walked.
        for key in sorted(value, key=lambda key: isinstance(value[key], dict | list)):
            item, found = value[key], len(problems)
            if key not in properties and others is False and "patternProperties" not in schema:
                known = ", ".join(properties) or "none"
                problems.append(f"{prefix}{key[:60]} is not a parameter (there are: {known})")
            elif not (problems and depth > 4):
                part = properties.get(key, others)
                fitted[key] = self._fit(item, part, prefix + key, problems, depth)
                if len(problems) > found and item is None and key not in required:
                    del problems[found:], fitted[key]  # null means "not given"
        return fitted

    def _choose(
        self, value: Any, options: list[Any], path: str, problems: list[str], depth: int
    ) -> Any:
        if value == "null" and {"type": "null"} in options:
            return None
        mended, complaints = [], []
        for option in options:
            found: list[str] = []
            fitted = self._fit(value, option, path, found, depth)
            if found:
                complaints.append(found[0])
            elif type(fitted) is type(value) and fitted == value:
                return fitted
            else:
                mended.append(fitted)
        if not mended:
            problems.append(", or ".join(dict.fromkeys(complaints))[:400])
        return mended[0] if mended else value

    def _follow(self, reference: str) -> Any:
        target: Any = self._root
        for key in reference.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        return target


def _convert(value: Any, kind: str) -> Any:
    """The value as another JSON type, where that loses and invents nothing."""
    if isinstance(value, str):
        if kind in ("integer", "number") and _INTEGER.fullmatch(value):
            return int(value)
        text = value.strip()
        with suppress(Unreadable):
            read = loads(text)
            if not isinstance(read, str) and (kind != "array" or isinstance(read, list)):
                return _convert(read, kind)
        is_one_item = text and not re.search(r"[,;，；、。\s]|\A[\[(]|\A(?:null|None)\Z", text)
        return [value] if kind == "array" and is_one_item else _FAILED
    actual = _TYPES[type(value)]
    if actual == kind or (actual, kind) == ("integer", "number"):
        return value
    if actual in ("integer", "number"):
        if kind == "string":
            return str(value)
        if kind == "integer" and abs(value) < 2**53 and value == int(value):
            return int(value)
        if kind == "boolean" and value in (0, 1):
            return bool(value)
    return [value] if kind == "array" and value not in (None, {}) else _FAILED


def _member(value: Any, allowed: list[Any], path: str, problems: list[str]) -> Any:
    if (float(value) if isinstance(value, Decimal) else value) in allowed:
        return value
    alike = [o for o in allowed if isinstance(o, str) and o.lower() == str(value).strip().lower()]
    if len(alike) == 1:
        return alike[0]
    problems.append(f"{path} must be one of {dumps(allowed)[:300]}, not {_brief(value)}")
    return value


def _brief(value: Any) -> str:
    if isinstance(value, dict | list):
        return f"an {_TYPES[type(value)]}"
    return dumps(value[:40] if isinstance(value, str) else value)
