"""A real `dexter web`, what a program would ask of it, and a real Chromium to look at it."""

import http.client
import json
import os
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlencode, urlsplit

from scripts.peers import CHROMIUM_FLAGS
from tests.support.command import start
from tests.support.peers import program

PATIENCE_MS = 60_000


class Served:
    def __init__(self, address):
        self.address, parts = address, urlsplit(address)
        self.port, self.token = parts.port, parse_qs(parts.query)["token"][0]

    def request(self, method, target, headers=(), body=None):
        """With no token but what is given. The response has its `text`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, target, body, dict(headers))
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def get(self, path, /, expect=200, **query):
        return self._json("GET", f"{path}?{urlencode(query)}", None, expect)

    def post(self, path, /, expect=200, **body):
        return self._json("POST", path, json.dumps(body), expect)

    def _json(self, method, path, body, expect):
        headers = {"authorization": f"Bearer {self.token}"}
        response = self.request(method, f"/api/{path}", headers, body)
        assert response.status == expect, response.text
        return json.loads(response.text)


@contextmanager
def served(*arguments, command=("web",), **options):
    """The installed command, in the test's own home and project."""
    with start(*command, "--no-open", *arguments, **options) as process:
        try:
            address = process.stdout.readline().decode().strip()
            assert address, process.stderr.read().decode()
            (web := Served(address)).process = process
            yield web
        finally:
            process.terminate()
            process.communicate(timeout=30)


@contextmanager
def chromium():
    """It can reach nothing but 127.0.0.1. Use it in a test that has no event loop."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium"), args=CHROMIUM_FLAGS, env=dict(os.environ)
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def page_of(browser, web, fragment="", **options):
    """Fails if a script throws, the policy is broken or anything is asked of another server."""
    faults, own = [], (f"http://127.0.0.1:{web.port}/", "data:")

    def hear(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    page.on("console", hear)
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    try:
        page.goto(web.address + fragment)
        yield page
    except Exception as failure:
        with suppress(Exception):
            failure.add_note(f"The page said:\n{page.inner_text('body', timeout=2000)}")
        raise
    finally:
        context.close()
        assert not faults, faults
