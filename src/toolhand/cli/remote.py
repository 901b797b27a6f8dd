"""ask and resume with --temporal: the workers run the conversation, and this waits for it."""

import asyncio
from collections.abc import Iterable
from typing import Any

import click

from toolhand import UsageError
from toolhand.agent.prompt import Prompt
from toolhand.cli.conversation import conclude, converse
from toolhand.cli.display import terminal
from toolhand.cli.standing import Standing
from toolhand.integrations.temporal import Outcome, Workers
from toolhand.session.facts import Decided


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


def turn(
    workers: Workers, name: str, prompt: Prompt, decisions: Iterable[Decided], as_json: bool
) -> None:
    async def arun(prompt: Prompt, decisions: Iterable[Decided]) -> Outcome:
        warning = asyncio.create_task(warn_if_idle(workers))
        try:
            return await workers.arun(prompt, session=name, decisions=decisions)
        finally:
            warning.cancel()

    def run(prompt: Prompt, decisions: Iterable[Decided]) -> Outcome:
        return asyncio.run(arun(prompt, list(decisions)))  # no question can be put inside the loop

    try:
        outcome = converse(run, prompt, decisions, name, Standing(), as_json)
    except KeyboardInterrupt:
        again = " ".join(["toolhand resume", name, *flags(workers)])
        terminal.note(f"\nThe workers go on. For the answer: {again}")
        raise click.Abort from None
    conclude(outcome, name, flags(workers), as_json)
