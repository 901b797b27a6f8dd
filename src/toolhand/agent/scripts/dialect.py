"""Where Monty departs from Python in code that models often write, and what is done about it."""

import ast
import builtins
from collections.abc import Collection, Iterator


def parsed(code: str) -> list[ast.AST]:
    """Every node of the code. With bad syntax there is none, and the sandbox says why."""
    try:
        return list(ast.walk(ast.parse(code)))
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return []


def prelude(nodes: list[ast.AST]) -> str:
    """Code to run first. In `[id for id in ids]`, Monty reads a built-in unless `id` is global."""
    targets = (node.target for node in nodes if isinstance(node, ast.comprehension))
    names = {one.id for target in targets for one in ast.walk(target) if isinstance(one, ast.Name)}
    shadowing = sorted(name for name in names if hasattr(builtins, name))
    return "".join(f"try: {name} = {name}\nexcept NameError: pass\n" for name in shadowing)


def adapted(code: str, nodes: list[ast.AST]) -> str:
    """The code, line for line. Monty makes a generator a list, so `next` needs `iter` around it."""
    insertions = []
    for node in nodes:
        match node:
            case ast.Call(ast.Name("next"), [ast.GeneratorExp() as items, *_]):
                insertions.append((items.lineno, items.col_offset, b"(iter"))
                insertions.append((items.end_lineno or 0, items.end_col_offset or 0, b")"))
    lines = code.encode().splitlines(keepends=True)  # columns count bytes
    for line, column, text in sorted(insertions, reverse=True):
        lines[line - 1] = lines[line - 1][:column] + text + lines[line - 1][column:]
    return b"".join(lines).decode()


def faults(nodes: list[ast.AST], tools: Collection[str]) -> Iterator[str]:
    """Each use of a tool that would run it, and then fail or do more than Python would."""
    for node in nodes:
        match node:
            case ast.Await(ast.Call(ast.Name(name))) if name in tools:
                yield f"Line {node.lineno}: call {name} without await."
            case ast.Attribute(ast.Name("asyncio"), "gather"):
                yield f"Line {node.lineno}: use together, not asyncio.gather."
            case ast.Call(
                ast.Name("any" | "all" | "next" as name), [ast.GeneratorExp() as items, *_]
            ):
                each = [items.elt, *(test for loop in items.generators for test in loop.ifs)]
                used = {n.id for part in each for n in ast.walk(part) if isinstance(n, ast.Name)}
                if not used.isdisjoint(tools):
                    yield f"Line {node.lineno}: {name} does not stop early here. Use a for loop."
