"""The tools that toolhand adds. Every tool costs tokens, so each is offered only once needed."""

from typing import Any

from toolhand.agent.compaction import SHORTEST, result_size
from toolhand.agent.settings import Setup
from toolhand.errors import ToolError
from toolhand.function.tool import Tool
from toolhand.messages import Offer
from toolhand.session import view
from toolhand.session.state import State


class Toolbox:
    """A run's tools as its session now stands."""

    def __init__(self, setup: Setup, state: State) -> None:
        self._setup, self._state = setup, state
        self._tools, self._offer = setup.tools, setup.offer

    def usable(self) -> dict[str, Tool[..., Any]]:
        if self._state.has_cut_results and view.READ_RESULT not in self._tools:
            pager = Tool(
                self.read_result, effect="read", needs_approval=False, sends=False, public=True
            )
            self._tools = {view.READ_RESULT: pager, **self._tools}
        return self._tools

    def offer(self) -> Offer:
        setup, tools = self._setup, self.usable()
        if tools is setup.tools and not setup.toolset.finder:
            return setup.offer
        added = [] if tools is setup.tools else [view.READ_RESULT]
        if finder := setup.toolset.finder:
            added += [*finder.found_by(self._state.searches), setup.settings.tool_choice]
        names = [name for name in dict.fromkeys(added) if name not in setup.offer.schemas]
        specs = [tools[name].spec for name in names if name in tools]
        if specs != self._offer.functions[len(setup.offer.functions) :]:
            self._offer = Offer([*setup.offer.functions, *specs])
        return self._offer

    def read_result(self, id: str, offset: int = 0) -> str:
        """Use to read more of an earlier tool result that was cut or removed."""
        text = self._state.results.get(id)
        if text is None or not 0 <= offset < len(text):
            raise ToolError("No result has that id and offset.")
        rest = text[offset : offset + view.MAX_RESULT]
        size = result_size(self._setup.model, rest, len(self._state.open))
        return view.page(id, text, offset, max(size - SHORTEST, size // 2))
