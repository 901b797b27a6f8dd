"""Downloads what is at a URL, within limits on size and time, from allowed addresses only.

Each host is looked up once, and the connection goes to an address that was checked, so a name
cannot be public for the check and private for the request.
"""

import asyncio
from contextlib import suppress
from typing import NamedTuple

import aiohttp
from yarl import URL

from toolhand.errors import ToolError
from toolhand.function.context import Occasion
from toolhand.support import http
from toolhand.tools.web import addresses

SECONDS = 30
MAX_BYTES = 20 * 2**20  # once decompressed
MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


class Download(NamedTuple):
    url: URL  # after any redirects
    content_type: str
    charset: str | None
    data: bytes


async def download(address: str, occasion: Occasion) -> Download:
    address = address.strip()
    url = _web_url(address if "://" in address else f"https://{address}")
    try:
        async with asyncio.timeout(SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                async with await _get(url, occasion) as response:
                    if response.status not in _REDIRECTS or "Location" not in response.headers:
                        data = await _body(response, url)
                        return Download(url, response.content_type, response.charset, data)
                    url = _web_url(response.headers["Location"], url)
    except http.ERRORS as error:
        raise ToolError(f"{url.host} cannot be read: {http.explain(error)}.") from None
    raise ToolError(f"The page redirects over {MAX_REDIRECTS} times. Try another source.")


def _web_url(text: str, base: URL | None = None) -> URL:
    with suppress(ValueError):
        url = base.join(URL(text)) if base else URL(text)
        if url.scheme in ("http", "https") and url.host:
            return url
    what = "The page redirects to something that" if base else "That"
    raise ToolError(f"{what} is not a web address. Only http:// and https:// can be fetched.")


async def _get(url: URL, occasion: Occasion) -> aiohttp.ClientResponse:
    found = await addresses.resolve(url.raw_host or "")
    is_typed = addresses.was_typed(url, occasion.words)
    # A proxy may know names that this machine does not.
    goes_by_name = is_typed and http.proxy_for(url.scheme, url.host or "", url.port)
    if not found and not goes_by_name:
        raise ToolError(f"No host named {url.host} was found. Check the address.")
    if not (found and all(map(addresses.is_public, found))):
        if not is_typed:
            raise ToolError(
                f"Not fetched: {url.host_port_subcomponent} is a private or local address. "
                "It can be read only if the user types it in a message."
            )
        occasion.is_private = True
    if goes_by_name:
        return await http.request("GET", url)
    for address in found[:-1]:
        with suppress(aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            return await http.request("GET", url, address=address)
    return await http.request("GET", url, address=found[-1])


async def _body(response: aiohttp.ClientResponse, url: URL) -> bytes:
    if response.status >= 300:
        raise ToolError(f"{url.host} answered {response.status}. Check the address, or try later.")
    is_too_large = (response.content_length or 0) > MAX_BYTES
    if is_too_large or len(data := await http.read(response, MAX_BYTES + 1)) > MAX_BYTES:
        raise ToolError(f"It is over {MAX_BYTES >> 20} MB. Ask the user to download it.")
    return data
