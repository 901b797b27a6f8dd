"""A Python function as a tool."""

import functools
import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Unpack, cast, overload

from toolhand.errors import InvalidArguments, UsageError
from toolhand.function import schema as schemas
from toolhand.function.checked import Checked, hold_to_waiver
from toolhand.function.docstring import read_docstring
from toolhand.function.hints import UnfitParameter, parameters_of
from toolhand.function.layers import Layer, face_of, is_async, layers_of
from toolhand.function.mending import Mender, not_a_parameter
from toolhand.function.options import (
    ANY_ARGUMENT,
    RULES,
    Declared,
    Effect,
    Sends,
    ToolOptions,
    approval_of,
    combined,
    recipient_names,
    stated,
)
from toolhand.function.reach import Reach
from toolhand.function.rules import Rule
from toolhand.function.shape import Shape
from toolhand.function.signature import Convert, describe
from toolhand.support import lenient
from toolhand.support.json_schema import Schema, with_note
from toolhand.support.text import clean
lazy from toolhand.function import handwritten


class Tool[**P, R](Declared):
    """A function with its schema. It can still be called as the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        parameters: Schema | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        self._declare(function, parameters, options)
        try:
            _ = self.spec
        except UnfitParameter:
            if "self" not in self.shape.free:  # a method is judged once it has its instance
                raise

    @staticmethod
    def from_schema[**Q, S](
        spec: Mapping[str, Any],
        function: Callable[Q, S] | None = None,
        **options: Unpack[ToolOptions],
    ) -> Tool[Q, S]:
        """A tool from a hand-written OpenAI tool dict, with or without its outer `function` key.

        With no function, it runs elsewhere.
        """
        parameters, given = handwritten.read_spec(spec)
        if function is None:
            function, given["elsewhere"] = cast("Callable[Q, S]", _runs_elsewhere), True
        return Tool(function, parameters=parameters, **(given | options))

    def _declare(
        self, function: Any, parameters: Schema | None, options: Mapping[str, Any]
    ) -> None:
        if not (callable(function) or hasattr(function, "__get__")):
            raise UsageError(f"A {type(function).__name__} cannot be a tool. Pass a function.")
        self.function = self.__wrapped__ = function
        self.stated, self._given = stated(options), parameters
        self._layers = layers = layers_of(function)
        inherited: dict[str, Any] = {}
        for layer in reversed(layers):
            if layer.kind == "tool":
                inherited = combined(inherited, layer.value.stated)
        face, settled = face_of(layers), inherited | self.stated
        self.name: str = settled.get("name") or getattr(face, "__name__", type(face).__name__)
        self.__name__, self.__doc__ = self.name, face.__doc__ or layers[-1].value.__doc__
        try:
            self.shape = Shape(layers)
            for option in RULES:
                if callable(rule := self.stated.get(option)):
                    settled[option] = self.stated[option] = Rule(option, rule, self.shape)
            for name in recipient_names(self.stated.get("sends", False)):
                self._check_recipient(name, parameters or settled.get("schema", [{}])[0])
        except ValueError as error:  # ours, or a built-in function that has no signature
            raise UsageError(f"{self.name} cannot be a tool. {error}") from None
        if parameters is not None:
            self.stated["schema"] = settled["schema"] = parameters, self.shape
        self.timeout: float | None = settled.get("timeout", 300)
        self.preview: Rule | None = settled.get("preview")
        self.scope: Rule | None = settled.get("scope")
        self.public: bool = settled.get("public", False)
        self.returns: str = settled.get("returns", "")
        self.elsewhere: bool = settled.get("elsewhere", False)
        if self.elsewhere and (approval_of(settled) or settled.get("sends")):
            raise UsageError(
                f"{self.name} runs elsewhere, so toolhand cannot guard it. Leave out needs_approval"
                ', sends and effect="write", and let whoever runs it ask the user.'
            )
        self.is_async = is_async(layers)
        # Under a wrapper of any other kind, the wrapper's own code has to run.
        self.unwrapped: Any = next(layer.value for layer in layers if layer.kind != "tool")
        self._docstring = inspect.getdoc(face) or inspect.cleandoc(self.__doc__ or "")
        self._settled = settled

    def _check_recipient(self, name: str, schema: Schema) -> None:
        known = {*self.shape.free, *self.shape.bound, *schema.get("properties", ())}
        if name not in known and not self.shape.rest:
            raise UsageError(f"sends names {name!r}, which is not one of its parameters.")

    @functools.cached_property
    def spec(self) -> dict[str, Any]:
        """The tool as an endpoint is told of it."""
        is_strict = bool(self._settled.get("strict"))
        try:
            schema, self._mender, self._convert = self._describe()
            shown = schemas.portable(schemas.strict(schema) if is_strict else schema)
        except UsageError as error:
            raise type(error)(f"{self.name} cannot be a tool. {error}") from None
        self._parameters = schema
        description = clean(self._settled.get("description", self._described))
        spec = {"name": self.name, "description": description, "parameters": shown}
        return {key: value for key, value in {**spec, "strict": is_strict}.items() if value}

    @functools.cached_property
    def description(self) -> str:
        return str(self.spec.get("description", ""))

    @property
    def is_built_in(self) -> bool:
        return str(getattr(self.shape.body, "__module__", "")).startswith("toolhand.tools.")

    @property
    def parameters(self) -> Schema:
        _ = self.spec
        return self._parameters

    def _describe(self) -> tuple[Schema, Mender, Convert]:
        hidden = {*self.shape.bound, *self.shape.instance}
        if "schema" in self._settled:
            schema, written_for = self._settled["schema"]
            self._described, _ = read_docstring(self._docstring, hidden)
            return handwritten.enforce(schema, self.shape, written_for)
        schema, convert = describe(parameters_of(self.shape))
        properties = schema["properties"]
        self._described, notes = read_docstring(self._docstring, hidden.union(properties))
        for name in notes.keys() & properties.keys():
            told = notes[name].told(has_hint=bool(properties[name]))
            properties[name] = with_note(properties[name], clean(told))
        return schema, Mender(schema, closed=True), convert

    @functools.cached_property
    def _reach(self) -> Reach:
        """The tools that it calls. Found on first use, since they may be defined below it."""
        return Reach([Layer("tool", self), *self._layers])

    @functools.cached_property
    def effect(self) -> Effect:
        return self._reach.effect

    @functools.cached_property
    def needs_approval(self) -> bool | Rule:
        rule: bool | Rule = approval_of(self._reach.options)
        return rule

    @functools.cached_property
    def protected(self) -> bool | Rule:
        rule: bool | Rule = self._reach.options.get("protected", False)
        return rule

    @functools.cached_property
    def sends(self) -> Sends:
        """False, True for a fixed recipient, or the parameters that pick the recipients."""
        sends: Sends = self._reach.options.get("sends", False)
        names = recipient_names(sends)
        unlisted = {name for name in names if name not in self.parameters["properties"]}
        if not unlisted.issubset(self.shape.bound):
            return ANY_ARGUMENT
        return True if names and unlisted == set(names) else sends

    @functools.cached_property
    def _reserved(self) -> set[str]:
        """The names that an open schema or `**kwargs` must not let through."""
        listed = set(self.parameters["properties"])
        return {*self.shape.bound, *self.shape.instance, *self._reach.bound} - listed

    def check(self, arguments: str) -> Checked:
        """Mend and validate a JSON object of arguments, or raise InvalidArguments."""
        reserved, written = self._reserved, lenient.loads(arguments)
        fitted = self._mender.fit(written, self.name)
        if reserved and (taken := reserved & fitted.keys()):
            raise InvalidArguments(not_a_parameter(min(taken), self.parameters["properties"]))
        text = arguments if fitted is written else lenient.dumps(fitted)
        values = self._convert(text)
        return Checked(self.function, self.shape, self.needs_approval, self.preview, text, values)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        hold_to_waiver(self.stated.get("needs_approval"), args, kwargs)
        result: R = self.function(*args, **kwargs)
        return result

    def __repr__(self) -> str:
        return f"Tool({self.name!r})"

    def __get__(self, instance: object, owner: type | None = None) -> Tool[..., R]:
        """A decorated method is described again once it is bound, without `self`."""
        function: Any = self.function
        if isinstance(function, functools.partial) or not hasattr(type(function), "__get__"):
            return self
        bound = function.__get__(instance, owner)
        if bound is function:
            return self
        options = {key: value for key, value in self.stated.items() if key != "schema"}
        return _bindable(bound, parameters=self._given, **options)


def _runs_elsewhere(**_: Any) -> None:
    raise UsageError("This tool has no function, since it runs elsewhere.")


def _bindable(function: Any, *, parameters: Schema | None = None, **options: Any) -> Tool[..., Any]:
    """A tool that may yet be wrapped, so a parameter that must be bound is no error until use."""
    made: Tool[..., Any] = Tool.__new__(Tool)
    made._declare(function, parameters, options)
    with suppress(UnfitParameter):
        _ = made.spec
    return made


@overload
def tool[**P, R](function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Tool[P, R]: ...
@overload
def tool[**P, R](**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Set a function's options as a tool: `@tool(effect="write")`."""
    make = functools.partial(_bindable, **options)
    return make if function is None else make(function)
