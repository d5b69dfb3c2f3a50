"""What `--remote` takes, and what it cannot go with."""

import pytest

import dexter
from dexter import InputError, Options, Task
from dexter.cli import flags
from dexter.runtime.remote import Remote
from tests.support import command
from tests.support.sshd import HOST


@pytest.mark.parametrize(
    ("given", "host", "path"),
    [
        ("box:/srv/app/", "box", "/srv/app"),
        ("box:", "box", "~"),
        ("box:.", "box", "~"),
        ("box:./my app", "box", "~/my app"),
        ("me@box:~/a:b@c%2F", "me@box", "~/a:b@c%2F"),
        ("me@corp@box:~ann/x", "me@corp@box", "~ann/x"),
        ("me@[::1]:/a/../b", "me@::1", "/a/../b"),
        ("[fe80::1%eth0]:-x", "fe80::1%eth0", "~/-x"),
    ],
)
def test_it_is_read_as_scp_reads_it_and_known_again_by_its_folder(given, host, path):
    remote = Remote.parse(given)
    assert (remote.host, remote.path) == (host, path)
    assert Remote.behind(remote.stand_in()) == remote


@pytest.mark.parametrize(
    "given",
    [
        "",
        "box",
        ":/a",
        "./box:a",
        "-oX=y:a",
        "a@-b:c",
        "a b:c",
        "::1:/a",
        "box:a\nb",
        "ssh://box/a",
    ],
)
def test_anything_else_is_refused(given):
    with pytest.raises(InputError, match=r"HOST:PATH|is no host"):
        dexter.open_session(Options(remote=given))


def test_a_name_too_long_for_a_folder_is_refused():
    with pytest.raises(InputError, match="too long"):
        Remote.parse("box:" + "a/" * 100)


@pytest.mark.parametrize(
    "asked",
    [
        {"sandbox": True},
        {"approve": True},
        {"isolation": "worktree"},
        {"harness": "pi"},
        {"extensions": ["builtin:cron"]},
    ],
)
async def test_what_cannot_hold_there_cannot_be_asked_for(asked):
    with pytest.raises(InputError, match="needs a project on this machine"):
        await dexter.run(Task("Go.", remote=f"{HOST}:", **asked))


def test_nor_can_a_cluster():
    arguments = ["--remote", f"{HOST}:", "--cluster", "127.0.0.1:1", "--via", "origin"]
    with pytest.raises(InputError, match="--cluster needs a project on this machine"):
        flags.options_from(flags.parse(flags.build_parser(), arguments, strict=True))


def test_a_setting_that_demands_the_sandbox_must_be_overridden(settings):
    settings(sandbox={"enabled": True})
    with pytest.raises(InputError, match="add --no-sandbox"):
        dexter.open_session(Options(remote=f"{HOST}:"))
    dexter.open_session(Options(remote=f"{HOST}:", sandbox=False))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["fanout", "build", "keepalive", "vortex", "acp", "mcp serve"])
def test_other_commands_refuse_it(name):
    done = command.dexter(*name.split(), "--remote", f"{HOST}:")
    assert (done.returncode, "needs a project on this machine" in done.stderr) == (2, True)


@pytest.mark.long
class TestFirstContact:
    def refusal(self, server, remote):
        done = command.dexter("--remote", remote, "-p", "Go.", start_new_session=True)
        assert (done.stdout, server.requests, done.stderr.count("\n")) == ("", [], 1)
        return done.returncode, done.stderr

    @pytest.mark.parametrize("path", ["gone", "~nobody-at-all/x", "/etc/passwd"])
    def test_a_missing_folder(self, server, sshd, agent_dir, path):
        code, said = self.refusal(server, f"{HOST}:{path}")
        assert (code, f"is not a directory on {HOST}" in said) == (2, True)
        assert not list((agent_dir / "remotes").glob("ssh:*"))

    def test_an_unknown_host_key(self, server, sshd, remote):
        sshd.known_hosts.write_text("")
        assert "Host key verification failed" in self.refusal(server, remote)[1]

    def test_a_refused_login(self, server, sshd, remote):
        assert "Permission denied" in self.refusal(server, f"stranger@{remote}")[1]
