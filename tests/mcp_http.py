"""A `World` on loopback, over Streamable HTTP at /mcp and the older SSE at /old."""

import asyncio
import json
import uuid
from contextlib import contextmanager

from aiohttp import web
from listening import listening


class Site:
    """`gone` answers for an unknown session. `before` and `after` can each replace one call's answer."""

    def __init__(self, world):
        self.world, self.sessions, self.before, self.after = world, {}, None, None
        self.gone = lambda message: web.Response(status=404)
        self.token = None

    async def post(self, request):
        message = await request.json()
        session = request.headers.get("Mcp-Session-Id") or request.query.get("session")
        is_call = message.get("method") == "tools/call"
        if is_call and self.before:
            act, self.before = self.before, None
            act()
        if session and session not in self.sessions:
            return self.gone(message)
        replies, headers = self.world.replies(message), {}
        if is_call and self.after:
            act, self.after = self.after, None
            return await act(request)
        if outbox := self.sessions.get(session):
            for reply in replies:
                outbox.put_nowait(reply)
        if outbox or not replies:
            return web.Response(status=202)
        if message["method"] == "initialize":
            self.sessions[session := uuid.uuid4().hex] = None
            headers = {"Mcp-Session-Id": session}
        return web.json_response(replies[-1], headers=headers)

    async def events(self, request):
        session, outbox = uuid.uuid4().hex, asyncio.Queue()
        self.sessions[session] = outbox
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        await stream.write(f"event: endpoint\ndata: /inbox?session={session}\n\n".encode())
        while True:
            await stream.write(f"data: {json.dumps(await outbox.get())}\n\n".encode())


@contextmanager
def site_of(world):
    site = Site(world)

    @web.middleware
    async def guard(request, handler):
        has_route = not request.match_info.http_exception
        if has_route and site.token and request.headers.get("Authorization") != site.token:
            return web.Response(status=401)
        return await handler(request)

    app = web.Application(middlewares=[guard])
    app.add_routes([web.post("/mcp", site.post), web.post("/inbox", site.post)])
    app.add_routes([web.get("/old", site.events), web.route("*", "/any", site.events)])
    with listening(app) as url:
        site.origin = url.removesuffix("/v1")
        yield site
