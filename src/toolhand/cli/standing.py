"""Approvals that stand: those of --allow, and those that the answer "always" gives."""

from collections.abc import Iterable

from toolhand import Pending


class Standing:
    def __init__(self, tools: Iterable[str] = ()) -> None:
        self._tools = set(tools)
        self._always: dict[str, set[str]] = {}  # each tool's files or recipients

    def covers(self, pending: Pending) -> bool:
        if pending.is_protected or pending.reason not in ("approval", "sending"):
            return False
        if pending.name in self._tools:
            return True
        shown = self._always.get(pending.name) if self.can_cover(pending) else None
        return shown is not None and shown.issuperset(pending.scope or [""])

    def can_cover(self, pending: Pending) -> bool:
        """Whether "always" is an answer. It is not for sending, as the next call sends more."""
        return pending.reason == "approval" and not pending.is_protected

    def add(self, pending: Pending) -> None:
        self._always.setdefault(pending.name, set()).update(pending.scope or [""])

    def forget_always(self) -> None:
        self._always.clear()
