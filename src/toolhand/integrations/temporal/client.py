"""Sends conversations to the workers. It needs no model, tool or key."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from msgspec import structs
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import (
    Client,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from toolhand.agent.prompt import Prompt, make_prompt
from toolhand.errors import EndpointError, SessionBusy, SessionError, UsageError
from toolhand.integrations.temporal.payloads import Converter, Ended, Fault, Go, Outcome, Start
from toolhand.integrations.temporal.workflow import PREFIX, SessionWorkflow
from toolhand.messages import User
from toolhand.session.decisions import approval, check, resolution
from toolhand.session.facts import Decided
from toolhand.support.text import clean
from toolhand.support.threads import blocking

QUEUE = "toolhand"
MAX_PROMPT = 500_000  # bytes
_UNTIL_JOINED = timedelta(days=100 * 365)  # a client's first update ends the delay
# A busy or restarting server, or a workflow whose worker has just died.
_PASSING = {
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.FAILED_PRECONDITION,
}
Handle = WorkflowHandle[SessionWorkflow, Ended]


class Workers:
    """The workers on one queue. Other keywords go to Temporal's `Client.connect`."""

    def __init__(self, address: str, *, queue: str = QUEUE, **options: Any) -> None:
        self.address, self.queue, self._options = address, queue, options
        self._client: Client | None = None

    def run(self, prompt: Prompt = None, **options: Any) -> Outcome:
        """Run as `arun` does, from code that is not async."""
        return blocking(self.arun(prompt, **options))

    async def arun(self, prompt: Prompt = None, **options: Any) -> Outcome:
        """Go on until there is an answer or a pause. With no prompt, resume or rejoin the session.

        If the caller leaves, the workers go on. The keywords are those of `attempt`.
        """
        outcome = await self.attempt(prompt, **options)
        if outcome.fault:
            raise outcome.fault.error()
        return outcome

    async def attempt(
        self,
        prompt: Prompt = None,
        *,
        session: str | None = None,
        attached: str | None = None,
        approve: Iterable[str] = (),
        deny: Iterable[str] = (),
        reason: str = "",
        edit: Mapping[str, Mapping[str, Any]] = frozendict(),
        resolve: Mapping[str, object] = frozendict(),
        decisions: Iterable[Decided] = (),
        **local: object,
    ) -> Outcome:
        """Run as `arun` does, but return a run that failed, with its `fault` and its usage."""
        if isinstance(approve, str) or isinstance(deny, str):
            raise UsageError("approve and deny are lists of ids.")
        if local:
            raise UsageError(
                f"On Temporal, one run cannot be given {min(local)}=, since all that goes to the "
                "workers is stored. Set it on the workers' Agent, or run without Temporal."
            )
        if not isinstance(session, str | None):
            raise UsageError("Temporal keeps its own sessions, so session= is a name here.")
        made = [
            *decisions,
            *(Decided(id, False, reason) for id in deny),
            *(approval(id, arguments) for id, arguments in edit.items()),
            *(resolution(id, result) for id, result in resolve.items()),
            *(approval(id) for id in approve),
        ]
        go = _wish(make_prompt(prompt, attached), made)
        try:
            with self._explained():
                return await self._go(session or os.urandom(8).hex(), go, is_new=not session)
        except WorkflowUpdateFailedError as error:
            cause = error.cause
            kind = cause.type if isinstance(cause, ApplicationError) else None
            raise Fault(kind or "", getattr(cause, "message", str(cause))).error() from None
        except WorkflowFailureError as error:
            raise SessionError(f"The session was ended: {error.cause}. Use another.") from None

    async def create(self, prompt: User, session: str) -> None:
        """Make a session that runs only once it is joined, so that it can be recorded first."""
        with self._explained():
            await self._start(session, Start(_wish(prompt, [])), _UNTIL_JOINED)

    async def has(self, session: str) -> bool:
        """Whether Temporal knows this session."""
        with self._explained():
            try:
                await (await self._handle(session)).describe()
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                return False
        return True

    async def sessions(self, prefix: str) -> set[str]:
        """The names of the sessions that begin with `prefix`."""
        query = f"WorkflowId STARTS_WITH '{PREFIX}{prefix}'"
        with self._explained():
            found = (await self._connected()).list_workflows(query)
            return {workflow.id.removeprefix(PREFIX) async for workflow in found}

    async def count(self) -> int:
        """How many workers have asked for work in the last few minutes."""
        client = await self._connected()
        request = DescribeTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=self.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        with self._explained():
            return len((await client.workflow_service.describe_task_queue(request)).pollers)

    async def _go(self, name: str, go: Go, is_new: bool) -> Outcome:
        handle, snapshot = await self._handle(name), None
        if not is_new and await self.has(name):
            if (ended := await _update(handle, SessionWorkflow.go, go)) is None:
                return await _outcome(handle)
            if isinstance(ended, Outcome):
                return ended
            if go.prompt is None and not ended.outcome.fault:
                check(ended.snapshot, go.decisions)
                return ended.outcome
            snapshot = ended.snapshot
        elif go.prompt is None:
            raise UsageError(f"Temporal has no session named {name!r}. Pass a prompt to begin it.")
        await self._start(name, Start(go, snapshot))
        return await _outcome(handle)

    async def _start(self, name: str, start: Start, delay: timedelta | None = None) -> None:
        client, id = await self._connected(), PREFIX + name
        try:
            await client.start_workflow(
                SessionWorkflow.run, start, id=id, task_queue=self.queue, start_delay=delay
            )
        except WorkflowAlreadyStartedError:
            raise SessionBusy(name) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            raise EndpointError(f"Temporal at {self.address}: {error.message}.") from None

    async def _handle(self, name: str) -> Handle:
        return (await self._connected()).get_workflow_handle_for(SessionWorkflow.run, PREFIX + name)

    async def _connected(self) -> Client:
        self._client = self._client or await connect(self.address, self._options)
        return self._client


