"""Fixtures for tests of `dexter local`. A test module imports the ones that it uses."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from dexter.extensions.local import SERVICE
from dexter.system import services
from tests.support import tiny_model
from tests.support.fake_hub import FakeHub


@pytest.fixture(autouse=True)
def hub(agent_dir, monkeypatch):
    """The only Hub that the test can reach. A server that the test leaves is stopped."""
    with FakeHub() as started:
        monkeypatch.setenv("HF_ENDPOINT", started.url)
        yield started
    services.stop(SERVICE)


@pytest.fixture
def tiny(tmp_path):
    return tiny_model.build(tmp_path / "tiny.gguf")


def ask(url, path, body=None, **headers):
    """The JSON answer of the server at `url`, and its headers."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=300)
    try:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return json.loads(response.read()), response.headers
    finally:
        connection.close()


def served(path, body=None):
    """The answer of the server that `dexter local` runs."""
    return ask(services.find(SERVICE).details["url"], path, body)[0]
