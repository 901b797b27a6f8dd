"""Takes a session to its answer, asking for decisions where there is someone to ask."""

import os
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from toolhand import (
    Media,
    Reasoning,
    Result,
    Session,
    SessionError,
    Text,
    Tool,
    ToolhandError,
    Usage,
)
from toolhand.agent.attachments import Content, unpack
from toolhand.agent.prompt import Prompt
from toolhand.cli import approval, signals
from toolhand.cli.display import terminal, words
from toolhand.cli.display.abridging import abridged
from toolhand.cli.display.plain import Plain
from toolhand.cli.settings.builder import AgentBuilder
from toolhand.cli.settings.choice import Choice
from toolhand.cli.settings.kept import Kept
from toolhand.cli.standing import Standing
from toolhand.messages import Reply
from toolhand.model.providers import names_its_provider
from toolhand.session.facts import Decided
lazy from toolhand.cli import model_names
lazy from toolhand.cli.display.screen import Screen
lazy from toolhand.integrations.temporal import Outcome

PAUSED = 3


class Conversation:
    def __init__(self, flags: dict[str, Any], session: Session, as_json: bool = False) -> None:
        kept = Kept.of(session)
        self.options = AgentBuilder(**flags, kept=kept)
        self.session, self.as_json = session, as_json
        os.chdir(self.options.folder)  # for the relative paths in a --tools file
        self.agent = self.options.agent(session=session)
        self._animated = terminal.can_animate() and not as_json
        self._partial: list[str] = []  # the text of the reply that is streaming
        if not kept and session.state.messages:
            terminal.note(
                f"This session has no stored options. It goes on with {self.agent.model.name} "
                f"in {self.options.root}, and with the options given now."
            )

    def switch_model(self, name: str) -> bool:
        """Go on with another model, and say whether its endpoint lists it.

        A name with no provider is at the same endpoint.
        """
        options, before = self.options, self.options.choice
        if names_its_provider(name) or not self.agent.model.endpoint.url:
            options.choice = Choice.of(name, None, options.config, options.dotenv)
        else:
            options.choice = replace(before, name=self.agent.model.endpoint.prefix + name)
        try:
            agent = options.agent(session=self.session)
            is_listed = model_names.confirm(agent.model)
        except ToolhandError, KeyboardInterrupt:
            options.choice = before
            raise
        self.agent = agent
        return is_listed

    def read_files(self, files: Iterable[Media]) -> list[Content]:
        """The files as a prompt takes them, under the paths that the file tools know."""
        return [unpack(file, Path(self.options.root).resolve()) for file in files]

    def turn(self, prompt: Prompt, decisions: Iterable[Decided] = ()) -> Usage:
        first, name = len(self.session.state.usage), self.session.name
        options, tools = self.options, self.agent.tools
        try:
            result = converse(
                self._run, prompt, decisions, name, options.standing, self.as_json, tools
            )
        except KeyboardInterrupt:
            self._keep_partial_answer()
            raise
        conclude(result, name, options.flags_to_repeat(), self.as_json, self._animated, tools)
        return Usage(self.session.state.usage[first:])

    def _keep_partial_answer(self) -> None:
        """Store what the user saw of an answer that was stopped, so that it can be continued."""
        text = "".join(self._partial)
        if self._animated and text.strip():
            with suppress(SessionError), self.session.held():
                if not (self.session.state.open or self.session.state.answer):
                    self.session.append(Reply(text, model=self.agent.model.name, cut=True))

    def _run(self, prompt: Prompt, decisions: Iterable[Decided]) -> Result:
        self._partial.clear()
        self.options.kept(self.agent.model).record(self.session)
        for decision in decisions:  # each is stored before the next question is put
            self.session.decide(decision)
        told = len(self.session.facts)
        events = self.agent.stream(prompt, session=self.session)
        display = Screen() if self._animated else Plain()
        quiet = terminal.no_echo() if self._animated else nullcontext()
        with signals.put_off(), quiet, closing(display), closing(events):
            for event in abridged(events):
                if isinstance(event, Text):
                    self._partial.append(event.text)
                elif not isinstance(event, Reasoning):
                    self._partial.clear()
                if self.options.verbose and not isinstance(event, Text | Reasoning):
                    facts = self.session.facts[told:]
                    told += len(facts)
                    for reply in (fact for fact in facts if isinstance(fact, Reply)):
                        display.aside(words.request_details(reply))
                if not isinstance(event, Result):
                    display.show(event)
                elif not event.usage.requests:  # it was answered earlier, so nothing streamed
                    display.show(Text(event.text))
        assert isinstance(event, Result)
        return event


def converse[R: Result | Outcome](
    run: Callable[[Prompt, Iterable[Decided]], R],
    prompt: Prompt,
    decisions: Iterable[Decided],
    name: str,
    standing: Standing,
    as_json: bool,
    tools: Mapping[str, Tool[..., Any]] = frozendict(),
) -> R:
    """Run, here or on the workers, until there is an answer or nobody to ask."""
    try:
        result = run(prompt, decisions)
        while result.status == "paused" and terminal.can_ask() and not as_json:
            result = run(None, approval.decide_all(result.pending, standing, tools))
    except ToolhandError as error:
        if as_json:
            click.echo(terminal.as_json({"status": "failed", "error": str(error), "session": name}))
        raise
    return result


def conclude(
    result: Result | Outcome,
    name: str,
    flags: list[str],
    as_json: bool,
    is_shown: bool = False,
    tools: Mapping[str, Tool[..., Any]] = frozendict(),
) -> None:
    if as_json:
        click.echo(terminal.as_json(result.to_dict() | {"session": name}))
    elif result.status == "done" and not is_shown:
        terminal.say(result.text)
    if result.cut:
        cause = "by the model's token limit" if result.usage.requests else "before its end"
        terminal.note(f"The answer was cut off {cause}.")
    if result.status == "done":
        return
    for pending in result.pending:
        terminal.note("\n".join(approval.describe(pending, tools.get(pending.name))))
    command = ["toolhand", "resume", name, *flags]
    for pending in result.pending:
        is_elsewhere = pending.reason == "elsewhere"
        command += (
            ["--resolve", pending.id, "RESULT"] if is_elsewhere else [f"--approve={pending.id}"]
        )
    terminal.note(f"\nPaused. To go on (or --deny for --approve):\n  {shlex.join(command)}")
    raise click.exceptions.Exit(PAUSED)
