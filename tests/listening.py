"""Runs an aiohttp application on loopback, in a thread."""

import asyncio
import queue
import threading
from contextlib import contextmanager

from aiohttp import web


@contextmanager
def listening(app):
    started = queue.SimpleQueue()

    async def main():
        runner, stop = web.AppRunner(app, handler_cancellation=True), asyncio.Event()
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1000).start()
        started.put((asyncio.get_running_loop(), stop, runner.addresses[0][1]))
        await stop.wait()
        await runner.cleanup()

    thread = threading.Thread(target=lambda: asyncio.run(main()))
    thread.start()
    loop, stop, port = started.get()
    try:
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
