"""The tools that toolhand adds. Every tool costs tokens, so each is offered only once needed."""

from typing import Any

from toolhand.agent.compaction import SHORTEST, result_size
from toolhand.agent.settings import Setup
from toolhand.errors import ToolError
from toolhand.function.tool import Tool
from toolhand.messages import Offer
from toolhand.session import view
from toolhand.session.state import State
lazy from toolhand.function.finder import CARRIER


class Toolbox:
    """A run's tools as its session now stands."""

    def __init__(self, setup: Setup, state: State) -> None:
        self._setup, self._state = setup, state
        self._tools, self._offer = setup.tools, setup.offer
        self._added: list[str] = []

    def usable(self) -> dict[str, Tool[..., Any]]:
        # A search's result may be cut, and even then it must leave the declared tools as they are.
        may_page = self._state.has_cut_results or self._setup.toolset.finder
        if may_page and view.READ_RESULT not in self._tools:
            pager = Tool(
                self.read_result, effect="read", needs_approval=False, sends=False, public=True
            )
            self._tools = {view.READ_RESULT: pager, **self._tools}
        return self._tools

    def offer(self) -> Offer:
        setup = self._setup
        if self.usable() is setup.tools and not setup.toolset.finder:
            return setup.offer
        added = [view.READ_RESULT] if self._state.has_cut_results else []
        if finder := setup.toolset.finder:
            added += [*finder.found_by(self._state.searches), setup.settings.tool_choice]
        if added != self._added:
            self._added, self._offer = added, Offer(self._functions_with(added))
            if finder:
                declared = self._functions_with([view.READ_RESULT, setup.settings.tool_choice])
                self._offer = Offer([*declared, CARRIER], in_full=self._offer)
        return self._offer

    def _functions_with(self, names: list[str]) -> list[dict[str, Any]]:
        """The run's own offer, and then those of these tools that exist and are not in it."""
        offer, tools = self._setup.offer, self._tools
        new = [name for name in dict.fromkeys(names) if name in tools and name not in offer.schemas]
        return [*offer.functions, *(tools[name].spec for name in new)]

    def read_result(self, id: str, offset: int = 0) -> str:
        """Use to read more of an earlier tool result that was cut or removed."""
        text = self._state.results.get(id)
        if text is None or not 0 <= offset < len(text):
            raise ToolError("No result has that id and offset.")
        rest = text[offset : offset + view.MAX_RESULT]
        size = result_size(self._setup.model, rest, len(self._state.open))
        return view.page(id, text, offset, max(size - SHORTEST, size // 2))
