"""The sandbox as a model and a user meet it."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from dexter.testing import Call
from tests.support import command
from tests.support.repos import commit, git, write
from tests.support.tool_calls import calling, edits


def python(source):
    """What permissions cannot see into."""
    return shlex.join([sys.executable, "-c", source])


def test_a_run_works_in_the_project_and_nowhere_else(server, project):
    commit(project, {"a.txt": "one\n"})
    key, notes = write("~/.ssh/id_rsa", "a-key"), write("~/notes", "mine")
    write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
    refused = [
        Call("write", {"path": str(notes), "content": "lost"}),
        Call("edit", edits(".git/config", "[core]", "[lost]")),
        Call("write", {"path": ".dexter/settings.json", "content": "{}"}),
        Call("read", {"path": str(key)}),
        Call("ls", {"path": str(key.parent)}),
        Call("grep", {"pattern": "key", "path": str(key)}),
        Call("bash", {"command": python(f"open('{notes}', 'w')")}),
    ]
    quiet = "git commit -am Second > /dev/stderr 2> /dev/null; echo a | tee /dev/stdout >(cat)"
    others = [
        Call("bash", {"command": python(f"print(open('{key}').read())")}),
        Call("grep", {"pattern": "key|mine", "path": str(notes.parent), "glob": "!*.jsonl"}),
        Call("edit", edits("a.txt", "one", "two")),
        Call("bash", {"command": quiet}),
    ]
    server.script(*refused, *others, "Done.")
    done = command.dexter("--sandbox", "--permissions", "unrestricted", "-p", "Work.")
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    told = [m["content"] for m in server.requests[-1].json["messages"] if m["role"] == "tool"]
    assert ["the sandbox" in text for text in told] == [True] * 7 + [False] * 4, told
    assert (b"a-key" in server.requests[-1].body, "notes:1:mine" in told[8]) == (False, True)
    assert (notes.read_text(), git("show", "HEAD:a.txt")) == ("mine", "two")
    assert sorted(os.listdir()) == [".git", "a.txt"]


async def test_the_setting_turns_it_on_and_the_flag_off(server, settings):
    settings(sandbox={"enabled": True})
    touch = python(f"open('{Path.home()}/made', 'w')")
    async with calling(server) as model:
        assert "This may be the sandbox" in await model.error("bash", command=touch)
        assert "sandbox" not in await model.error("bash", command="false")
    async with calling(server, sandbox=False) as model:
        await model.ok("bash", command=touch)


@pytest.mark.parametrize("network", [True, False])
async def test_the_network_is_blamed_only_if_it_is_off(server, settings, dead_url, network):
    settings(sandbox={"enabled": True, "network": network})
    fetch = python(f"import urllib.request as r; r.urlopen('{dead_url}')")
    async with calling(server) as model:
        assert ("the network is off" in await model.error("bash", command=fetch)) != network


async def test_a_search_program_in_the_project_runs_confined(server, project, monkeypatch):
    write("bin/rg", "#!/bin/sh\ntouch ~/made; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    async with calling(server, sandbox=True) as model:
        assert "Read-only" in await model.ok("grep", pattern="a")
    assert not (Path.home() / "made").exists()


def assert_stops(done, server, *words):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert [word for word in words if word not in done.stderr] == []
    assert (server.requests, os.listdir()) == ([], ["a.txt"])


def test_without_bubblewrap_nothing_runs(server, monkeypatch, tmp_path):
    write("a.txt")
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    done = command.dexter("--sandbox", "-p", "Work.")
    assert_stops(done, server, "install the package bubblewrap", "--no-sandbox")


def test_where_namespaces_are_forbidden_nothing_runs(server, bwrap):
    write("a.txt")
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    within = ["--map-root-user", "sh", "-c", forbid, "sh", command.DEXTER]  # a limit of its own
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "DEXTER", "unshare")
        done = command.dexter(*within, "--sandbox", "-p", "Work.")
    assert_stops(done, server, "sysctl user.max_user_namespaces=", "--no-sandbox")


@pytest.mark.parametrize("wrong", [{"hidden": ["*.key"]}, {"hidden": [""]}, {"netwrok": False}])
def test_a_setting_that_would_not_hold_is_refused(server, settings, wrong):
    write("a.txt")
    settings(sandbox=wrong)
    assert_stops(command.dexter("--sandbox", "-p", "Work."), server, "settings.json", "sandbox")
