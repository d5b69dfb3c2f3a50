"""Nothing here opens a connection or asks DNS."""

import random
from ipaddress import ip_address

import pytest

from dexter.agent.tool import ToolError
from dexter.extensions.kit import addresses
from dexter.extensions.kit.addresses import locate, parse


@pytest.fixture(autouse=True)
def names(monkeypatch):
    async def look_up(host):
        return tuple(map(ip_address, known.get(host, ())))

    known = {}
    monkeypatch.setattr(addresses, "look_up", look_up)
    return known


def test_a_url_is_read_as_a_browser_reads_it():
    expected = {
        " HTTP://Example.COM.:80 ": "http://example.com/",
        "https://example.com:8443?q=a b#top": "https://example.com:8443/?q=a%20b",
        "http://2130706433/": "http://127.0.0.1/",
        "http://0x7f.1/": "http://127.0.0.1/",
        "http://0177.0.0.1./": "http://127.0.0.1/",
        "http://%31%30.1/": "http://10.0.0.1/",
        "http://\u2460\u24ea\u3002\u2460/": "http://10.0.0.1/",
        "http://[0:0::1]:81/": "http://[::1]:81/",
        "http://good.test@a@bad.test/": "http://bad.test/",
        "http://good.test\\@bad.test/": "http://good.test/@bad.test/",
        "http://good.test#@bad.test/": "http://good.test/",
        "http:\\\\a.te\nst\\b": "http://a.test/b",
        "https://Bücher.test/é": "https://xn--bcher-kva.test/%C3%A9",
        "https://faß.test/a/%2E%2e/b/./c/..": "https://xn--fa-hia.test/b/",
    }
    assert {text: parse(text).url for text in expected} == expected


def test_a_link_is_read_from_its_page():
    base = parse("https://a.test/x/y?q")
    expected = {
        "z": "https://a.test/x/z",
        "#top": "https://a.test/x/y?q",
        "../../z?r": "https://a.test/z?r",
        "//b.test": "https://b.test/",
        "/\\b.test": "https://b.test/",
    }
    assert {text: parse(text, base).url for text in expected} == expected


def test_what_is_no_web_address_is_refused_with_the_cause():
    causes = {
        "must start with http": ["file:///etc/passwd", "gopher://a.test", "data:,x", ""],
        "host": ["http://", "http://a..b", "http://a b", "http://a%2Fb", "http://[fe80::1%25e]"],
        "no IP address": ["http://1.2.3.4.5", "http://4294967297", "http://09.1"],
        "port": ["http://a.test:0", "http://a.test:65536", "http://a.test:x"],
        "at most": ["http://a.test/" + "x" * addresses.MAX_URL_CHARS],
    }
    for cause, texts in causes.items():
        for text in texts:
            with pytest.raises(ToolError, match=cause):
                parse(text)


def test_any_text_is_refused_or_becomes_a_url_that_reads_the_same_again():
    pieces = [*"/\\@:.#?[]% \t\0a10é\u3002\ud800", "..", "%2e", "0x", "::", "http://", "xn--"]
    chance, accepted = random.Random(1), 0
    for _ in range(3000):
        text = "http://" + "".join(chance.choices(pieces, k=chance.randrange(8)))
        try:
            address = parse(text)
        except ToolError:
            continue
        accepted += 1
        assert parse(address.url).url == address.url
        assert address.url.isascii() and address.url.isprintable()
    assert accepted > 100


async def test_every_address_that_is_not_public_is_named_for_what_it_is():
    kinds = {
        "this machine": "127.9.9.9 [::1] [::ffff:127.0.0.1] localhost app.localhost",
        "private network": "10.0.0.1 172.31.0.1 192.168.1.1 100.64.0.1 [fd00::1] [64:ff9b::a00:1] "
        "[::ffff:10.0.0.1] wiki printer.local db.internal",
        "link-local": "169.254.1.1 [fe80::1] [64:ff9b::169.254.1.1]",
        "not a public": "0.0.0.0 0 [::] [::10.0.0.1] 224.0.0.1 255.255.255.255 198.18.0.1 "
        "192.0.0.9 [2002:a00:1::] [64:ff9b::127.0.0.1] [ff02::1]",
    }
    for kind, hosts in kinds.items():
        for host in hosts.split():
            location = await locate(parse(f"http://{host}"))
            assert kind in location.visit.private, host
            assert location.loopback == (kind == "this machine"), host
    for host in ("8.8.8.8", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::8.8.8.8]", "unknown.test"):
        assert not (await locate(parse(f"http://{host}"))).visit.private, host


async def test_a_name_is_as_private_as_the_worst_of_its_addresses(names):
    names["a.test"] = ["127.0.0.1", "8.8.8.8", "10.0.0.1"]
    location = await locate(parse("http://a.test"))
    assert (location.visit.private, location.loopback) == ("on a private network", False)
