"""A typed answer. It is asked for as a tool, which works where `json_schema` is refused."""

import functools
import re
from inspect import Parameter, Signature
from typing import Any

from toolhand.errors import InvalidArguments
from toolhand.function.tool import Tool
from toolhand.support import lenient

NAME = "final_answer"
INSTRUCTION = f"When you have the answer, give it by calling {NAME}, not as text."
_FENCED = re.compile(r"```(?:json)?\s*(.*?)```", re.S)


class Output:
    def __init__(self, kind: Any) -> None:
        def final_answer(answer: Any) -> Any:
            """Give the final answer. Use once, alone, when no other tool is needed."""
            return answer

        parameter = Parameter("answer", Parameter.KEYWORD_ONLY, annotation=kind)
        final_answer.__signature__ = Signature([parameter])  # type: ignore[attr-defined]
        self._kind, self._tool = kind, Tool(final_answer)
        self.spec = self._tool.spec
        answer = self.spec["parameters"]["properties"]["answer"]
        if "properties" in answer and "$defs" not in self._tool.parameters:
            self.spec = {**self.spec, "parameters": answer}

    def parse(self, text: str) -> Any:
        """The validated value in a call's arguments or a reply's text, or InvalidArguments."""
        if self._kind is str:
            return text
        try:
            value = lenient.loads(text)
        except lenient.Unreadable:
            fenced = _FENCED.findall(text)
            value = fenced[0] if len(fenced) == 1 else text
        is_wrapped = isinstance(value, dict) and value.keys() == {"answer"}
        try:
            return self._tool.check(lenient.dumps({"answer": value})).call()
        except InvalidArguments:
            if not is_wrapped:
                raise
        return self._tool.check(lenient.dumps(value)).call()

    def parse_call(self, arguments: str) -> str:
        """The answer in a call, as the reply's text."""
        value = lenient.loads(arguments)
        if (answer := self.unwrapped(value)) is value:
            return arguments
        return answer if self._kind is str and isinstance(answer, str) else lenient.dumps(answer)

    def unwrapped(self, arguments: Any) -> Any:
        """The answer in a call's arguments. One that is no object is sent inside one."""
        has_one_key = isinstance(arguments, dict) and arguments.keys() == {"answer"}
        return arguments["answer"] if has_one_key and self.spec is self._tool.spec else arguments


@functools.lru_cache(64)
def output_for(kind: Any) -> Output:
    return Output(kind)
