"""A proxy in front of a scripted endpoint, and a plain client for it."""

import functools
import json
from contextlib import contextmanager
from itertools import pairwise

import httpx2
from endpoint import serve
from listening import listening

from toolhand.model.endpoint import Endpoint
from toolhand.server.proxy import Proxy

HI = [{"role": "user", "content": "Hi"}]
NUMBERS = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
ADD = {"name": "add", "parameters": NUMBERS}
CHAT, RESPONSES, MESSAGES = APIS = "chat/completions", "responses", "messages"


@contextmanager
def proxied(*replies, upstream=CHAT, **options):
    """The endpoint, with the proxy's address as `.proxy`."""
    with (
        serve(*replies, **options) as endpoint,
        listening(Proxy(Endpoint("", f"{endpoint.url}/{upstream}")).app) as endpoint.proxy,
    ):
        yield endpoint


@functools.cache
def http():
    return httpx2.Client(headers={"Content-Type": "application/json"}, verify=False)


def post(url, path, history=HI, headers=None, **fields):
    body = {"model": "m", "input" if path == RESPONSES else "messages": history} | fields
    return http().post(f"{url}/{path}", content=json.dumps(body), headers=headers)


def events_in(response):
    lines = response.text.splitlines()
    return [json.loads(line[5:]) for line in lines if line.startswith("data: {")]


def tools_for(api, *functions):
    if api == MESSAGES:
        return [{"name": f["name"], "input_schema": f["parameters"]} for f in functions]
    return [{"type": "function", **({"function": f} if api == CHAT else f)} for f in functions]


def each_extends_the_last(bodies):
    return all(later.startswith(one.removesuffix(b"]}")) for one, later in pairwise(bodies))
