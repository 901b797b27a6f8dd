"""Parameters whose types go beyond JSON's, described and converted by pydantic."""

from collections.abc import Callable
from inspect import Parameter
from types import GenericAlias
from typing import Annotated, Any, get_args, get_origin

import pydantic
from pydantic.fields import FieldInfo

from toolhand.errors import InvalidArguments
from toolhand.function.hints import UnfitParameter
from toolhand.function.schema import lean
from toolhand.function.structs import for_pydantic
from toolhand.function.validator import validator_for
from toolhand.support import lenient
from toolhand.support.json_schema import Schema

_REST = "**"  # the field that gathers what goes to **kwargs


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
        raise UnfitParameter(
            f"A type has no JSON form: {reason}. Bind that value with functools.partial."
        ) from None
    except NameError as error:  # inside an alias, which is read only now
        raise UnfitParameter(
            f"A type cannot be found ({error}). Define or import it at the top level of its module."
        ) from None
    if rest := schema["properties"].pop(_REST, None):
        schema["additionalProperties"] = rest.get("additionalProperties") or True
    names = set(schema["properties"])
    validate = validator_for(model)

    def convert(text: str) -> dict[str, Any]:
        if rest:
            given = lenient.loads(text)
            others = {name: given.pop(name) for name in list(given) if name not in names}
            text = lenient.dumps(given | {_REST: others})
        try:
            checked = validate(text)
        except pydantic.ValidationError as error:
            found = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:8])
            raise InvalidArguments("; ".join(found).replace(f"{_REST}.", "")) from error
        values: dict[str, Any] = {}
        for key, parameter in numbered.items():
            if parameter.kind is Parameter.VAR_KEYWORD:
                values |= getattr(checked, key)
            elif (
                key in checked.model_fields_set
                or isinstance(parameter.default, FieldInfo)
                or parameter.default is Parameter.empty
            ):
                values[parameter.name] = getattr(checked, key)
        return values

    return schema, convert


def _field(parameter: Parameter) -> Any:
    hint, default = parameter.annotation, parameter.default
    checked = for_pydantic(parameter.name, hint)
    if parameter.kind is Parameter.VAR_KEYWORD:
        return Annotated[GenericAlias(dict, (str, checked)), pydantic.Field(None, alias=_REST)]
    extras: list[Any] = []
    if get_origin(hint) is Annotated:  # a bare string there is a common way to describe
        extras += [pydantic.Field(description=t) for t in get_args(hint)[1:] if isinstance(t, str)]
    if isinstance(default, FieldInfo):
        extras.append(default)
    elif default is not Parameter.empty:  # the function supplies the real one
        extras.append(pydantic.Field(default=None))
    return Annotated[checked, *extras, pydantic.Field(alias=parameter.name)]
