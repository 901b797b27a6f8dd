"""Where a run's work is done: its setup, its log, its caller, and the calls that it is inside."""

from collections.abc import Callable

from msgspec import Struct

from toolhand.agent.host import Host
from toolhand.agent.settings import Setup
from toolhand.function.context import Occasion
from toolhand.messages import Call
from toolhand.session.log import Log
from toolhand.session.state import full_id


class Place(Struct):
    setup: Setup
    log: Log
    host: Host
    within: tuple[Call, ...] = ()

    @property
    def parent(self) -> str:
        return self.within[-1].name if self.within else ""

    def occasion(
        self, call: Call | None = None, progress: Callable[[str], None] | None = None
    ) -> Occasion:
        """The context for the program's code, as it judges or runs a call."""
        id = full_id(self.within, call.id) if call else ""
        made = Occasion(self.setup.settings.deps, id, progress)
        made.words = self.log.state.provenance.words
        return made
