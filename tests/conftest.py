"""Every test gets a home, a project and an environment of its own."""

import gc
import itertools
import json
import os
import socket
from contextlib import ExitStack

import pytest

from dexter.testing import ScriptedServer
from scripts import peers
from tests.support import environment, vendor_types

PRICE = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}


def pytest_xdist_auto_num_workers():
    """Many tests wait for a process or a timer, which would leave a core idle."""
    return (os.cpu_count() or 1) + 2


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The tests and the vendors' types stay for the whole run, and by default the garbage
    collector walks them again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for _, group in itertools.groupby(items, lambda item: item.nodeid.partition("[")[0]):
        cases = list(group)
        if sampled := cases[0].get_closest_marker("sampled"):
            kept = {n * len(cases) // sampled.args[0] for n in range(sampled.args[0])}
            for number in set(range(len(cases))) - kept:
                cases[number].add_marker("long")


@pytest.fixture(scope="session")
def dead_url():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def agent_dir(tmp_path, monkeypatch, dead_url):
    """The private `~/.dexter/agent`. No variable of this machine but PATH is left."""
    for name in environment.OUTER.keys() & os.environ.keys() - {"PATH"}:
        monkeypatch.delenv(name)
    folder = tmp_path / "home" / ".dexter" / "agent"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", peers.search_path())
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("TMUX_TMPDIR", str(tmp_path))  # tmux's default server is the test's own
    monkeypatch.setenv("OLLAMA_HOST", dead_url)
    monkeypatch.setenv("LLAMA_BASE_URL", dead_url)
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    # With a backend named, keyring looks for no other, so it never reaches D-Bus or a keychain.
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    # No cloud library looks for a metadata server.
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty working directory."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def settings(agent_dir):
    """A function that adds fields to settings.json. Retries start out without their waits."""
    present = {}

    def add(**fields):
        present.update(fields)
        (agent_dir / "settings.json").write_text(json.dumps(present))

    add(retry={"baseDelayMs": 1})
    return add


@pytest.fixture
def new_server():
    """A function that starts a scripted server. Its requests must fit the vendors' types."""
    servers = []
    with ExitStack() as stack:

        def start(*steps, **options):
            servers.append(stack.enter_context(ScriptedServer(*steps, **options)))
            return servers[-1]

        yield start
    for request in (request for server in servers for request in server.requests):
        vendor_types.validate(request.api, request.json)


@pytest.fixture
def server(new_server, agent_dir, settings):
    """A scripted server whose priced model is the default."""
    started = new_server()
    started.install(agent_dir, cost=PRICE)
    return started


@pytest.fixture(params=["scripted/model", "scripted-anthropic/model"], ids=["openai", "anthropic"])
def model(request):
    """The scripted model, once in each protocol."""
    return request.param
