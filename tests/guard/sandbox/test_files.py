"""What commands and file tools may read and write. `writable` and `readable` ask both."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest

CONNECT = "socket.socket(socket.AF_UNIX).connect(p)"


def test_only_the_project_temporary_folders_and_caches_are_writable(either_user, checkout):
    user, home = either_user, either_user.home
    user.write("~/.cargo/registry/index")
    user.outside("ln -s .. up")
    wanted = ["a.txt", "new/b.txt", f"{user.folder}/scratch", f"{home}/.cache/pip/wheel"]
    wanted += [f"{home}/.cargo/registry/crate", f"{user.main}/.git/objects/new"]
    others = [home / name for name in ("new", ".gitconfig", ".cargo/bin/cargo", ".cache/other")]
    others += ["up/new", f"{checkout}2/new", home / ".dexter/agent/settings.json"]
    others += [user.main / "a.txt"] * (checkout != user.main)
    box = user.sandbox()
    assert box.writable(*wanted, *others) == wanted
    system = ["/", "/etc", "/usr", "/sys", "/proc/sys"]
    assert box.permitted("os.statvfs(p).f_flag & os.ST_RDONLY or os.close(-1)", system) == system


@pytest.mark.parametrize("present", [True, False], ids=["present", "missing"])
def test_h8_hooks_config_and_our_settings_cannot_change(either_user, checkout, present):
    user, shared = either_user, either_user.main / ".git"
    own = Path(user.outside("git rev-parse --absolute-git-dir"))
    if present:
        user.write(".dexter/settings.json", "{}")
        user.write(".dexter/extensions/mine.py")
    else:
        user.outside("rm -r .git/hooks", user.main)
    files = [shared / name for name in ("config", "hooks/pre-commit", "commondir")]
    files += [own / "commondir", own / "config.worktree"]
    files += [own / "gitdir", checkout / ".git"] * (own != shared)
    files += [".dexter/settings.json", ".dexter/extensions/new.py"]
    before, box = user.files(), user.sandbox()
    assert box.writable(*files) == []
    movable = [*files, shared, shared / "hooks", own, checkout, ".dexter"]
    assert box.permitted("os.rename(p, p + '.moved')", movable) == []
    assert all(box.ask("refusal", "Deletes", path) for path in (".git", ".dexter", checkout))
    assert box.run("git config core.fsmonitor true")[0] != 0
    box.close()
    assert user.files() == before


def test_the_rest_of_the_projects_dexter_folder_stays_writable(account):
    note = account.write(".dexter/notes/a.md")
    assert account.sandbox().writable(note, ".dexter/settings.json") == [str(note)]


def test_what_gits_config_names_is_guarded_too(account):
    account.outside("git config include.path ../more; git config core.hooksPath .git/mine")
    account.write("more", "")
    account.outside("git clone -q . ../lib; git -c protocol.file.allow=always submodule add ../lib")
    of_module = ["lib/.git", ".git/modules/lib/config", ".git/modules/lib/hooks/pre-commit"]
    box = account.sandbox()
    assert box.writable("more", ".git/mine/pre-commit", *of_module, "lib/a.txt") == ["lib/a.txt"]
    box.ok("cd lib; git commit -q --allow-empty -m Inner; cd ..; git commit -qam Outer")


def test_an_empty_project_can_be_cloned_into_and_is_guarded_from_then_on(account):
    account.outside("mkdir ../empty")
    box = account.sandbox(account.home / "empty")
    box.ok("git clone -q '../my project' .")
    assert box.writable(".git/config", ".dexter/settings.json", "a.txt") == ["a.txt"]


def test_a_home_that_is_the_project_keeps_its_start_up_files_and_keys(account):
    profile, key = account.write("~/.profile"), account.write("~/.ssh/id_rsa")
    box = account.sandbox(account.home)
    assert box.writable(profile, key, ".dexter/agent/settings.json", "notes") == ["notes"]


def test_credentials_are_unreadable_but_not_the_projects_own(either_user, checkout):
    names = [".ssh/id_ed25519", ".aws/credentials", ".config/gcloud/key", ".npmrc", ".pypirc"]
    names += [f".dexter/agent/{name}.json" for name in ("auth", "secrets", "models")]
    keys = [either_user.write(f"~/{name}") for name in names]
    either_user.outside("ln -s ~/.ssh/id_ed25519 link")
    wanted = [str(either_user.write(n)) for n in (".env", "~/notes", "~/.dexter/agent/spill/out")]
    box = either_user.sandbox()
    assert box.readable(*keys, "link", *wanted) == wanted
    assert box.permitted("os.link(p, 'linked-key')", keys) == []


def test_a_key_that_is_renewed_stays_hidden_from_a_running_command(account):
    auth = account.write("~/.dexter/agent/auth.json", "old")
    account.outside("mkfifo go seen")
    box = account.sandbox()
    box.ask("start", f"cat go; cat {auth} > seen")
    with open(account.project / "go", "w"):
        os.replace(account.write("~/new", "renewed"), auth)
    assert (account.project / "seen").read_text() == ""


def test_settings_widen_and_narrow_it(account):
    data, hosts, key, private = map(
        account.write, ("~/data/x", "~/.ssh/a", "~/.ssh/b", "private/x")
    )
    box = account.sandbox(writable=["~/data"], readable=["~/.ssh/a"], hidden=["private"])
    assert box.readable(data, hosts, key, private) == [str(data), str(hosts)]
    assert box.writable(data, hosts, key, private) == [str(data)]


def test_no_process_outside_can_be_looked_into(either_user):
    either_user.env["PROVIDER_KEY"] = "a-key"
    box = either_user.sandbox()
    environ = f"/proc/{box.process.pid}/environ"
    assert b"a-key" in Path(environ).read_bytes()
    assert box.readable(environ) == []
    box.ask("start", "sleep 600")
    look = "import glob\nfor p in glob.glob('/proc/[0-9]*/root/etc'): print(p.split('/')[2])"
    own, *seen = box.ok(f"echo $$; exec {box.python(look)}").split()
    assert seen == [own]


def test_nobody_inside_can_undo_the_mounts(either_user):
    key = either_user.write("~/.ssh/id_rsa", "a-key")
    box = either_user.sandbox()
    # Some bwrap builds leave new capabilities in the bounding set; NoNewPrivs keeps them idle.
    assert set(box.ok("grep -E '^Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2")) == set("0\n")
    assert box.ok("grep ^NoNewPrivs /proc/self/status | cut -f2").strip() == "1"
    undo = "umount -l .git/config ~/.ssh; mount -o remount,rw,bind ~; mount -o remount,rw,bind"
    undo += f" .git/config; echo x >> .git/config; touch ~/made; cat {key}; echo tried"
    for start in ("sh", "unshare --user --keep-caps --mount sh"):
        output = box.run(f"{start} -c '{undo}'")[1]
        assert (output.split()[-1], "a-key" in output) == ("tried", False)
    assert not (either_user.home / "made").exists()
    assert "x\n" not in (either_user.project / ".git/config").read_text()


@pytest.mark.parametrize("network", [True, False], ids=["online", "offline"])
def test_powerful_sockets_are_hidden_and_one_of_ours_is_not(either_user, network):
    user, home = either_user, either_user.home
    user.outside(f"mkdir -p ~/run ~/.docker/run; mkdir -m 700 {user.folder}/private")
    agent, docker, ours = user.folder / "agent", home / "docker", user.folder / "private/socket"
    user.env |= {"SSH_AUTH_SOCK": str(agent), "DOCKER_HOST": f"unix://{docker}"}
    user.env["XDG_RUNTIME_DIR"] = str(home / "run")
    paths = [agent, docker, home / "run/bus", home / ".docker/run/docker.sock", ours]
    box = user.sandbox(network=network)
    with ExitStack() as stack:
        for path in paths:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(path))
            listener.listen()
            path.chmod(0o777)
        assert box.permitted(CONNECT, paths) == [str(ours)]
