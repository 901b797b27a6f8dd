"""An agent as a tool. The driver runs it inside the call, on the same log."""

from collections.abc import Callable

from toolhand.agent.settings import Setup
from toolhand.errors import ToolError, UsageError
from toolhand.function.layers import layers_of


class Delegate:
    def __init__(self, setup: Callable[[], Setup]) -> None:
        self.setup = setup

    def __call__(self, task: str) -> str:
        """
        Args:
            task: All that it needs to know, since it cannot see this conversation.
        """
        raise ToolError(
            "Not run: an agent that is a tool can be run only by another agent, and not through a "
            "wrapper. The program must put what as_tool returns in tools=, as it is."
        )

    def may_write(self, around: tuple[Delegate, ...] = ()) -> bool:
        """Whether it has a tool that must not be stopped halfway, and so has to run alone."""
        if self in around:  # an agent that contains itself, whose tools are already being looked at
            return False
        setup = self.setup()
        return bool(setup.catalog.changing) or any(
            one.unwrapped.may_write((*around, self))
            if isinstance(one.unwrapped, Delegate)
            else one.effect != "read" and bool(one.effect or one.needs_approval)
            for one in setup.tools.values()
        )


def refuse_wrapped(setup: Setup) -> None:
    """Raise UsageError for an agent under a decorator or a partial, whose every call would fail."""
    for name, tool in setup.tools.items():
        if any(isinstance(layer.value, Delegate) for layer in layers_of(tool.unwrapped)[1:]):
            raise UsageError(
                f"{name} is an agent under a decorator or a partial, where it cannot run. Put what "
                "as_tool returns in tools= as it is, and use around_tool= for code around it."
            )