def _wish(prompt: User | None, decisions: list[Decided]) -> Go:
    decisions = [structs.replace(one, reason=clean(one.reason)) for one in decisions]
    if sum(len(f"{one.arguments}{one.result}".encode()) for one in decisions) > MAX_PROMPT:
        raise UsageError(f"On Temporal, decisions can have {MAX_PROMPT:,} bytes. Send less.")
    if not prompt:
        return Go(None, decisions)
    if prompt.has_image:
        raise UsageError(
            "On Temporal, a prompt cannot hold an image, since a whole conversation must fit in "
            "2 MB. Leave the image out, or run without Temporal."
        )
    if len(prompt.text.encode()) > MAX_PROMPT:
        raise UsageError(f"On Temporal, a prompt can have {MAX_PROMPT:,} bytes. Send less.")
    return Go(prompt.text, decisions, prompt.attached, prompt.origin)


async def _outcome(handle: Handle) -> Outcome:
    while not (reply := await _update(handle, SessionWorkflow.wait)):
        await asyncio.sleep(0.05)  # the workflow is moving to a new history
    return reply if isinstance(reply, Outcome) else reply.outcome


async def _update(handle: Handle, update: Any, *arguments: Go) -> Outcome | Ended | None:
    """The update's reply, or the workflow's result if it has ended."""
    id = os.urandom(8).hex()  # so that asking again never counts as a second wish
    while True:
        try:
            reply: Outcome | None = await handle.execute_update(update, args=arguments, id=id)
            return reply
        except WorkflowUpdateRPCTimeoutOrCancelledError as error:
            if isinstance(error.__cause__, asyncio.CancelledError):
                raise error.__cause__ from None
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return await handle.result()
            if error.status not in _PASSING:
                raise
        await asyncio.sleep(1)


async def connect(address: str, options: dict[str, Any]) -> Client:
    """Connect. Temporal's own TEMPORAL_* variables give the namespace, key and certificates."""
    settings: Any = {**ClientConfig.load_client_connect_config(), **options, "target_host": address}
    # The user's converter may bring a codec that encrypts.
    converter = settings.get("data_converter", DataConverter.default)
    settings["data_converter"] = replace(converter, payload_converter_class=Converter)
    try:
        return await Client.connect(**settings)
    except RuntimeError, ValueError:
        raise EndpointError(
            f"Cannot reach Temporal at {address}. Check that it is HOST:PORT, that the server "
            "is running (`temporal server start-dev`), and any TEMPORAL_* settings."
        ) from None
