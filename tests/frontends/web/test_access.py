"""Every route refuses whoever is not the page."""

import re
import socket

from dexter.frontends.web.app import PAGE, ROUTES
from tests.support.command import dexter
from tests.support.web import served


def every_target(token):
    files = (path.relative_to(PAGE) for path in PAGE.rglob("*.*"))
    yield from (("GET", f"/files/{token}/{name}") for name in files)
    yield "GET", f"/?token={token}"
    yield "GET", f"/nowhere?token={token}"
    for route in ROUTES:
        yield from ((method, f"{route.path}?token={token}") for method in route.methods)


def test_each_route_refuses_a_missing_token_and_a_foreign_host_or_origin():
    with served() as web:
        port = web.port
        hosts = ("evil.test", f"evil.test:{port}", f"127.0.0.1.evil.test:{port}", "127.0.0.1:1", "")
        origins = ("http://evil.test", "null", "http://127.0.0.1:1", f"https://127.0.0.1:{port}")
        foreign = [*({"host": h} for h in hosts), *({"origin": o} for o in origins)]
        for token in ("", "wrong", web.token[:-1], "%C3%A9%FF"):
            for method, target in every_target(token):
                assert web.request(method, target).status == 401, (method, target)
        for method, target in every_target(web.token):
            for headers in foreign:
                assert web.request(method, target, headers).status == 403, (target, headers)
        own = {"host": f"localhost:{port}", "origin": f"http://localhost:{port}"}
        assert web.request("GET", f"/api/projects?token={web.token}", own).status == 200
        assert web.request("GET", f"/files/{web.token}/main.js").status == 200
        assert web.request("GET", f"/files/{web.token}/../app.py").status == 404

        for target in ("/", f"/?token={web.token}", f"/api/projects?token={web.token}"):
            response = web.request("GET", target)
            policy = response.getheader("content-security-policy")
            assert policy.startswith("default-src 'none'") and "unsafe" not in policy
            assert not response.getheader("set-cookie")


def test_it_listens_on_loopback_with_a_new_token_and_says_when_the_port_is_taken():
    with served() as web:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{48}", web.address)
        with socket.socket() as other:
            other.bind(("127.0.0.1", 0))
            other.listen()
            done = dexter("web", "--port", other.getsockname()[1])
        assert (done.returncode, done.stdout) == (2, "")
        assert "already in use" in done.stderr
    with served("--port", web.port) as again:
        assert again.port == web.port and again.token != web.token
