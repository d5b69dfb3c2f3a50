"""Temporal's own settings, against servers that the tests start."""

import asyncio
import re
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest

from dexter.swarm.cluster.connection import connect
from dexter.system.errors import InputError
from tests.support.stand_ins import start
from tests.support.temporal import temporal_server

long = pytest.mark.long
KEY = "k3y-of-the-cluster-7731"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("temporal")
    with temporal_server(folder, "--namespace", "team", database=False) as started:
        yield started


@pytest.fixture
def certificate(tmp_path):
    """It signs itself, and serves as the server's, the client's and their authority's."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    words += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([*words.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)
    return str(cert), str(key)


@asynccontextmanager
async def tls_front(server, cert, key):
    """It wants a client certificate, which the development server cannot."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def copy(source, sink):
        with suppress(OSError, asyncio.CancelledError):
            while data := await source.read(65536):
                sink.write(data)
        sink.close()

    async def relay(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    front = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    try:
        yield f"127.0.0.1:{front.sockets[0].getsockname()[1]}"
    finally:
        front.close()


@pytest.mark.parametrize("address", ["", "localhost", "a:0", "a:99999", "http://a:1", "a b:1"])
async def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(InputError, match="HOST:PORT"):
        await connect(address)


async def test_a_server_that_is_down_is_one_sentence(dead_url, capfd):
    with pytest.raises(InputError, match=r"without TLS \(Connection refused\); start it"):
        await connect(dead_url.removeprefix("http://"))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        (f'[profile.default]\napi_key = "{KEY}', {}),
        (f'[profile.default]\ntls = "{KEY}"', {}),
        ("", {"TEMPORAL_PROFILE": "absent"}),
        ("", {"TEMPORAL_TLS_SERVER_CA_CERT_PATH": "absent.pem"}),
    ],
)
async def test_bad_settings_are_named_but_not_quoted(text, variables, monkeypatch, dead_url):
    Path("t.toml").write_text(text)
    for name, value in {"TEMPORAL_CONFIG_FILE": "t.toml", **variables}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="settings cannot be used") as raised:
        await connect(dead_url.removeprefix("http://"))
    assert KEY not in str(raised.value)


@long
async def test_a_profile_gives_all_but_the_address(server, monkeypatch, dead_url):
    (folder := Path.home() / ".config" / "temporalio").mkdir(parents=True)
    elsewhere = dead_url.removeprefix("http://")
    profile = f'[profile.work]\naddress = "{elsewhere}"\nnamespace = "team"\n'
    (folder / "temporal.toml").write_text(profile)
    monkeypatch.setenv("TEMPORAL_PROFILE", "work")
    assert (await connect(server.address)).namespace == "team"
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "other")
    with pytest.raises(InputError, match="has no namespace 'other'"):
        await connect(server.address)


@long
async def test_mutual_tls_needs_both_certificates(server, certificate, monkeypatch):
    cert, key = certificate
    async with tls_front(server, cert, key) as address:
        monkeypatch.setenv("TEMPORAL_TLS", "true")
        with pytest.raises(InputError, match=r"with TLS \(InvalidCertificate"):
            await connect(address)
        monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", cert)
        with pytest.raises(InputError, match="with TLS"):
            await connect(address)
        monkeypatch.setenv("TEMPORAL_TLS_CLIENT_CERT_PATH", cert)
        monkeypatch.setenv("TEMPORAL_TLS_CLIENT_KEY_PATH", key)
        assert await (await start(await connect(address), 1)).is_open()


@long
async def test_an_api_key_goes_only_over_tls_unless_that_is_turned_off(server, monkeypatch):
    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    with pytest.raises(InputError, match="with TLS"):
        await connect(server.address)
    monkeypatch.setenv("TEMPORAL_TLS", "false")
    assert (await connect(server.address)).api_key == KEY


@pytest.mark.parametrize("status", [7, 16], ids=["denied", "unauthenticated"])
async def test_a_refused_key_is_said_to_be_that(status, monkeypatch):
    def frame(kind, flags, stream, body=b""):
        return len(body).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + body

    async def refuse(reader, writer):
        """As much HTTP/2 as it takes to answer each call with a gRPC status."""
        fields = [b"content-type", b"application/grpc"], [b"grpc-status", b"%d" % status]
        reply = b"\x88" + b"".join(b"\0%c%s%c%s" % (len(k), k, len(v), v) for k, v in fields)
        writer.write(frame(4, 0, 0) + frame(4, 1, 0))
        with suppress(EOFError, OSError, asyncio.CancelledError):
            await reader.readexactly(24)
            while head := await reader.readexactly(9):
                await reader.readexactly(int.from_bytes(head[:3]))
                if head[3] == 1:
                    writer.write(frame(1, 5, int.from_bytes(head[5:]), reply))
        writer.close()

    monkeypatch.setenv("TEMPORAL_API_KEY", KEY)
    monkeypatch.setenv("TEMPORAL_TLS", "false")
    gate = await asyncio.start_server(refuse, "127.0.0.1", 0)
    with pytest.raises(
        InputError, match=re.escape("refuses these credentials; check TEMPORAL_API")
    ):
        await connect(f"127.0.0.1:{gate.sockets[0].getsockname()[1]}")
    gate.close()
