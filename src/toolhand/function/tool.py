"""A Python function as a tool."""

import copy
import functools
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from inspect import Parameter
from types import FunctionType
from typing import Any, Literal, TypedDict, TypeGuard, Unpack, overload

from toolhand import lenient
from toolhand.errors import InvalidArguments, UsageError
from toolhand.function import schema as schemas
from toolhand.function.docstring import read_docstring
from toolhand.function.mending import Mender
from toolhand.function.signature import Convert, describe, innermost, parameters_of

Effect = Literal["read", "write"] | None


class Options(TypedDict, total=False):
    name: str
    description: str
    effect: Effect
    timeout: float | None
    strict: bool
    needs_approval: bool | Callable[..., bool]  # called with the tool's arguments
    preview: Callable[..., str]  # likewise; its text is shown to whoever approves


@dataclass(slots=True)
class Checked:
    """A call that fits its tool."""

    tool: Tool[..., Any]
    text: str  # the arguments as JSON, mended if they had to be
    values: dict[str, Any]

    def call(self) -> Any:
        values = dict(self.values)
        ordered = [values.pop(p.name, p.default) for p in self.tool.positional]
        return self.tool.function(*ordered, **values)

    def needs_approval(self) -> bool:
        rule = self.tool.needs_approval
        return bool(rule(**self.values) if callable(rule) else rule)

    def preview(self) -> str | None:
        return self.tool.preview(**self.values) if self.tool.preview else None


