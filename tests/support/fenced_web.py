"""A web of one server on loopback, and a fence that keeps the web tools inside it."""

import asyncio
import pkgutil
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import get_type_hints

import msgspec
from msgspec.structs import replace

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses, isolation
from dexter.extensions.kit.web import sending
from dexter.system.errors import InputError

LOOPBACK = ip_address("127.0.0.1")
PUBLIC = "93.184.216.34"
"""What made-up names resolve to. The fence lets nothing connect to it."""
PROSE = "Enough words to count as the text of a page, and not as a shell around a script. " * 4


@dataclass(frozen=True)
class Asked:
    method: str
    target: str
    headers: dict
    body: bytes


def answer(body="", kind="text/html", status=200, **headers):
    data = body.encode() if isinstance(body, str) else body
    fields = {"content_length": len(data), **headers} | ({"content_type": kind} if kind else {})
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + data


def redirect(target, status=302, **headers):
    return answer(status=status, location=target, **headers)


def page(title, *links):
    anchors = "".join(f'<a href="{link}">link</a> ' for link in links)
    return answer(f"<h1>{title}</h1><p>{PROSE}</p>{anchors}")


class Web:
    """`routes` has, for a path, the bytes of an answer or a function of the request and writer."""

    def __init__(self):
        self.routes, self.asked, self.port = {}, [], 0
        self.names, self.looked_up = {}, []
        self.sent = []
        """Each request that the tools would have sent, whether or not the fence let it out."""

    def url(self, path="/", host="site.test"):
        return f"http://{host}:{self.port}{path}"

    @property
    def paths(self):
        return [asked.target for asked in self.asked]

    async def serve(self, reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {n.lower(): v for n, _, v in (line.partition(": ") for line in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            self.asked.append(asked := Asked(*first.split()[:2], headers, body))
            route = self.routes.get(asked.target.partition("?")[0], answer("Gone", status=404))
            writer.write(route if isinstance(route, bytes) else await route(asked, reader, writer))
            await writer.drain()
        writer.close()

    def fence(self, monkeypatch):
        """No name is looked up, and whatever the tools decide, only this server is connected to."""
        send = sending.send

        async def look_up(host):
            self.looked_up.append(host)
            return tuple(map(ip_address, self.names.get(host, [PUBLIC])))

        async def fenced(request):
            self.sent.append(request)
            address, ips = request.address, request.location.ips
            named = address.host.endswith(".test") and ips
            if address.port != self.port or not (named or address.host == str(LOOPBACK)):
                return sending.Reply(address, 200, {}, b"Stopped at the fence.")
            return await send(replace(request, location=replace(request.location, ips=(LOOPBACK,))))

        monkeypatch.setattr(addresses, "look_up", look_up)
        monkeypatch.setattr(sending, "send", fenced)


@asynccontextmanager
async def serving(**options):
    web = Web()
    server = await asyncio.start_server(web.serve, str(LOOPBACK), 0, **options)
    web.port = server.sockets[0].getsockname()[1]
    try:
        yield web
    finally:
        server.close()


def parse_here(monkeypatch):
    """Saves a process for each page."""

    async def isolated(job, request, shape, what):
        function = pkgutil.resolve_name(job)
        assert get_type_hints(function)["return"] is shape
        try:
            return msgspec.msgpack.decode(msgspec.msgpack.encode(function(request)), type=shape)
        except InputError as error:
            raise ToolError(f"{what} cannot be read: {error}.") from None

    monkeypatch.setattr(isolation, "isolated", isolated)


def pdf(*texts):
    """A PDF with a page for each text."""
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(texts)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(texts)}/MediaBox[0 0 300 300]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in texts:
        drawn, fonts = f"BT /F 12 Tf 20 200 Td ({text}) Tj ET", "/Resources<</Font<</F 3 0 R>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R{fonts}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream")
    data, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, one in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += f"{number} 0 obj\n{one}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(data)}\n%%EOF\n"
    return (data + table + end).encode()
