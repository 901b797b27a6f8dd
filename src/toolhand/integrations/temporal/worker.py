"""A worker, and the driver's work as its activities. Only these see the agent, and so its keys."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from temporalio import activity
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from toolhand.agent.agent import Agent
from toolhand.agent.events import as_json
from toolhand.agent.hooks.tool import Suspended
from toolhand.agent.host import Host
from toolhand.agent.place import Place
from toolhand.agent.settings import Rules, Setup
from toolhand.agent.work import LocalWork
from toolhand.errors import ToolError, ToolhandError
from toolhand.integrations.temporal import payloads
from toolhand.integrations.temporal.client import QUEUE, connect
from toolhand.integrations.temporal.payloads import ActivityInput, Done, Fault, WorkerRules
from toolhand.integrations.temporal.workflow import SessionWorkflow
from toolhand.model.fallback import Fallback
from toolhand.redact import log_failure
from toolhand.session.facts import Finished
from toolhand.session.session import Session

GRACE = 30  # seconds that running tools get to finish when the worker is stopped
HEARTBEAT = 3  # seconds
MAX_CONTEXT = 200_000  # tokens; compaction then keeps every view inside one payload
MAX_RESULT, MAX_ROUND = 2**20, 2**23  # bytes of one result, and of one reply's results
_NO_IMAGES = "[You cannot see this result's images: Temporal does not carry images. Say so.]"

Body = Callable[[ActivityInput, LocalWork, Session], Awaitable[Done]]


async def serve(
    agent: Agent,
    address: str,
    *,
    queue: str = QUEUE,
    concurrency: int = 100,
    for_rows: Agent | None = None,
    on_ready: Callable[[], object] = lambda: None,
    **options: Any,
) -> None:
    """Work until cancelled. Other keywords go to Temporal's `Client.connect`.

    A batch's rows are untrusted, and get the tools of `for_rows` if that is given.
    """
    models = Fallback([model.paced(MAX_CONTEXT) for model in agent.setup.models.models])
    setups = [replace(one.setup, models=models) for one in (agent, for_rows or agent)]
    worker = Worker(
        await connect(address, options),
        task_queue=queue,
        workflows=[SessionWorkflow],
        activities=_activities(*setups),
        # The sandbox would import toolhand anew for each conversation.
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=3),
        graceful_shutdown_timeout=timedelta(seconds=GRACE),
    )
    async with worker:
        on_ready()
        await asyncio.Future()


def _activities(setup: Setup, for_rows: Setup) -> list[Any]:
    @activity.defn(name="settings")
    async def settings() -> WorkerRules:
        return _for_the_workflow(setup.settings)

    return [settings, *(_define(name, body, setup, for_rows) for name, body in _BODIES.items())]


def _for_the_workflow(rules: Rules) -> WorkerRules:
    fields = {name: getattr(rules, name) for name in Rules.__struct_fields__}
    return WorkerRules(**fields | {"output": rules.output is not None}, day=date.today())


def _define(name: str, body: Body, usual: Setup, for_rows: Setup) -> Any:
    @activity.defn(name=name)
    async def run(step: ActivityInput) -> Done:
        session, beating = Session.from_state(step.snapshot), asyncio.create_task(_beat())
        setup = for_rows if session.state.is_untrusted else usual
        try:
            work = LocalWork(Place(setup, session, Host()))
            for call in step.within:
                _, work = await work.enter(call, session)
            try:
                done = await body(step, work, session)
            finally:
                await work.close()
            if payloads.size(done) > payloads.MAX_PAYLOAD:
                raise ToolhandError(f"{name} gave more than Temporal's limit of 2 MB.")
            return done
        except ToolhandError as error:
            return Done(fault=Fault.of(error))
        except Exception as error:  # its message may hold anything, so it stays on the worker
            log_failure(f"{name} failed", error, setup.secrets)
            said = f"{name} raised {type(error).__name__}. See the worker's log."
            return Done(fault=Fault.of(ToolhandError(said)))
        finally:
            beating.cancel()

    return run


async def _beat() -> None:
    while not activity.info().is_local:
        await asyncio.sleep(HEARTBEAT)
        activity.heartbeat()


async def ask_model(_: ActivityInput, work: LocalWork, session: Session) -> Done:
    fault = None
    try:
        await work.take_turn()
    except ToolhandError as error:  # a summary made on the way is kept
        fault = Fault.of(error)
    for fact in session.facts:
        for usage in getattr(fact, "usage", []):
            usage.charged, usage.provider = usage.cost, None  # a replay must find the same cost
    return Done(session.facts, dict(await work.needs()), fault=fault)


async def vet(_: ActivityInput, work: LocalWork, session: Session) -> Done:
    return Done(needs=dict(await work.needs()))


async def run_tool(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    assert step.call and step.needs
    needs = (await work.vet(step.call)).needs
    if needs.refusal or needs.effect != step.needs.effect:
        why = needs.refusal or "Not run: the workers disagree about this tool's effect."
        return Done([Finished(step.call.id, why, failed=True)])
    running = work.execute(step.call)
    fact = await (_to_its_end(running) if needs.must_finish else running)
    room = min(MAX_RESULT, MAX_ROUND // len(session.state.open))
    if len(data := fact.text.encode()) > room:
        lost = f"[Only the first {room} of {len(data)} bytes were kept. Ask for less at a time.]"
        fact.text = f"{data[:room].decode(errors='ignore')}\n{lost}"
        fact.is_json = False
        if session.state.script:  # it would take the part for the whole
            fact.text, fact.failed = f"It ran, but its result is over {room} bytes.", True
    if fact.images:  # every later request would carry them, and a payload has 2 MB
        fact.text, fact.images = f"{_NO_IMAGES}\n{fact.text}", []
    return Done([*session.facts, fact])


async def around(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    """Run the hooks of a call that is a run of its own. No facts mean that it may go ahead."""

    async def inside() -> str:
        if step.text is None:
            raise Suspended
        if step.has_failed:
            raise ToolError(step.text)
        return step.text

    assert step.call
    try:
        fact = await work.execute(step.call, inside)
    except Suspended:
        return Done()
    return Done([*session.facts, fact])


async def enter(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    assert step.call
    rules, _ = await work.enter(step.call, session)
    return Done(rules=_for_the_workflow(rules))


async def edit(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    assert step.call and step.text
    edited = await work.edit(step.call, step.text)
    return Done([edited], {step.call.id: (await work.vet(step.call)).needs})


async def _to_its_end(write: Coroutine[Any, Any, Finished]) -> Finished:
    """Finish and report a write, though its worker is stopping and has cancelled the activity."""
    task = asyncio.create_task(write)
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()


async def preview(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    assert step.call
    asked = await work.question(step.call, step.reason)
    return Done([asked] if asked else [], {step.call.id: (await work.vet(step.call)).needs})


async def consult(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    assert step.call
    decision = await work.consult(step.call)
    return Done([decision] if decision else [])


async def parse(step: ActivityInput, work: LocalWork, session: Session) -> Done:
    assert session.state.answer
    value = await work.parse(session.state.answer.text)
    return Done(value=as_json(value))


# Histories hold these names, so they never change.
_BODIES: dict[str, Body] = {
    "ask_model": ask_model, "vet": vet, "run_tool": run_tool, "preview": preview,
    "consult": consult, "parse": parse, "around": around, "enter": enter, "edit": edit,
}  # fmt: skip
