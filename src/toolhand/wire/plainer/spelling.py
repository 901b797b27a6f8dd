"""Turns a call's arguments from the tool's own spelling into a plainer form's, and back."""

from contextlib import suppress
from typing import Any, NamedTuple

from toolhand.support import lenient


class Spelling(NamedTuple):
    aliases: tuple[tuple[str, str], ...]  # each real name, with the name that is sent
    as_text: frozenset[str]  # the parameters that are sent as JSON text

    def write(self, arguments: str) -> str:
        values = _renamed(lenient.loads(arguments), dict(self.aliases))
        for name in self.as_text & values.keys():
            values[name] = lenient.dumps(values[name])
        return lenient.dumps(values)

    def read(self, arguments: str) -> str:
        values = lenient.loads(arguments)
        for name in self.as_text & values.keys():
            if isinstance(values[name], str):
                with suppress(ValueError):  # a bare string, which the tool's own check judges
                    values[name] = lenient.loads_exact(values[name])
        return lenient.dumps(_renamed(values, {alias: real for real, alias in self.aliases}))


def _renamed(value: Any, names: dict[str, str]) -> Any:
    """The value with its keys renamed at any depth. An alias ends in a digest, so data has none."""
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    if not isinstance(value, dict):
        return value
    # With both spellings given, neither value may replace the other.
    return {
        key if names.get(key, key) in value else names[key]: _renamed(item, names)
        for key, item in value.items()
    }
