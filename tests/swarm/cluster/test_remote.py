"""What `--via` means, and that nothing moves but a run's own refs."""

import base64
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from dexter.swarm.cluster.messages import Parcel
from dexter.swarm.cluster.transfer import remote
from dexter.swarm.cluster.transfer.courier import Courier
from dexter.swarm.cluster.transfer.remote import RemoteFailed
from dexter.system.errors import DexterError, InputError
from tests.support.couriers import route as route
from tests.support.loopback import Loopback
from tests.support.repos import git, write
from tests.support.sshd import HOST
from tests.support.sshd import sshd as sshd


def script(path, source):
    write(path, f"#!/bin/sh\n{source}\n").chmod(0o755)


def state(project):
    files = (path for path in (project / ".git").rglob("*") if "objects" not in path.parts)
    return {path: path.read_bytes() for path in files if path.is_file()}


async def test_only_the_runs_refs_move_whatever_the_config_says(route, project):
    git("push", "-q", "origin", "main:theirs", "main:refs/dexter/saved/kept")
    git("tag", "-am", "One", "v1")
    git("tag", "their-tag", "theirs", cwd=route.remote)
    for setting in (
        *("remote.origin.mirror true", "push.followTags true", "push.recurseSubmodules only"),
        *("remote.origin.fetch +refs/*:refs/*", "fetch.prune true", "fetch.pruneTags true"),
        *("push.gpgSign true", "commit.gpgSign true", "push.pushOption x", "core.splitIndex true"),
    ):
        git("config", *setting.split())
    script(project / ".git/hooks/pre-push", "exit 1")
    write("new.txt")
    here, there = state(project), route.refs()

    await route.ship()
    await route.receive(await route.work("echo more >> a.txt"))
    added = set(route.refs()).symmetric_difference(there)
    assert [ref.startswith("refs/dexter/runs/run/") for ref in added] == [True, True]
    await route.courier.remove("run")
    await route.courier.remove("run")
    assert state(project) == here
    assert route.refs() == there
    assert Path("a.txt").read_text().endswith("more\n")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("via", "settings"),
    [
        ("origin", {"remote.origin.url": "/nowhere", "remote.origin.pushurl": "{remote}"}),
        ("origin", {"remote.origin.url": "../home/remote.git"}),
        ("../../home/remote.git", {}),
        ("~/remote.git", {}),
        ("--all", {"remote.--all.url": "{remote}"}),
        ("short:remote.git", {"url.{home}/.insteadOf": "short:", "url./no.insteadOf": "{home}"}),
        ("/nowhere", {"url.{remote}.pushInsteadOf": "/nowhere"}),
        ("file://{remote}", {}),
    ],
)
async def test_via_is_a_name_a_url_or_a_path(route, monkeypatch, via, settings):
    names = {"remote": route.remote, "home": route.remote.parent}
    for key, value in settings.items():
        git("config", key.format(**names), value.format(**names))
    monkeypatch.chdir(write("sub/file").parent)
    shipment = await route.ship(via=via.format(**names))
    assert shipment.url.removeprefix("file://") == str(route.remote)
    assert len(route.refs()) == 1


@pytest.mark.sampled(2)
@pytest.mark.parametrize("via", ["orign", "", "--receive-pack=touch ran", "a\nb", "x" * 5000])
async def test_what_is_no_remote_is_refused(route, via):
    with pytest.raises(InputError, match="--via"):
        await route.ship(via=via)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("https://me:s3cret@git.invalid/a@b.git?token=s3cret", "https://git.invalid/a@b.git"),
        ("https://s3cret@git.invalid:8443/a.git", "https://git.invalid:8443/a.git"),
        ("ssh://git:s3cret@git.invalid/a.git", "ssh://git@git.invalid/a.git"),
        ("git@git.invalid:a.git", "git@git.invalid:a.git"),
    ],
)
async def test_workers_get_the_url_without_credentials(route, project, given, public):
    assert (await Courier.at(project, given)).url == public


@pytest.mark.sampled(1)
@pytest.mark.parametrize("user", ["me:s3cret", "s3cret", "me:s3/cret"])
async def test_a_remote_that_is_down_is_told_without_credentials(route, dead_url, user):
    with pytest.raises(InputError, match=r"Cannot reach http://127|wrong port") as raised:
        await route.ship(via=dead_url.replace("://", f"://{user}@") + "/a.git")
    assert "s3" not in str(raised.value)


@pytest.mark.long
async def test_a_refusal_is_told_at_the_start_in_the_remotes_words(route):
    script(route.remote / "hooks/pre-receive", "echo Only branches here; exit 1")
    with pytest.raises(InputError, match=r"Cannot push to .*declined.*Only branches here"):
        await route.ship()


@pytest.mark.long
async def test_a_remote_that_hides_our_refs_is_refused(route):
    git("config", "uploadpack.hideRefs", "refs/dexter", cwd=route.remote)
    with pytest.raises(InputError, match="hides refs/dexter/runs/"):
        await route.ship()
    assert route.refs() == []


