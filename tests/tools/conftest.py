"""Each test that takes `where`, `calling` or `tools` runs on this machine and over a real sshd."""

from functools import partial

import pytest

from tests.support import sshd, tool_calls


def pytest_generate_tests(metafunc):
    if "where" in metafunc.fixturenames:
        marks = () if metafunc.definition.get_closest_marker("ssh_in_ci") else pytest.mark.long
        metafunc.parametrize("where", ["local", pytest.param("ssh", marks=marks)], indirect=True)


@pytest.fixture
def where(request, tmp_path, monkeypatch, project, agent_dir):
    """The flags that choose the machine. Both see one project and home, but for our own state."""
    if request.param == "local":
        yield ()
        return
    with sshd.serving(tmp_path, monkeypatch, home=tmp_path / "home", hidden=[agent_dir]):
        yield "--remote", f"{sshd.HOST}:{project}"


@pytest.fixture
def calling(where):
    return partial(tool_calls.calling, remote=where[1] if where else None)


@pytest.fixture
async def tools(server, calling):
    """An open session whose model makes the calls that the test names."""
    async with calling(server) as caller:
        yield caller


@pytest.fixture
def machine(tools):
    return tools.session._parts.shell.machine


@pytest.fixture
def setenv(machine, monkeypatch):
    """Sets a variable of the user's on the machine of `tools`."""
    return partial(monkeypatch.setitem, machine.variables)
