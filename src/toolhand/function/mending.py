"""Fits arguments to a schema. Only a slip with one meaning is mended; the rest is reported."""

import operator
import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from itertools import chain, repeat
from typing import Any

from toolhand.errors import InvalidArguments
from toolhand.support.json_schema import Schema, follow
from toolhand.support.lenient import Unreadable, dumps, loads

_TYPES = {
    str: "string", bool: "boolean", int: "integer", float: "number", Decimal: "number",
    list: "array", dict: "object", type(None): "null",
}  # fmt: skip
_WRAPPERS = {"arguments", "args", "input", "parameters", "params", "kwargs", "properties"}
_INTEGER = re.compile(r"\s*[+-]?\d{1,400}\s*")
_PLAIN = {"type", "description"}
_FAILED = object()


class Mender:
    """Mends arguments. With `closed`, an object takes only its listed keys by default."""

    def __init__(self, schema: Schema, closed: bool) -> None:
        self._root, self._closed = schema, closed

    def fit(self, arguments: dict[str, Any], tool: str) -> dict[str, Any]:
        """The same object if nothing had to be mended."""
        keys = arguments.keys() - ({"name"} if arguments.get("name") == tool else set())
        if len(keys) == 1 and not self._root.get("additionalProperties"):
            (key,) = keys
            if key in (*_WRAPPERS, tool) and key not in self._root.get("properties", ()):
                inner = _convert(arguments[key], "object")
                arguments = inner if isinstance(inner, dict) else arguments
        problems: list[str] = []
        try:
            fitted: dict[str, Any] = _Walk(self._root, self._closed).fit(
                arguments, self._root, "", problems
            )
        except RecursionError:
            raise InvalidArguments("the arguments are nested too deeply") from None
        if problems:
            raise InvalidArguments("; ".join(problems[:8]))
        return fitted


class _Walk:
    """One pass over one call's arguments. A value that needs no mending is returned itself."""

    def __init__(self, root: Schema, closed: bool) -> None:
        self._root, self._closed = root, closed
        self._followed: dict[tuple[object, ...], tuple[Any, Any, list[str]]] = {}

    def fit(
        self, value: Any, schema: Any, path: str, problems: list[str], may_wrap: bool = True
    ) -> Any:
        """A value is wrapped in a list at most once, or a recursive type would go on wrapping."""
        if not isinstance(schema, dict):
            return value
        if schema.get("type") == _TYPES[type(value)] and schema.keys() <= _PLAIN:
            return value  # nearly every value
        if "$ref" in schema:
            return self._follow(value, schema["$ref"], path, problems, may_wrap)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            value = self._choose(value, options, path, problems, may_wrap)
        allowed = [schema["const"]] if "const" in schema else schema.get("enum")
        kinds = schema.get("type") or [_TYPES[type(option)] for option in allowed or ()]
        kinds = [kinds] if isinstance(kinds, str) else kinds
        if value == "null" and "null" in kinds and value not in (allowed or ()):
            return None
        if "string" in kinds and not allowed and _is_past_a_float(value):
            value = str(value)
        kind, is_wrapped = _TYPES[type(value)], False
        if kinds and kind not in kinds and not (kind == "integer" and "number" in kinds):
            converted = (c for k in kinds if (c := _convert(value, k)) is not _FAILED)
            fitted = next(converted, _FAILED)
            is_wrapped = isinstance(fitted, list) and len(fitted) == 1 and fitted[0] is value
            if fitted is _FAILED or (is_wrapped and not may_wrap):
                problems.append(
                    f"{path} must be {' or '.join(dict.fromkeys(kinds))}, not {_brief(value)}"
                )
                return value
            value = fitted
        if allowed is not None:
            return _member(value, allowed, path, problems)
        if isinstance(value, dict):
            return self._fit_object(value, schema, path, problems)
        if isinstance(value, list) and ("items" in schema or "prefixItems" in schema):
            schemas = chain(schema.get("prefixItems", ()), repeat(schema.get("items")))
            if is_wrapped:
                return [self.fit(value[0], next(schemas), path, problems, may_wrap=False)]
            items = [
                self.fit(item, next(schemas), f"{path}[{at}]", problems)
                for at, item in enumerate(value)
            ]
            return value if all(map(operator.is_, items, value, strict=True)) else items
        return value

    def _fit_object(
        self, value: dict[str, Any], schema: Schema, path: str, problems: list[str]
    ) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), schema.get("required", ())
        others = schema.get("additionalProperties", not (self._closed and "properties" in schema))
        prefix = f"{path}." if path else ""
        problems += [f"{prefix}{key} is missing" for key in required if key not in value]
        fitted, is_mended = {}, False
        for key, item in value.items():
            found = len(problems)
            if key not in properties and others is False and "patternProperties" not in schema:
                problems.append(not_a_parameter(prefix + key[:60], properties))
                continue
            fitted[key] = self.fit(item, properties.get(key, others), prefix + key, problems)
            is_mended |= fitted[key] is not item
            if len(problems) > found and item is None and key not in required:
                del problems[found:], fitted[key]  # null means "not given"
                is_mended = True
        return fitted if is_mended else value

    def _choose(
        self, value: Any, options: list[Any], path: str, problems: list[str], may_wrap: bool
    ) -> Any:
        if value == "null" and {"type": "null"} in options:
            return None
        if _is_past_a_float(value) and any(map(_is_free_text, options)):
            value = str(value)
        mended, complaints = [], []
        for option in options:
            found: list[str] = []
            fitted = self.fit(value, option, path, found, may_wrap)
            if found:
                complaints.append(found[0])
            elif fitted is value:
                return value
            else:
                mended.append(fitted)
        if not mended:
            # The branch that got furthest is the one that was meant.
            complaints.sort(key=lambda complaint: -complaint.find(" "))
            problems.append(", or ".join(dict.fromkeys(complaints))[:400])
        return mended[0] if mended else value

    def _follow(
        self, value: Any, reference: str, path: str, problems: list[str], may_wrap: bool
    ) -> Any:
        """Fit a value to a reference, once: each branch of a union would walk it again."""
        key = (id(value), reference, path, may_wrap)
        if key not in self._followed:
            # The value is kept so that its id is not reused.
            self._followed[key] = value, value, [f"{path} has a type that is only itself"]
            found: list[str] = []
            fitted = self.fit(value, follow(self._root, reference), path, found, may_wrap)
            self._followed[key] = value, fitted, found[:8]
        _, fitted, found = self._followed[key]
        problems += found
        return fitted


def not_a_parameter(name: str, known: Iterable[str]) -> str:
    return f"{name} is not a parameter (there are: {', '.join(known) or 'none'})"


def _is_past_a_float(value: Any) -> bool:
    """Whether a number would lose digits in a float.

    Where text is allowed too, as for a Decimal, it becomes text, which every later reader keeps.
    """
    return type(value) is Decimal and Decimal(repr(float(value))) != value


def _is_free_text(schema: Any) -> bool:
    is_text = isinstance(schema, dict) and schema.get("type") == "string"
    return is_text and not schema.keys() & {"enum", "const", "format"}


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
