"""A transport for libraries that use httpx2, which chooses proxies by our own rules."""

import httpx2

from toolhand.support import http


class Routed(httpx2.BaseTransport):
    """It chooses for each request, since a download is redirected to other hosts."""

    def __init__(self) -> None:
        self._by_proxy: dict[str | None, httpx2.HTTPTransport] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = http.proxy_for(request.url.scheme, request.url.host, request.url.port)
        if proxy not in self._by_proxy:
            self._by_proxy[proxy] = httpx2.HTTPTransport(proxy=proxy)
        return self._by_proxy[proxy].handle_request(request)

    def close(self) -> None:
        for transport in self._by_proxy.values():
            transport.close()
