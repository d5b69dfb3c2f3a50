"""One HTTP exchange. It follows no redirect, asks no DNS, and reads no cookie file or .netrc.

`ai/transport.py` cannot serve here: it keeps connections, which may lead to an address that was not
judged, and it takes in all that arrives, where a compressed body must be stopped as it inflates.
"""

import asyncio
import urllib.request

from curl_cffi.const import CurlInfo
from curl_cffi.curl import CURL_WRITEFUNC_ERROR
from curl_cffi.requests.impersonate import DEFAULT_CHROME, DEFAULT_FIREFOX, DEFAULT_SAFARI
from msgspec import Struct

from dexter import __version__
from dexter.agent.tool import ToolError
from dexter.ai.libcurl import AsyncCurl, Curl, CurlECode, CurlError, CurlOpt
from dexter.ai.transport import TransportError
from dexter.extensions.kit.addresses import Address, Location
from dexter.extensions.kit.web import Profile
from dexter.system import clock
from dexter.system.text import one_line

MAX_BODY_BYTES = 20 * 1024**2
"""After decompression."""
CONNECT_SECONDS, MAX_SECONDS = 15.0, 60.0
_VERSIONS = {"chrome": DEFAULT_CHROME, "firefox": DEFAULT_FIREFOX, "safari": DEFAULT_SAFARI}


class Request(Struct, frozen=True):
    address: Address
    location: Location
    profile: Profile | None
    headers: dict[str, str] = {}
    body: bytes | None = None
    """To be posted."""
    cookies: tuple[str, ...] = ()
    max_bytes: int = MAX_BODY_BYTES


class Reply(Struct, frozen=True):
    address: Address
    status: int
    headers: dict[str, str]
    body: bytes
    cut: bool = False
    """The body went on past `max_bytes`."""
    cookies: tuple[str, ...] = ()
    time: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


async def send(request: Request) -> Reply:
    headers: dict[str, str] = {}
    body = bytearray()

    def on_header(line: bytes) -> int:
        name, colon, value = line.decode(errors="replace").partition(":")
        if name.startswith("HTTP/"):
            headers.clear()
        elif colon:
            headers[name.lower()] = value.strip()
        return len(line)

    def on_body(chunk: bytes) -> int:
        body.extend(chunk)
        return CURL_WRITEFUNC_ERROR if len(body) > request.max_bytes else len(chunk)

    curl = _prepared(request)
    curl.setopt(CurlOpt.HEADERFUNCTION, on_header)
    curl.setopt(CurlOpt.WRITEFUNCTION, on_body)
    pool = AsyncCurl()
    try:
        try:
            await pool.add_handle(curl)
        except CurlError as error:
            if len(body) <= request.max_bytes:
                raise ToolError(f"{request.address.origin} {_trouble(error)}") from None
        status, jar = curl.getinfo(CurlInfo.RESPONSE_CODE), curl.getinfo(CurlInfo.COOKIELIST)
    finally:
        await asyncio.shield(_close(pool, curl))  # the pool's own wait would swallow a cancel
    assert isinstance(status, int) and isinstance(jar, list)
    cookies = tuple(line for line in jar if not isinstance(line, int))
    kept, cut = bytes(body[: request.max_bytes]), len(body) > request.max_bytes
    return Reply(request.address, status, headers, kept, cut, cookies, clock.iso_now())


async def _close(pool: AsyncCurl, curl: Curl) -> None:
    await pool.close()  # type: ignore[no-untyped-call]
    curl.close()


def _prepared(request: Request) -> Curl:
    route, curl = _route(request.address, request.location), Curl()
    if request.profile:
        curl.impersonate(_VERSIONS[request.profile])
    else:
        curl.setopt(CurlOpt.USERAGENT, f"dexter/{__version__}")
    options = {
        CurlOpt.URL: request.address.url,
        CurlOpt.HTTPHEADER: [": ".join(field).encode() for field in request.headers.items()],
        CurlOpt.ACCEPT_ENCODING: "gzip, deflate, br, zstd",
        CurlOpt.CONNECTTIMEOUT_MS: int(CONNECT_SECONDS * 1000),
        CurlOpt.TIMEOUT_MS: int(MAX_SECONDS * 1000),
        CurlOpt.SUPPRESS_CONNECT_HEADERS: 1,
        CurlOpt.COOKIEFILE: "",  # an empty jar, in memory
    }
    if request.body is not None:
        options |= {CurlOpt.POSTFIELDS: request.body, CurlOpt.POSTFIELDSIZE: len(request.body)}
    for option, value in (options | route).items():
        curl.setopt(option, value)
    for cookie in request.cookies:
        curl.setopt(CurlOpt.COOKIELIST, cookie)
    return curl


def _route(address: Address, location: Location) -> dict[CurlOpt, object]:
    """To the addresses that were judged, or to the user's proxy. If curl looked the name up
    again, it might get another answer."""
    if not location.ips:
        proxies = urllib.request.getproxies_environment()
        proxy = proxies.get(address.scheme) or proxies.get("all")
        if not proxy or urllib.request.proxy_bypass(address.host):
            raise ToolError(f"{address.host} was not found; check its spelling and the network.")
        # With the last two, curl would look the name up itself.
        proxy = proxy.replace("socks5://", "socks5h://").replace("socks4://", "socks4a://")
        return {CurlOpt.PROXY: proxy, CurlOpt.NOPROXY: ""}
    route: dict[CurlOpt, object] = {CurlOpt.NOPROXY: "*"} if location.loopback else {}
    if ":" not in address.host:
        ips = ",".join(f"[{ip}]" if ip.version == 6 else str(ip) for ip in location.ips)
        route[CurlOpt.RESOLVE] = [f"{address.host}:{address.port}:{ips}"]
    return route


def _trouble(error: CurlError) -> str:
    failure = TransportError(error)
    reason = one_line(str(failure)).rstrip(".")
    match error.code:
        case CurlECode.OPERATION_TIMEDOUT:
            return f"is too slow: {reason}."
        case CurlECode.PEER_FAILED_VERIFICATION:
            return (
                f"has a certificate that is not trusted: {reason}. The user can name a private "
                "authority in SSL_CERT_FILE."
            )
        case _:
            return f"{'gave no whole answer' if failure.sent else 'cannot be reached'}: {reason}."
