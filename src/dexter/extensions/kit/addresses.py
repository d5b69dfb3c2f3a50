"""Where a URL leads, and whether that is a public place.

URLs are read as browsers read them (the WHATWG URL Standard). A client is given only the
rebuilt `Address.url`, so it cannot see another host in it than the one that was judged.
"""

import asyncio
import re
import socket
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import quote, unquote, urljoin

import idna
from msgspec import Struct

from dexter.agent.tool import ToolError
from dexter.guard.effects import Visits
from dexter.guard.masking import MARKER
from dexter.runtime.admission import Permit
from dexter.system.text import one_line, well_formed

IP = IPv4Address | IPv6Address
PORTS = {"http": 80, "https": 443}
MAX_URL_CHARS = 8192
LOOKUP_SECONDS = 10.0
THIS_MACHINE = "on this machine"
_PRIVATE = "on a private network"
_LINK_LOCAL = "a link-local address, where clouds keep their credentials"
_RESERVED = "not a public address"
_LOCAL_ENDINGS = (".local", ".internal", ".lan", ".home.arpa", ".localdomain", ".home", ".corp")
_NETWORKS = {
    ip_network(network): kind
    for kind, networks in {
        THIS_MACHINE: "127.0.0.0/8 ::1/128",
        _LINK_LOCAL: "169.254.0.0/16 fe80::/10",
        _PRIVATE: "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 fec0::/10",
        # `is_global` misses these in some Pythons. The last is Azure's own host, in a public range.
        _RESERVED: "192.0.0.0/24 64:ff9b:1::/48 2002::/16 168.63.129.16/32",
    }.items()
    for network in networks.split()
}
_CARRYING_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_URL = re.compile(r"(https?):/*+([^/?#]*+)([^#]*+)(.*)", re.IGNORECASE | re.ASCII | re.DOTALL)
_PLACE = re.compile(r"(\[[0-9a-fA-F:.]++\]|[^:]++)(?::([0-9]{0,5}))?")
_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}+\.)*+[a-z0-9_-]{1,63}+")
_NUMBER = re.compile(r"0x[0-9a-f]*+|[0-9]++")
_UNESCAPED = "%/?:@!$&'()*+,;=[]|"
_BLANKS = "".join(map(chr, range(33)))


class Address(Struct, frozen=True):
    scheme: str
    host: str
    """Lower-case ASCII without a final dot, or an IP address in its usual form, unbracketed."""
    port: int
    target: str
    """The path and the query."""
    fragment: str = ""
    """With its `#`."""
    has_user: bool = False
    """A user name or password came before the host. It is not kept."""

    @property
    def origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + f":{self.port}" * (self.port != PORTS[self.scheme])

    @property
    def url(self) -> str:
        """Without the fragment."""
        return self.origin + self.target


class Location(Struct, frozen=True):
    visit: Visits
    ips: tuple[IP, ...]
    """Empty if the name is not known here. A proxy may still know it."""

    @property
    def loopback(self) -> bool:
        """It leads to this machine and nowhere else."""
        return bool(self.ips) and all(_kind(ip) == THIS_MACHINE for ip in self.ips)


def parse(text: str, base: Address | None = None) -> Address:
    """Raises `ToolError` unless it is an http or https URL, or one relative to `base`."""
    if len(text) > MAX_URL_CHARS:
        raise ToolError(f"A URL may have at most {MAX_URL_CHARS} characters.")
    try:
        return _parsed(well_formed(text), base)
    except ValueError as error:
        raise ToolError(f"`{one_line(text, 200)}` is no web address: {error}.") from None


