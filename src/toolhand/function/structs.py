"""Types that use msgspec's constraints or Structs, which pydantic would skip or refuse."""

import dataclasses
import typing
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import pydantic

from toolhand.function.hints import UnfitParameter
from toolhand.function.schema import lean

_REMEDY = "Use dataclasses and pydantic.Field for it."


def for_pydantic(name: str, hint: Any) -> Any:
    """The type itself, or one that hands its values to msgspec."""
    parts = list(_parts(hint, {}))
    if not any(isinstance(part, msgspec.Meta | msgspec.StructMeta) for part in parts):
        return hint
    notes = [note for part in parts for note in getattr(part, "__metadata__", ())]
    if any(not isinstance(note, msgspec.Meta | str) for note in notes) or any(
        type(part).__module__.startswith("pydantic") for part in parts
    ):
        raise UnfitParameter(f"The type of {name!r} mixes msgspec's checks with others. {_REMEDY}")
    try:
        schema = lean(msgspec.json.schema(hint))
    except TypeError as error:
        raise UnfitParameter(f"msgspec cannot check {name!r} ({error}). {_REMEDY}") from None
    if "$defs" in schema:
        raise UnfitParameter(f"The type of {name!r} is a recursive msgspec type. {_REMEDY}")
    convert = pydantic.PlainValidator(lambda value: msgspec.convert(value, hint, str_keys=True))
    return Annotated[Any, convert, pydantic.WithJsonSchema(schema)]


def _parts(hint: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """The type, and every type and annotation within it."""
    if id(hint) in seen:
        return
    seen[id(hint)] = hint
    yield hint
    inner = list(typing.get_args(hint))
    with suppress(NameError):  # pydantic reports it
        if origin := typing.get_origin(hint):
            inner.append(origin)
        elif isinstance(hint, typing.TypeAliasType):
            inner.append(hint.__value__)
        elif isinstance(hint, typing.NewType):
            inner.append(hint.__supertype__)
        elif isinstance(hint, type) and issubclass(hint, pydantic.BaseModel):
            for field in hint.model_fields.values():
                inner += [field.annotation, *field.metadata]
        elif isinstance(hint, type) and (
            dataclasses.is_dataclass(hint) or issubclass(hint, dict | tuple | msgspec.Struct)
        ):
            inner += typing.get_type_hints(hint, include_extras=True).values()
    for part in inner:
        yield from _parts(part, seen)
