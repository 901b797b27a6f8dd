"""Many users at once on one agent. Run as a program, it serves its share of them."""

import asyncio
import sys

from toolhand import Agent, Context, Session, tool
from toolhand.testing import ScriptedModel, call


async def serve_users(location, users, all_writing=lambda: None):
    """Have each user approve a write. No write ends until all of them have begun."""
    written, barrier = [], asyncio.Barrier(len(users))

    @tool(effect="write")
    async def note(context: Context[str], text: str) -> str:
        if await barrier.wait() == 0:
            all_writing()
        written.append((context.deps, text))
        return f"noted for {context.deps}"

    def reply(request):
        last = request["messages"][-1]
        return last["content"] if last["role"] == "tool" else call("note", text=last["content"])

    agent = Agent(ScriptedModel(*[reply] * 2 * len(users)), [note])

    async def converse(user):
        paused = await agent.arun(f"by {user}", session=Session(location, user), deps=user)
        await Session(location, user).aapprove(paused.pending[0].id)
        await agent.arun(session=Session(location, user), deps=user)
        said = [message["content"] for message in await Session(location, user).ato_messages()]
        assert list(filter(None, said)) == [f"by {user}", *[f"noted for {user}"] * 2]

    await asyncio.gather(*map(converse, users))
    assert sorted(written) == sorted((user, f"by {user}") for user in users)


if __name__ == "__main__":
    users = [f"{sys.argv[2]}{number}" for number in range(100)]
    asyncio.run(serve_users(sys.argv[1], users, lambda: (print(flush=True), input())))