class Tool[**P, R]:
    """A function with its schema. It can still be called as the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        parameters: schemas.Schema | None = None,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise UsageError(f"A tool has no option {unknown.pop()!r}.")
        inner = innermost(function)
        self.function: Callable[..., Any] = function
        self.__wrapped__, self.__doc__ = function, inner.__doc__
        self.name: str = options.get("name") or getattr(inner, "__name__", type(inner).__name__)
        self.__name__ = self.name
        self.effect = options.get("effect")
        if self.effect not in (None, "read", "write"):
            raise UsageError(f'effect must be "read" or "write", not {self.effect!r}.')
        self.timeout = options.get("timeout", 300)
        self.needs_approval = options.get("needs_approval", self.effect == "write")
        self.preview = options.get("preview")
        self.is_async = any(map(inspect.iscoroutinefunction, (inner, type(inner).__call__)))
        self.positional: list[Parameter] = []
        self._options, self._given = options, parameters
        described, notes = read_docstring(inspect.getdoc(inner) or "")
        self.description = options.get("description", described)
        try:
            self.parameters, self._mender, self._convert = (
                self._from_signature(notes) if parameters is None else self._from_given(parameters)
            )
            shown = schemas.strict(self.parameters) if options.get("strict") else self.parameters
        except ValueError as error:  # ours, or a built-in function that has no signature
            raise UsageError(f"{self.name} cannot be a tool. {error}") from None
        self.spec: dict[str, Any] = {"name": self.name}
        self.spec |= {"description": self.description} if self.description else {}
        self.spec |= {"parameters": shown} | ({"strict": True} if options.get("strict") else {})

    @staticmethod
    def from_schema[**Q, S](
        spec: Mapping[str, Any], function: Callable[Q, S], **options: Unpack[Options]
    ) -> Tool[Q, S]:
        """A tool from a hand-written OpenAI tool dict, with or without its outer `function` key."""
        inner = spec.get("function", spec)
        if not isinstance(inner, Mapping) or not isinstance(inner.get("name"), str):
            raise UsageError('A tool\'s schema needs a "name".')
        given: Any = {k: inner[k] for k in ("name", "description", "strict") if k in inner}
        given |= {"strict": spec["strict"]} if "strict" in spec else {}
        parameters = copy.deepcopy(inner.get("parameters") or inner.get("input_schema") or {})
        if not isinstance(parameters, dict):
            raise UsageError(f'The "parameters" of {inner["name"]} must be a JSON Schema object.')
        parameters = {
            "type": "object",
            **parameters,
            "properties": parameters.get("properties") or {},
        }
        # Tutorials often put these one level too high.
        parameters |= {k: inner[k] for k in ("required", "additionalProperties") if k in inner}
        return Tool(function, parameters=parameters, **(given | options))

    def _from_signature(self, notes: dict[str, str]) -> tuple[schemas.Schema, Mender, Convert]:
        parameters = parameters_of(self.function)
        self.positional = [p for p in parameters if p.kind is Parameter.POSITIONAL_ONLY]
        schema, convert = describe(parameters, notes)
        return schema, Mender(schema, closed=True), convert

    def _from_given(self, schema: schemas.Schema) -> tuple[schemas.Schema, Mender, Convert]:
        import jsonschema_rs

        signature = inspect.signature(self.function).parameters
        takes_any = any(p.kind is Parameter.VAR_KEYWORD for p in signature.values())
        if not takes_any and (extra := schema["properties"].keys() - signature.keys()):
            raise UsageError(f"Its schema lists {extra.pop()!r}, which its function does not take.")
        try:
            validator = jsonschema_rs.validator_for(schema, retriever=_no_fetching)
        except ValueError as error:
            raise UsageError(f"Its schema is not valid: {str(error).splitlines()[0]}.") from None

        def convert(text: str) -> dict[str, Any]:
            values: dict[str, Any] = json.loads(text)
            found = [
                f"{'.'.join(map(str, error.instance_path))}: {error.message[-200:]}"
                for error in validator.iter_errors(values)
            ]
            if found:
                raise InvalidArguments("; ".join(found[:8]))
            return values

        # An invented argument is refused unless the schema leaves room for it.
        is_open = takes_any and schema.get("additionalProperties", not schema["properties"])
        checked = schema if is_open else {**schema, "additionalProperties": False}
        return schema, Mender(checked, closed=False), convert

    def check(self, arguments: str) -> Checked:
        """Mend and validate a JSON object of arguments, or raise InvalidArguments."""
        written = lenient.loads(arguments)
        fitted = lenient.dumps(self._mender.fit(written, self.name))
        text = arguments if fitted == lenient.dumps(written) else fitted
        return Checked(self, text, self._convert(text))

    def renamed(self, name: str) -> Tool[P, R]:
        other = copy.copy(self)
        other.name, other.spec = name, {**self.spec, "name": name}
        return other

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__wrapped__(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        """A decorated method is described again once it is bound, without `self`."""
        if instance is None or not inspect.isfunction(self.function):
            return self
        options: Any = {
            key: value.__get__(instance) if _takes_self(value) else value
            for key, value in self._options.items()
        }
        return Tool(self.function.__get__(instance), parameters=self._given, **options)


def _takes_self(value: object) -> TypeGuard[FunctionType]:
    return inspect.isfunction(value) and value.__code__.co_varnames[:1] == ("self",)


def _no_fetching(uri: str) -> Any:
    raise ValueError("references must be inside the schema")


@overload
def tool[**P, R](function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool[**P, R](**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[Options]) -> Any:
    """Set a function's options as a tool: `@tool(effect="write")`."""
    return Tool(function, **options) if function else functools.partial(Tool, **options)


def collect(items: Iterable[Any]) -> dict[str, Tool[..., Any]]:
    """Tools by name, from functions, tools and sets of them, such as `Files(".")`."""
    tools: dict[str, Tool[..., Any]] = {}
    listed = [items] if callable(items) or hasattr(items, "namespace") else items
    # A set with a namespace, such as an MCP server, gives way to others on a clash of names.
    for item in sorted(listed, key=lambda item: hasattr(item, "namespace")):
        if isinstance(item, type) and issubclass(item, Iterable):
            raise UsageError(f"{item.__name__} is a class. Pass {item.__name__}(…).")
        if callable(item):
            found = [item if isinstance(item, Tool) else Tool(item)]
        elif isinstance(item, Iterable) and not isinstance(item, str | Mapping):
            found = list(collect(list(item)).values())
        else:
            raise UsageError(
                f"A {type(item).__name__} is not a tool. Pass a function, or use "
                "Tool.from_schema(spec, function) for a hand-written schema."
            )
        for one in found:
            if one.name in tools and hasattr(item, "namespace"):
                one = one.renamed(f"{item.namespace}_{one.name}")
            if tools.setdefault(one.name, one).function != one.function:
                raise UsageError(f"Two tools are named {one.name}. Use tool(function, name=…).")
    return tools
