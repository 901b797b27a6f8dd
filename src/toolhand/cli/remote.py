"""ask and resume with --temporal: the workers run the conversation, and this waits for it."""

import asyncio
from typing import Any

import click

from toolhand import ToolhandError, UsageError
from toolhand.cli import approval
from toolhand.cli.conversation import conclude, report_failure
from toolhand.cli.display import terminal
from toolhand.cli.settings import home
from toolhand.integrations.temporal import Outcome, Workers


def connect(address: str, queue: str, given: dict[str, Any]) -> Workers:
    if name := next((name for name, value in given.items() if value), None):
        flag = "--continue" if name == "latest" else f"--{name.replace('_', '-')}"
        remedy = "Name it with --session" if name == "latest" else "Give it to `toolhand worker`"
        raise UsageError(f"{flag} has no effect with --temporal. {remedy}.")
    return Workers(address, queue=queue)


async def warn_if_idle(workers: Workers, after: float = 3) -> None:
    await asyncio.sleep(after)
    if not await workers.count():
        terminal.note(f"Waiting for a worker: toolhand worker {' '.join(flags(workers))}")


def flags(workers: Workers) -> list[str]:
    queue = [] if workers.queue == "toolhand" else ["--queue", workers.queue]
    return ["--temporal", workers.address, *queue]


class Decisions:
    def __init__(self, approve: tuple[str, ...] = (), deny: tuple[str, ...] = (), reason: str = ""):
        self.approved, self.denied, self.reason = list(approve), list(deny), reason

    def approve(self, id: str) -> None:
        self.approved.append(id)

    def deny(self, id: str, reason: str = "") -> None:
        self.denied.append(id)
        self.reason = " ".join(filter(None, [self.reason, reason]))


def converse(
    workers: Workers, name: str | None, prompt: str | None, decisions: Decisions, as_json: bool
) -> None:
    name = name or home.new_name()
    allowed: set[str] = set()
    try:
        outcome = asyncio.run(_run(workers, name, prompt, decisions))
        while outcome.status == "paused" and terminal.can_ask() and not as_json:
            decisions = Decisions()
            for pending in outcome.pending:
                if pending.name in allowed and pending.reason == "approval":
                    decisions.approve(pending.id)
                else:
                    approval.decide(pending, decisions, allowed)
            outcome = asyncio.run(_run(workers, name, None, decisions))
    except KeyboardInterrupt:
        again = " ".join(["toolhand resume", name, *flags(workers)])
        terminal.note(f"\nThe workers go on. For the answer: {again}")
        raise click.Abort from None
    except ToolhandError as error:
        report_failure(error, name, as_json)
        raise
    conclude(outcome, name, flags(workers), as_json)


async def _run(workers: Workers, name: str, prompt: str | None, made: Decisions) -> Outcome:
    warning = asyncio.create_task(warn_if_idle(workers))
    try:
        return await workers.arun(
            prompt, session=name, approve=made.approved, deny=made.denied, reason=made.reason
        )
    finally:
        warning.cancel()
