"""The real sender. Its names end in `.localhost`, which curl itself takes for this machine."""

import asyncio
import gzip
import ssl
import subprocess
from ipaddress import ip_address

import pytest

from dexter.agent.tool import ToolError
from dexter.extensions.kit.addresses import Location, parse
from dexter.extensions.kit.web import sending
from dexter.extensions.kit.web.sending import Request, send
from dexter.guard.effects import Visits
from tests.support.fenced_web import LOOPBACK, answer, serving


def request(url, ips=(LOOPBACK,), profile="chrome", **more):
    address = parse(url)
    return Request(address, Location(Visits(address.origin), ips), profile, **more)


async def test_the_connection_goes_to_the_address_that_was_judged(web):
    other = ip_address("127.0.0.2")
    try:
        server = await asyncio.start_server(web.serve, str(other), 0)
    except OSError:
        pytest.skip("this system has only one loopback address")
    web.routes["/"] = answer("Here")
    async with server:
        url = f"http://a.localhost:{server.sockets[0].getsockname()[1]}/"
        assert (await send(request(url, (other,)))).body == b"Here"


async def test_a_name_that_is_unknown_here_goes_only_to_a_proxy(web, monkeypatch):
    url = web.url("/", "a.localhost")
    with pytest.raises(ToolError, match=r"a\.localhost was not found"):
        await send(request(url, ()))
    monkeypatch.setenv("http_proxy", web.url("", LOOPBACK))
    await send(request(url, ()))
    await send(request(url))
    assert web.paths == [url, "/"]  # a proxy is told the whole URL, and loopback needs none
    monkeypatch.setenv("no_proxy", "a.localhost")
    with pytest.raises(ToolError, match="was not found"):
        await send(request(url, ()))


async def test_each_profile_greets_as_its_browser_does():
    hellos = []

    async def listen(reader, writer):
        hellos.append(await reader.readexactly(int.from_bytes((await reader.readexactly(5))[3:])))
        writer.close()

    async with await asyncio.start_server(listen, str(LOOPBACK), 0) as server:
        url = f"https://a.localhost:{server.sockets[0].getsockname()[1]}"
        for profile in (None, "chrome", "firefox", "safari"):
            with pytest.raises(ToolError, match=r"cannot be reached|no whole answer"):
                await send(request(url, profile=profile))
    offers, greased = set(), []
    for hello in hellos:
        at = 39 + hello[38]  # past the version, the random bytes and the session's id
        size = int.from_bytes(hello[at : at + 2])
        ciphers = [hello[n : n + 2] for n in range(at + 2, at + 2 + size, 2)]
        greased.append(ciphers[0][0] == ciphers[0][1] and ciphers[0][0] % 16 == 10)  # RFC 8701
        offers.add(tuple(ciphers[greased[-1] :]))
    assert (len(offers), greased) == (4, [False, True, False, True])


async def test_a_certificate_must_be_trusted(monkeypatch, project):
    made = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    subject = "-subj /CN=a.localhost -addext subjectAltName=DNS:a.localhost"
    subprocess.run(f"openssl {made} {subject}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    async with serving(ssl=context) as site:
        site.routes["/"] = answer("Safe")
        url = f"https://a.localhost:{site.port}"
        with pytest.raises(ToolError, match="certificate that is not trusted"):
            await send(request(url))
        monkeypatch.setattr("curl_cffi.curl.DEFAULT_CACERT", str(project / "cert"))
        assert (await send(request(url, profile="firefox"))).body == b"Safe"
    assert "Firefox/" in site.asked[0].headers["user-agent"]


async def test_an_endless_or_inflating_body_ends_at_the_cap(web):
    async def endless(asked, reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            writer.write(b"x" * 65536)
            await writer.drain()

    bomb = gzip.compress(gzip.compress(b"x" * 8_000_000))
    web.routes = {"/endless": endless, "/bomb": answer(bomb, content_encoding="gzip, gzip")}
    for path in web.routes:
        reply = await send(request(web.url(path, LOOPBACK), max_bytes=100_000))
        assert (reply.body, reply.cut) == (b"x" * 100_000, True)


async def test_a_body_that_breaks_off_is_not_taken_for_the_whole(web):
    web.routes["/"] = answer("Half", content_length=100)
    with pytest.raises(ToolError, match=r"gave no whole answer: .*96 bytes missing"):
        await send(request(web.url("/", LOOPBACK)))


async def test_a_silent_server_is_left_at_the_limit_or_at_a_cancel(web, monkeypatch):
    reached, left = asyncio.Event(), asyncio.Event()

    async def silent(asked, reader, writer):
        reached.set()
        await reader.read()
        left.set()
        return b""

    web.routes["/"] = silent
    waiting = asyncio.create_task(send(request(web.url("/", LOOPBACK))))
    await reached.wait()
    waiting.cancel()
    await left.wait()
    monkeypatch.setattr(sending, "MAX_SECONDS", 0.05)
    with pytest.raises(ToolError, match="is too slow"):
        await send(request(web.url("/", LOOPBACK)))
