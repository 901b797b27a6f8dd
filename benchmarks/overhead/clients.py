"""Each function builds a client with default settings, and returns `ask(prompt, stream)`."""

import inspect
import json
import os

TURNS = 2000
to_close = []


def toolhand(url, tools, stored=False):
    from toolhand import Agent, Model, Session

    agent = Agent(Model("m", base_url=url, api_key="k"), tools, max_turns=TURNS)

    async def ask(prompt, stream):
        session = Session("sessions.db", os.urandom(8).hex()) if stored else None
        if stream:
            return [event async for event in agent.astream(prompt, session=session)][-1].text
        return (await agent.arun(prompt, session=session)).text

    return ask


def toolhand_stored(url, tools):
    return toolhand(url, tools, stored=True)


def toolhand_sync(url, tools):
    from toolhand import Agent, Model

    agent = Agent(Model("m", base_url=url, api_key="k"), tools, max_turns=TURNS)

    async def ask(prompt, stream):
        return (list(agent.stream(prompt))[-1] if stream else agent.run(prompt)).text

    return ask


def _by_hand(function):
    """The schema that a person would write."""
    kinds = {str: "string", int: "integer", bool: "boolean"}
    summary, _, notes = inspect.getdoc(function).partition("\n\nArgs:\n")
    notes = dict(line.strip().split(": ") for line in notes.splitlines())
    parameters = inspect.signature(function).parameters.values()
    properties = {
        p.name: {"type": kinds[p.annotation]} | ({"description": notes[p.name]} if notes else {})
        for p in parameters
    }
    required = [p.name for p in parameters if p.default is p.empty]
    schema = {"type": "object", "properties": properties, "required": required}
    spec = {"name": function.__name__, "description": summary, "parameters": schema}
    return {"type": "function", "function": spec}


def sdk(url, tools):
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=url, api_key="k")
    specs = list(map(_by_hand, tools))

    async def reply(messages, stream):
        answer = await client.chat.completions.create(
            model="m", messages=messages, tools=specs, stream=stream
        )
        if not stream:
            message = answer.choices[0].message
            return message.content, [
                (c.id, c.function.name, c.function.arguments) for c in message.tool_calls or []
            ]
        text, calls = [], {}
        async for chunk in answer:
            text.append(chunk.choices[0].delta.content or "")
            for call in chunk.choices[0].delta.tool_calls or []:
                calls.setdefault(call.index, (call.id, call.function.name, []))[2].append(
                    call.function.arguments
                )
        return "".join(text), [(id, name, "".join(pieces)) for id, name, pieces in calls.values()]

    return _loop(reply, tools, json.loads)


def floor(url, tools):
    """A bare loop on toolhand's own libraries. It is no peer, but the least that the job costs."""
    import aiohttp
    from msgspec.json import decode, encode

    headers = {"Authorization": "Bearer k", "Content-Type": "application/json"}
    http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers)
    to_close.append(http)
    specs = list(map(_by_hand, tools))

    async def reply(messages, stream):
        body = encode({"model": "m", "messages": messages, "tools": specs, "stream": stream})
        async with http.post(f"{url}/chat/completions", data=body) as response:
            if not stream:
                message = decode(await response.read())["choices"][0]["message"]
                calls = [(c["id"], c["function"]) for c in message.get("tool_calls") or []]
                return message["content"], [(id, f["name"], f["arguments"]) for id, f in calls]
            text, calls, rest = [], {}, b""
            async for chunk in response.content.iter_any():
                *events, rest = (rest + chunk).split(b"\n\n")
                for event in events:
                    if event == b"data: [DONE]":
                        continue
                    delta = decode(event[6:])["choices"][0]["delta"]
                    text.append(delta.get("content") or "")
                    for call in delta.get("tool_calls") or ():
                        function = call["function"]
                        head = call.get("id"), function.get("name"), []
                        calls.setdefault(call["index"], head)[2].append(function["arguments"])
        return "".join(text), [(id, name, "".join(pieces)) for id, name, pieces in calls.values()]

    return _loop(reply, tools, decode)


def _loop(reply, tools, loads):
    """The loop that people write by hand. It checks nothing, and runs tools one by one, inline."""
    functions = {function.__name__: function for function in tools}

    async def ask(prompt, stream):
        messages = [{"role": "user", "content": prompt}]
        while True:
            text, calls = await reply(messages, stream)
            if not calls:
                return text
            made = [
                {"id": i, "type": "function", "function": {"name": n, "arguments": a}}
                for i, n, a in calls
            ]
            messages.append({"role": "assistant", "content": text, "tool_calls": made})
            for id, name, arguments in calls:
                result = functions[name](**loads(arguments))
                messages.append({"role": "tool", "tool_call_id": id, "content": result})

    return ask


def agno(url, tools):
    from agno.agent import Agent
    from agno.models.openai.like import OpenAILike

    agent = Agent(model=OpenAILike(id="m", base_url=url, api_key="k"), tools=tools, telemetry=False)

    async def ask(prompt, stream):
        if not stream:
            return (await agent.arun(prompt)).content
        events = agent.arun(prompt, stream=True)
        return "".join([e.content or "" async for e in events if e.event == "RunContent"])

    return ask


def pydantic_ai(url, tools):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(
        OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="k")), tools=tools
    )
    limits = UsageLimits(request_limit=TURNS)

    async def ask(prompt, stream):
        if not stream:
            return (await agent.run(prompt, usage_limits=limits)).output
        async with agent.run_stream(prompt, usage_limits=limits) as result:
            return "".join([text async for text in result.stream_text(delta=True)])

    return ask


def openai_agents(url, tools):
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="k"))
    agent = agents.Agent("a", model=model, tools=list(map(agents.function_tool, tools)))

    async def ask(prompt, stream):
        if not stream:
            return (await agents.Runner.run(agent, prompt, max_turns=TURNS)).final_output
        result = agents.Runner.run_streamed(agent, prompt, max_turns=TURNS)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return ask


def langchain(url, tools):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model="m", base_url=url, api_key="k"), tools)

    async def ask(prompt, stream):
        given = {"messages": [("user", prompt)]}, {"recursion_limit": TURNS}
        if not stream:
            return (await agent.ainvoke(*given))["messages"][-1].content
        chunks = agent.astream(*given, stream_mode="messages")
        return "".join([chunk.content async for chunk, _ in chunks if chunk.type != "tool"])

    return ask