def _parsed(text: str, base: Address | None) -> Address:
    text = re.sub(r"[\t\r\n]", "", text.strip(_BLANKS))
    text = re.sub(r"^[^?#]++", lambda start: start[0].replace("\\", "/"), text)
    if base and text.startswith("//"):
        text = f"{base.scheme}:{text}"
    elif base and not re.match(r"https?://", text, re.IGNORECASE):
        text = urljoin(base.url, text)
    if not (parts := _URL.fullmatch(text)):
        raise ValueError("it must start with http:// or https://")
    scheme, (user, _, place) = parts[1].lower(), parts[2].rpartition("@")
    if not (named := _PLACE.fullmatch(place)):
        raise ValueError("its host or port is missing or malformed")
    if not 0 < (port := int(named[2] or PORTS[scheme])) < 2**16:
        raise ValueError("its port is not from 1 to 65535")
    path, mark, query = quote(parts[3], _UNESCAPED).partition("?")
    return Address(scheme, _host(named[1]), port, _path(path) + mark + query, parts[4], bool(user))


def _host(text: str) -> str:
    if text.startswith("["):
        return str(IPv6Address(text[1:-1]))
    labels = idna.uts46_remap(unquote(text), std3_rules=False).removesuffix(".").split(".")
    host = ".".join(
        one if one.isascii() else f"xn--{one.encode('punycode').decode()}" for one in labels
    )
    if not _NAME.fullmatch(host):
        raise ValueError("its host is malformed")
    if not _NUMBER.fullmatch(labels[-1]):
        return host
    try:  # 2130706433, 0x7f.1 and 0177.0.0.1 all spell 127.0.0.1
        return str(IPv4Address(socket.inet_aton(host)))
    except OSError:
        raise ValueError("its host ends in a number but is no IP address") from None


def _path(path: str) -> str:
    kept: list[str] = []
    dots = ""
    for segment in path.split("/")[1:]:
        if (dots := segment.lower().replace("%2e", ".")) == "..":
            del kept[-1:]
        elif dots != ".":
            kept.append(segment)
    return "/" + "/".join(kept + [""] * (dots in (".", "..")))


def require_no_secret(mask: Callable[[str], str], *texts: str) -> None:
    """For what is to be sent to a site. A marker would take the real value's place there."""
    if any(MARKER.search(mask(form)) for text in texts for form in (text, unquote(text))):
        raise ToolError("Not sent: it holds a secret or a key, which must not leave this way.")


async def admit(address: Address, permit: Permit) -> Location:
    """Rules and the sandbox are heard first, since a look-up already tells outsiders the name."""
    await permit(Visits(address.origin))
    location = await locate(address)
    await permit(location.visit)
    return location


async def locate(address: Address) -> Location:
    """It may ask DNS, so `Visits(address.origin)` must have been permitted."""
    ips = _evident(address.host) or await look_up(address.host)
    kinds = [kind for ip in ips if (kind := _kind(ip))]
    if "." not in address.host or address.host.endswith(_LOCAL_ENDINGS):
        kinds += [_PRIVATE] * (not _evident(address.host))
    private = min(kinds, key=THIS_MACHINE.__eq__, default="")
    return Location(Visits(address.origin, private), ips)


async def look_up(host: str) -> tuple[IP, ...]:
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            found = await loop.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError:
        return ()
    return tuple(dict.fromkeys(ip_address(place[0]) for *_, place in found))


def _evident(host: str) -> tuple[IP, ...]:
    """curl and browsers ask nobody about `localhost` and the names below it."""
    if f".{host}".endswith(".localhost"):
        return IPv4Address("127.0.0.1"), IPv6Address("::1")
    try:
        return (ip_address(host),)
    except ValueError:
        return ()


def _kind(ip: IP) -> str:
    """Nothing for a public address."""
    if any(ip in network for network in _CARRYING_IPV4):
        kind = _kind(IPv4Address(ip.packed[-4:]))
        return _RESERVED if kind == THIS_MACHINE and ip in _CARRYING_IPV4[1] else kind
    for network, kind in _NETWORKS.items():
        if ip in network:
            return kind
    return "" if ip.is_global and not (ip.is_multicast or ip.is_reserved) else _RESERVED
