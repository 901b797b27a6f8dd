"""Where Monty departs from Python in code that models often write, and what is done about it."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from toolhand.agent.scripts import prelude
from toolhand.agent.scripts.names import TOGETHER
from toolhand.function.tool import Tool

_TAKE_ALL = {"sum", "list", "tuple", "set", "dict", "sorted", "min", "max", "Counter", TOGETHER}
_TAKE_ALL |= {"join", "extend", "update", "mean", "median"}
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef


class Source:
    """A script's code. With bad syntax it has no nodes, and the sandbox says why."""

    def __init__(self, code: str, functions: Mapping[str, Tool[..., Any]]) -> None:
        self._code = code
        self.tools = {name: functions[name] for name in functions.keys() & re.findall(r"\w+", code)}
        try:
            self._nodes = list(ast.walk(ast.parse(code)))
        except SyntaxError, ValueError, RecursionError, MemoryError:
            self._nodes = []
        self._insertions = sorted(self._find_insertions(), reverse=True)

    def preludes(self) -> Iterator[str]:
        """The pieces of code to run first."""
        yield prelude.START + prelude.CALLING
        yield from (code for name, code in prelude.BY_NAME.items() if name in self.adapted)
        yield "".join(f"{name} = _th_tool({name!r})\n" for name in sorted(self.tools))
        # In `[id for id in ids]`, Monty reads the built-in unless `id` is a global.
        targets = [node.target for node in self._nodes if isinstance(node, ast.comprehension)]
        for name in sorted(_names_in(*targets) & vars(builtins).keys()):
            yield f"try: {name} = {name}\nexcept NameError: pass"

    @cached_property
    def adapted(self) -> str:
        """The code with the prelude's names written in. Every line keeps its number."""
        lines = self._code.encode().splitlines(keepends=True)  # columns count bytes
        for line, column, text in self._insertions:
            lines[line - 1] = lines[line - 1][:column] + text.encode() + lines[line - 1][column:]
        return b"".join(lines).decode()

    def _find_insertions(self) -> Iterator[tuple[int, int, str]]:
        own = self._bound_names()
        for node in self._nodes:
            match node:
                case ast.Call(ast.Name("next"), [ast.GeneratorExp() as items, *_]):  # it is a list
                    yield items.lineno, items.col_offset, "(iter"
                    yield *_end(items), ")"
                case ast.For(iter=ast.Call(ast.Name("enumerate" | "zip" as name), _, keywords)):
                    if name not in own and not (name == "zip" and keywords):
                        yield node.iter.lineno, node.iter.col_offset, "_th_"
                case ast.Attribute(ast.Name("str"), method) if method in prelude.STR_METHODS:
                    if "str" not in own:
                        yield node.lineno, node.col_offset, "_th_"
                case ast.Import(names):
                    for alias in (one for one in names if one.name == "re"):
                        yield *_end(node), f"; {alias.asname or 're'} = _th_re"
                case ast.ImportFrom("re", names):
                    for alias in (one for one in names if one.name != "*"):
                        yield *_end(node), f"; {alias.asname or alias.name} = _th_re.{alias.name}"

    def imports(self) -> Iterator[tuple[int, str]]:
        """Each import that nothing guards, with its line."""
        tried = [part for node in self._nodes if isinstance(node, ast.Try) for part in node.body]
        for node in self._nodes:
            is_left_out = node in tried or getattr(node, "module", "") == "__future__"
            if isinstance(node, ast.Import | ast.ImportFrom) and not is_left_out:
                yield node.lineno, ast.unparse(node)

    def faults(self) -> Iterator[str]:
        """Each thing that would run a tool and then fail, or give what Python would not."""
        tools, taken = {*self.tools, TOGETHER}, self._taken_whole()
        calling = self._reaching(tools)
        changing = self._reaching(
            {name for name, one in self.tools.items() if one.effect != "read"}
        )
        for node in self._nodes:
            fault = ""
            match node:
                case ast.Await(ast.Call(ast.Name(name))) if name in tools:
                    fault = f"call {name} without await"
                case ast.Attribute(ast.Name("asyncio"), "gather"):
                    fault = f"use {TOGETHER}, not asyncio.gather"
                case ast.GeneratorExp(item, loops) if node not in taken:
                    if changing & _names_in(item, *(test for one in loops for test in one.ifs)):
                        fault = "a generator makes all of its calls at once here. Use a for loop"
                case ast.keyword("key", function) | ast.Call(
                    ast.Name("map" | "filter"), [function, *_]
                ):
                    is_function = isinstance(function, ast.Name | ast.Lambda)
                    if is_function and calling & _names_in(function):
                        fault = "key=, map and filter cannot call a tool. Call it in a loop first"
                case ast.For(iter=ast.GeneratorExp(_, loops)) if any(one.ifs for one in loops):
                    fault = "a generator is filtered all at once here. Put the test in the loop"
                case ast.FunctionDef("__bool__" | "__len__" as name):
                    fault = f"{name} is ignored here. Write an ordinary method"
            if fault:
                yield f"Line {getattr(node, 'lineno', 1)}: {fault}."

    def _taken_whole(self) -> set[ast.AST]:
        """The generators that Python would run to their end too."""
        calls = (node for node in self._nodes if isinstance(node, ast.Call))
        return {
            argument
            for call in calls
            if getattr(call.func, "id", getattr(call.func, "attr", "")) in _TAKE_ALL
            for argument in call.args
        }

    def _reaching(self, names: Collection[str]) -> set[str]:
        """The names, and those of the script's own functions that use one of them."""
        uses: dict[str, set[str]] = {}
        for node in self._nodes:
            match node:
                case ast.FunctionDef(name) | ast.Assign([ast.Name(name)], ast.Lambda()):
                    uses[name] = _names_in(node)
        reached = set(names)
        while more := {name for name in uses.keys() - reached if uses[name] & reached}:
            reached |= more
        return reached

    def _bound_names(self) -> set[str]:
        stored = (
            n for n in self._nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        )
        defined = (node.name for node in self._nodes if isinstance(node, _FUNCTIONS))
        return {*(node.id for node in stored), *defined}


def _names_in(*nodes: ast.AST) -> set[str]:
    return {one.id for node in nodes for one in ast.walk(node) if isinstance(one, ast.Name)}


def _end(node: ast.expr | ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0
