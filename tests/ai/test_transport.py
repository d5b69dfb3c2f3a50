import asyncio
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest

import dexter
from dexter.ai.transport import Transport, TransportError
from dexter.testing import Raw
from tests.support import command
from tests.support.wire import provider, run, write_providers

OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


@asynccontextmanager
async def listening(handle, **options):
    """The port of a bare server."""

    async def serve(reader, writer):
        with suppress(OSError, asyncio.IncompleteReadError):
            await handle(reader, writer)
        writer.close()

    listener = await asyncio.start_server(serve, "127.0.0.1", 0, **options)
    try:
        yield listener.sockets[0].getsockname()[1]
    finally:
        listener.close()


def by_name(url):
    """Our own socket, under a name that libcurl resolves itself and Dexter takes for remote."""
    return url.replace("127.0.0.1", "model.localhost")


@pytest.mark.parametrize("status", [301, 307, 308])
async def test_a_redirect_is_reported_and_not_followed(server, new_server, status):
    other = new_server()
    target = f"{other.url}/v1/chat/completions"
    server.script(Raw([], status=status, headers={"location": target}))
    assert (await run()).error.startswith(f"HTTP {status}: redirected to {target}; ")
    assert not other.requests


async def test_a9_a_kept_connection_is_reused_and_its_death_resends_nothing():
    connections = []

    async def answer_once(reader, writer):
        connections.append(bodies := [])
        bodies.append(await reader.readuntil(b"}"))
        writer.write(OK)
        bodies.append(await reader.readuntil(b"}"))

    transport = Transport()
    async with listening(answer_once) as port:
        with transport.request(f"http://127.0.0.1:{port}", {}, b"{}") as response:
            assert await response.read(10) == b"ok"
        with (
            transport.request(f"http://127.0.0.1:{port}", {}, b"{}") as response,
            pytest.raises(TransportError) as caught,
        ):
            await response.read(10)
        await transport.close()
    assert caught.value.sent and list(map(len, connections)) == [2]


async def test_no_connection_is_reused_with_llama_cpp_which_would_drop_it():
    async def answer_once(reader, writer):
        await reader.readuntil(b"}")
        writer.write(OK.replace(b"\r\n", b"\r\nServer: llama.cpp\r\n", 1))
        await reader.read(1)

    transport = Transport()
    async with listening(answer_once) as port:
        for _ in range(3):
            with transport.request(f"http://127.0.0.1:{port}", {}, b"{}") as response:
                assert [chunk async for chunk in response] == [b"ok"]
        await transport.close()


async def test_a9_a_refused_connection_is_retried_and_costs_nothing(server, agent_dir, dead_url):
    write_providers(agent_dir, {"own": provider(server, "m", baseUrl=dead_url)})
    done = await run()
    assert done.error.startswith(f"The request to {dead_url} failed: ")
    assert (len(done.of("auto_retry_start")), done.result.usage.tokens) == (3, 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"apiKey": "secret\r\nx-added: 1"},
        {"apiKey": "!printf 'secret\\nx-added: 1'"},
        {"headers": {"x-a": "secret\0"}},
        {"headers": {"x-a\r\nx-added": "secret"}},
        {"headers": {"x a": "secret"}},
    ],
)
async def test_a_header_cannot_add_another(server, agent_dir, fields):
    write_providers(agent_dir, {"own": provider(server, "m", **fields)})
    with pytest.raises(dexter.InputError, match="line break or a bad name") as caught:
        await run()
    assert not server.requests and "secret" not in str(caught.value)


@pytest.mark.parametrize(("status", "advice"), [(401, "check the key"), (503, "still loading")])
async def test_a_server_that_will_not_list_its_models_says_why(monkeypatch, status, advice):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 %d No\r\n\r\n{}" % status)

    async with listening(refuse) as port:
        monkeypatch.setenv("LLAMA_BASE_URL", f"http://127.0.0.1:{port}")
        with pytest.raises(dexter.InputError, match=advice):
            await run("llama.cpp")


async def test_a_large_body_arrives_whole(server, agent_dir):
    server.install(agent_dir, contextWindow=10**7)
    server.script("done")
    await run(prompt=(text := "é" * 2**20))
    assert text.encode() in server.requests[0].body
    assert "expect" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("remote", "no_proxy", "through"),
    [(True, "", True), (True, "model.localhost", False), (False, "", False)],
)
async def test_the_proxy_serves_all_but_this_machine_and_no_proxy(
    server, new_server, agent_dir, monkeypatch, remote, no_proxy, through
):
    proxy = new_server("proxy")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", no_proxy)
    url = by_name(server.url) if remote else server.url
    write_providers(agent_dir, {"own": provider(server, "m", baseUrl=url)})
    server.script("direct")
    assert (await run()).answer == ("proxy" if through else "direct")


async def test_https_goes_through_a_tunnel_and_needs_a_trusted_certificate(
    server, agent_dir, project, monkeypatch
):
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
    subject = "-subj /CN=model.localhost -addext subjectAltName=DNS:model.localhost"
    subprocess.run(f"openssl {request} {subject}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    tunnels = []

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await writer.start_tls(context)
        port = int(server.url.rpartition(":")[2])
        answers, questions = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, questions), copy(answers, writer))

    url = by_name(server.url).replace("http:", "https:")
    write_providers(agent_dir, {"own": provider(server, "m", baseUrl=url, apiKey="secret")})
    server.script("done")
    async with listening(tunnel) as port:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{port}")
        refused = await run()
        assert refused.error.endswith("SSL_CERT_FILE") and len(tunnels) == 1
        monkeypatch.setenv("SSL_CERT_FILE", str(project / "cert.pem"))
        assert (await asyncio.to_thread(command.dexter, "-p", "hello")).stdout == "done\n"
    assert all(head.startswith(b"CONNECT ") and b"secret" not in head for head in tunnels)
