"""Tells a public address from a private one, and whether the user typed one."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Iterable

from yarl import URL

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet, and so is any IPv4 address that it carries."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        carried = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped
        if carried:
            return is_public(str(carried))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def was_typed(url: URL, words: Iterable[str]) -> bool:
    """Whether the user wrote this host with this port. The usual port may be left out."""
    host = url.host or ""
    name = re.escape(f"[{host}]" if ":" in host else host)
    forms = [f"(https?://)?{name}:{url.port}"]
    if url.is_default_port():
        # A name such as "router" is an everyday word unless it has a scheme.
        is_a_word = host != "localhost" and not re.search("[.:]", host)
        forms.append(f"(https?://){'' if is_a_word else '?'}{name}")
    whole = rf"(?<![\w@./%=-])({'|'.join(forms)})(?![\w@-]|[.:]\w)"
    return any(re.search(whole, text, re.ASCII | re.IGNORECASE) for text in words)


async def resolve(host: str) -> list[str]:
    """The IP addresses of a host, best first, or none if it is unknown."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror, UnicodeError:
        return []
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))
