"""Where a sandbox may connect. These rules do no I/O.

They judge addresses as well as names, since anyone can point a name at this machine. Private networks stay open,
since a company's package mirror lives there: a service on one is kept out by barring it.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

SCHEME_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
THIS_NETWORK = ip_network("0.0.0.0/8")
METADATA = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16")))
"""Clouds' metadata services that are not link-local."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int | None
    """None stands for every port."""

    @classmethod
    def parse(cls, text: str) -> "Endpoint | None":
        """Read a URL, `host:port` or a host. The answer is None if it names no server, as with `s3://bucket`."""
        try:
            url = urlsplit(text if "://" in text else f"//{text}")
            host, port = (url.hostname or "").rstrip("."), url.port or SCHEME_PORTS.get(url.scheme)
        except ValueError:
            return None
        return cls(host, port) if re.fullmatch(r"[a-z0-9._:-]+", host) and (port or not url.scheme) else None

    @property
    def on_loopback(self) -> bool:
        """Whether the host's spelling alone says that it is this machine."""
        try:
            address = address_of(self.host)
        except ValueError:
            return self.host.rpartition(".")[2] == "localhost"
        return address.is_loopback or address.is_unspecified

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host


def endpoints(texts: Iterable[str]) -> frozenset[Endpoint]:
    return frozenset(filter(None, map(Endpoint.parse, texts)))


def address_of(text: str) -> Address:
    """Read an address into its one form, with no zone and with no IPv4 address written as IPv6."""
    address = ip_address(text.partition("%")[0])
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def objection(
    target: Endpoint, addresses: Collection[Address], *, own: Collection[Address], barred: Collection[Endpoint]
) -> str | None:
    """Say why `target`, which resolved to `addresses`, is out of bounds. `barred` holds names and their addresses."""
    if target.on_loopback or any(a.is_loopback or a.is_unspecified or a in THIS_NETWORK or a in own for a in addresses):
        return "is the worker's own machine"
    if any(address.is_link_local or address.is_multicast or address in METADATA for address in addresses):
        return "is a link-local, multicast or metadata address"
    hosts = {target.host, *map(str, addresses)}
    if any(bar.host in hosts and bar.port in (None, target.port) for bar in barred):
        return "is one of borneout's own services"
    return None
