"""Parameters whose types go beyond JSON's, described and converted by pydantic."""

import json
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin

import pydantic
from pydantic.fields import FieldInfo

from toolhand.errors import InvalidArguments, UsageError
from toolhand.function.schema import Schema, lean


def describe_with_pydantic(
    parameters: list[Parameter],
) -> tuple[Schema, Callable[[str], dict[str, Any]]]:
    # Numbered fields with aliases, so that a parameter may be called `json` or `_id`.
    numbered = {f"p{number}": parameter for number, parameter in enumerate(parameters)}
    fields: dict[str, Any] = {key: _field(parameter) for key, parameter in numbered.items()}
    try:
        model = pydantic.create_model("Arguments", **fields)
        schema = lean(model.model_json_schema())
    except pydantic.PydanticUserError as error:
        reason = str(error).splitlines()[0].split(". Set")[0]
        raise UsageError(
            f"A type has no JSON form: {reason}. Bind that value with functools.partial."
        ) from None
    names = {parameter.name for parameter in parameters}

    def convert(text: str) -> dict[str, Any]:
        try:
            checked = model.model_validate_json(text)
        except pydantic.ValidationError as error:
            found = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:8])
            raise InvalidArguments("; ".join(found)) from error
        others = {name: value for name, value in json.loads(text).items() if name not in names}
        return others | {
            parameter.name: getattr(checked, key)
            for key, parameter in numbered.items()
            if key in checked.model_fields_set
            or isinstance(parameter.default, FieldInfo)
            or parameter.default is Parameter.empty
        }

    return schema, convert


def _field(parameter: Parameter) -> Any:
    hint, default = parameter.annotation, parameter.default
    extras: list[Any] = []
    if get_origin(hint) is Annotated:  # a bare string there is a common way to describe
        extras += [pydantic.Field(description=t) for t in get_args(hint)[1:] if isinstance(t, str)]
    if isinstance(default, FieldInfo):
        extras.append(default)
    elif default is not Parameter.empty:  # the function supplies the real one
        extras.append(pydantic.Field(default=None))
    return Annotated[hint, *extras, pydantic.Field(alias=parameter.name)]