@pytest.mark.long
async def test_the_users_ssh_config_is_used_and_nothing_is_asked(route, sshd, monkeypatch):
    git("init", "-q", "--bare", sshd.folder_here / "a.git")
    url = f"{HOST}:{sshd.folder}/a.git"
    assert (await route.ship(via=url)).url == url
    assert (await route.receive(await route.work("echo far"))).answer == "far\n"
    await route.courier.remove("run")
    assert not git("for-each-ref", cwd=sshd.folder_here / "a.git")

    sshd.known_hosts.write_text("")
    script(asker := Path.home() / "ask", "echo yes")
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    with pytest.raises(InputError, match="Host key verification failed"):
        await route.ship(via=url)


@pytest.mark.long
async def test_a_credential_helper_gets_our_environment_but_no_provider_key(route, monkeypatch):
    heard = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_response(403 if heard[-1] else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="forge"')
            self.end_headers()

    monkeypatch.setenv("FORGE_TOKEN", "token")
    monkeypatch.setenv("OPENAI_API_KEY", "provider-s3cret")
    helper = "!echo username=me; echo password=$FORGE_TOKEN$OPENAI_API_KEY; :"
    git("config", "credential.helper", helper)
    with Loopback(Refusing) as server, pytest.raises(InputError, match="403"):
        await route.ship(via=f"http://127.0.0.1:{server.server_port}/a.git")
    assert heard[-1] == f"Basic {base64.b64encode(b'me:token').decode()}"


@pytest.mark.long
async def test_a_later_failure_is_tried_again(route, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_SECONDS", (0, 0))
    await route.ship()
    script(route.remote / "hooks/pre-receive", 'rm "$0"; exit 1')
    assert (await route.receive(await route.work("echo done"))).answer == "done\n"


async def test_a_loop_waits_for_a_remote_only_once_that_has_worked(route, monkeypatch):
    monkeypatch.setattr(remote, "RETRY_SECONDS", (0,))
    script(hook := route.remote / "hooks/pre-receive", once := 'rm "$0"; exit 1')
    with pytest.raises(InputError, match="hook declined"):
        await route.ship(patient=True)
    await route.ship(patient=True)
    script(hook, once)
    await route.ship(run="next", patient=True)


@pytest.mark.long
async def test_no_hook_runs_of_a_remote_that_an_agent_could_write(route, project, tmp_path):
    for place in (project / "inner.log", tmp_path / "temporary.git"):
        git("init", "-q", "--bare", place)
        script(place / "hooks/pre-receive", f"touch {tmp_path}/ran")
        await route.ship(via=str(place))
        await route.receive(await route.work("echo"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.long
async def test_the_checkout_itself_can_be_the_remote(route):
    git("update-ref", "refs/dexter/saved/kept", "HEAD")
    before = git("for-each-ref")
    await route.ship(via=".")
    await route.receive(await route.work("echo new > b.txt"))
    await route.courier.remove("run")
    assert git("for-each-ref") == before
    assert Path("b.txt").exists()


@pytest.mark.long
async def test_all_refs_go_in_a_few_pushes_with_those_of_dead_runs(route, tmp_path):
    await route.ship(run="other")
    commit = (await route.ship()).commit
    names = [*(f"run/parcel/{n}" for n in range(10_000)), "dead/parcel/1"]
    lines = "".join(f"create refs/dexter/runs/{name} {commit}\n" for name in names)
    subprocess.run(["git", "update-ref", "--stdin"], input=lines.encode(), cwd=route.remote)
    git("pack-refs", "--all", cwd=route.remote)
    script(route.remote / "hooks/pre-receive", f"cat >/dev/null; echo >> {tmp_path}/pushes")
    await route.courier.remove("run")
    assert [ref.split("/")[3] for ref in route.refs()] == ["other"]
    assert (tmp_path / "pushes").read_text() == "\n" * 3


async def test_a_parcel_that_comes_after_the_end_is_taken_back(route):
    git("config", "receive.advertiseAtomic", "false", cwd=route.remote)
    await route.ship()
    await route.work()
    await route.courier.remove("run")
    with pytest.raises(RemoteFailed, match="run is over"):
        await route.work("touch late")
    assert route.refs() == []


@pytest.mark.long
async def test_a_parcel_that_is_not_there_spoils_no_other(route):
    await route.ship()
    parcels = [await route.work("echo one"), Parcel(commit="1" * 40), Parcel(commit="+main:main")]
    await route.courier.prefetch(route.shipment, parcels)
    assert (await route.receive(parcels[0])).answer == "one\n"
    for parcel, cause in zip(parcels[1:], ("not our ref", "not a commit's hash"), strict=True):
        with pytest.raises(DexterError, match=cause):
            await route.receive(parcel)


@pytest.mark.long
async def test_prefetched_parcels_need_the_remote_no_more(route, tmp_path):
    await route.ship()
    parcels = [await route.work(f"echo {n}; touch {n}") for n in range(3)]
    await route.courier.prefetch(route.shipment, parcels)
    route.remote.rename(tmp_path / "gone")
    assert [(await route.receive(parcel)).answer for parcel in parcels] == ["0\n", "1\n", "2\n"]
