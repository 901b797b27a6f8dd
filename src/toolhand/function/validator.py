"""Builds pydantic's validator for a tool's arguments, with two changes.

A union's branch is picked by its tag, since trying each is exponential in a tree's depth. An
`Iterable` becomes a list, since a rule or a preview would use up an iterator.
"""

from collections.abc import Callable
from typing import Any

import pydantic
from pydantic_core import SchemaValidator

_WRAPPERS = ("model", "dataclass", "default", "function-after")


def validator_for(model: type[pydantic.BaseModel]) -> Callable[[str], Any]:
    """A function that validates JSON as the model does."""
    root: Any = model.__pydantic_core_schema__
    definitions = {one["ref"]: one for one in root.get("definitions", ())}

    def core(schema: Any) -> Any:
        while schema["type"] in (*_WRAPPERS, "definition-ref"):
            schema = schema.get("schema") or definitions[schema["schema_ref"]]
        return schema

    def tags(choice: Any) -> dict[str, list[str]]:
        fields = core(choice).get("fields", {})
        named = fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)
        return {
            name: values
            for name, field in named
            if (values := core(field["schema"]).get("expected"))
            and all(type(value) is str for value in values)
            and not field.get("validation_alias")
        }

    def rewrite(node: Any) -> Any:
        if type(node) is list:
            return [rewrite(item) for item in node]
        if type(node) is not dict:
            return node
        node = {key: item if key == "default" else rewrite(item) for key, item in node.items()}
        if node.get("type") == "generator":
            return node | {"type": "list"}
        if node.get("type") != "union":
            return node
        choices = [one[0] if isinstance(one, tuple) else one for one in node["choices"]]
        return _by_tag(node, [(choice, tags(choice)) for choice in choices])

    return SchemaValidator(rewrite(root), _use_prebuilt=False).validate_json


def _by_tag(union: dict[str, Any], choices: list[tuple[Any, dict[str, list[str]]]]) -> Any:
    """The union, narrowed for each tag to the branches that could take it."""
    names = [name for _, tags in choices for name in tags]
    if not names:
        return union
    name = max(names, key=names.count)
    whole = {key: item for key, item in union.items() if key != "ref"}
    branches: dict[object, Any] = {
        tag: whole | {"choices": [c for c, own in choices if tag in own.get(name, [tag])]}
        for _, tags in choices
        for tag in tags.get(name, ())
    }

    def pick(value: Any) -> object:
        tag = value.get(name) if isinstance(value, dict) else None
        return tag if isinstance(tag, str) and tag in branches else 0

    narrowed = {"type": "tagged-union", "choices": branches | {0: whole}, "discriminator": pick}
    return narrowed | ({"ref": union["ref"]} if "ref" in union else {})
