"""An agent's tools, kept up to date with the sets that change, such as MCP servers."""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from msgspec import Struct

from toolhand.errors import UsageError
from toolhand.function import output
from toolhand.function.collect import collect
from toolhand.function.finder import Finder, are_too_many
from toolhand.function.tool import Tool, tool
from toolhand.messages import Offer
from toolhand.messages.names import CALL_FOUND, FIND_TOOLS, RUN_SCRIPT
from toolhand.session import view
lazy from toolhand.agent.scripts.offer import script_tool, use_in_a_script

_OUR_NAMES = {output.NAME, view.READ_RESULT, FIND_TOOLS, CALL_FOUND}


class Changing(Protocol):
    namespace: str

    def __iter__(self) -> Iterator[Tool[..., Any]]: ...

    async def refresh(self) -> None: ...


class Toolset(Struct, frozen=True):
    """The tools at one moment."""

    given: dict[str, Tool[..., Any]]
    usable: dict[str, Tool[..., Any]]  # with the finder's
    offer: Offer
    finder: Finder | None
    reads: frozenset[str]


class Catalog:
    def __init__(
        self, items: Iterable[Any], find_tools: bool | None = None, scripts: bool = False
    ) -> None:
        listed = _listed(items)
        self.changing: list[Changing] = list(dict.fromkeys(filter(_changes, listed)))
        self.fixed = collect([item for item in listed if not _changes(item)])
        self._find_tools, self._lock = find_tools, threading.Lock()
        self._names: dict[tuple[Changing, str], str] = {}
        self.has_scripts = scripts
        self.chosen_by_name: set[str] | None = None  # in a run's own list; None in an agent's
        if scripts and RUN_SCRIPT in self.fixed:
            raise UsageError(f"scripts=True needs the name {RUN_SCRIPT}. Rename that tool.")
        self._taken = {*self.fixed, *_OUR_NAMES, *([RUN_SCRIPT] if scripts else [])}
        self._seen = self._look()
        self.latest = self._toolset()

    def chosen(self, items: Iterable[Any]) -> Catalog:
        """Another catalog, for one run. A name in it stands for one of this one's tools."""
        if isinstance(items, str):
            raise UsageError(f"tools must be a list, such as [{items!r}].")
        given = self.latest.given
        described = {id(one.function): one for one in self.fixed.values() if not one.stated}

        def known(item: Any) -> Any:
            if isinstance(item, str) and item not in given:
                raise UsageError(f"The agent has no tool named {item!r}. It has {list(given)}.")
            return given[item] if isinstance(item, str) else described.get(id(item), item)

        listed = _listed(items)
        chosen = Catalog(map(known, listed), self._find_tools, self.has_scripts)
        chosen.chosen_by_name = {item for item in listed if isinstance(item, str)}
        return chosen

    async def refresh(self) -> None:
        await asyncio.gather(*(source.refresh() for source in self.changing))
        with self._lock:  # runs on other threads share it
            if (now := self._look()) != self._seen:
                self._seen = now
                self.latest = self._toolset()

    def _look(self) -> list[tuple[Changing, Tool[..., Any]]]:
        return [(source, one) for source in self.changing for one in source]

    def _toolset(self) -> Toolset:
        given = self.fixed | collect([self._named(source, one) for source, one in self._seen])
        usable, offered, finder = given, given, None
        if self._is_searched(given):
            finder = Finder(given, use_in_a_script) if self.has_scripts else Finder(given)
            offered, usable = collect([finder.tool]), collect([finder.tool, *given.values()])
        if self.has_scripts:
            script = {RUN_SCRIPT: script_tool({} if finder else given)}
            offered, usable = offered | script, usable | script
        reads = frozenset(name for name, one in usable.items() if one.effect == "read")
        return Toolset(given, usable, Offer([one.spec for one in offered.values()]), finder, reads)

    def _is_searched(self, given: dict[str, Tool[..., Any]]) -> bool:
        is_searched = are_too_many(given) if self._find_tools is None else self._find_tools
        if is_searched and (taken := given.keys() & {FIND_TOOLS, CALL_FOUND}):
            raise UsageError(
                f"The search for tools needs the name {min(taken)}. Rename your tool with "
                "tool(one, name=…), or pass find_tools=False."
            )
        return is_searched

    def _named(self, source: Changing, one: Tool[..., Any]) -> Tool[..., Any]:
        """The tool under a name that is its own for good, so no approval passes to another."""
        if (source, one.name) not in self._names:
            name = one.name
            while name in self._taken:
                name = f"{source.namespace}_{name}"
            self._taken.add(name)
            self._names[source, one.name] = name
        name = self._names[source, one.name]
        return one if name == one.name else tool(one, name=name)


def _changes(item: Any) -> bool:
    return hasattr(item, "namespace") and hasattr(item, "refresh")


def _listed(items: Any) -> list[Any]:
    is_one = callable(items) or _changes(items) or not isinstance(items, Iterable)
    return list(_flattened([items] if is_one else items))


def _flattened(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield from _flattened(item) if isinstance(item, list | tuple) else [item]
