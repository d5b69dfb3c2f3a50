"""Real sandboxes in processes of their own, as root and as an ordinary user."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

import dexter
from tests import support
from tests.support import peers
from tests.support.environment import OUTER

AS_NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]


@pytest.fixture(autouse=True)
def bwrap():
    if sys.platform != "linux":
        pytest.skip("bubblewrap is for Linux")
    return peers.program("bwrap")


@pytest.fixture(scope="session")
def open_copy():
    """Our code where any user can read it, since the checkout may lie in root's home."""
    with tempfile.TemporaryDirectory(prefix="sandbox-code-") as name:
        for package in (dexter, msgspec):
            shutil.copytree(package.__path__[0], Path(name, package.__name__))
        shutil.copy(Path(support.__file__).with_name("sandbox_host.py"), name)
        shutil.copy(peers.program("bwrap"), name)
        subprocess.run(["chmod", "-R", "a+rX", name], check=True)
        yield Path(name)


class Host:
    """The test's end of tests/support/sandbox_host.py."""

    def __init__(self, process, python):
        self.process, self._python = process, python
        assert process.stdout.readline() == '"ready"\n'

    def ask(self, *request):
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def run(self, source, seconds=60):
        return tuple(self.ask("run", source, seconds))

    def ok(self, source):
        code, output = self.run(f"set -e; {source}")
        assert code == 0, output
        return output.strip()

    def python(self, source):
        return shlex.join([self._python, "-ISc", source])

    def permitted(self, statement, paths):
        """Those of the paths on which the statement works, with the path as `p`."""
        lines = ["import os, socket", f"for p in {list(map(str, paths))}:", f" try: {statement}"]
        lines += [" except OSError: pass", " else: print(p)"]
        return self.ok(self.python("\n".join(lines))).splitlines()

    def writable(self, *paths):
        """For commands, which must agree with the file tools."""
        write = "os.makedirs(os.path.dirname(p) or '.', exist_ok=True); open(p, 'a').close()"
        for_tools = [str(path) for path in paths if not self.ask("refusal", "Writes", path)]
        assert self.permitted(write, paths) == for_tools
        return for_tools

    def readable(self, *paths):
        for_tools = [str(path) for path in paths if not self.ask("refusal", "Reads", path)]
        assert self.permitted("open(p).read() or os.close(-1)", paths) == for_tools
        return for_tools

    def close(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


class Account:
    """A user with a throw-away home, in which `project` is a checkout of `main`'s repository."""

    def __init__(self, folder, prefix, code, stack):
        self.folder, self.home = folder, folder / "home"
        self.main = self.project = self.home / "my project"
        self._prefix, self._code, self._stack = prefix, code, stack
        self.env = {"HOME": str(self.home), "PATH": f"{code}:{os.environ['PATH']}"}
        self.python = self._find_python()
        self.outside("mkdir -p home/.dexter/agent", folder)
        self.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.invalid\n")
        self.write("a.txt")
        self.outside("git init -qb main && git add -A && git commit -qm First")

    def _find_python(self):
        for python in (sys.executable, "/usr/bin/python{}.{}".format(*sys.version_info)):
            trial = [*self._prefix, "/bin/sh", "-c", '"$0" -c ""', python]
            if subprocess.run(trial, capture_output=True, cwd="/").returncode == 0:
                return python
        return (pytest.fail if OUTER.get("CI") else pytest.skip)("only root can run this Python")

    def outside(self, source, cwd=None):
        argv = [*self._prefix, "/bin/sh", "-ec", source]
        cwd = cwd or self.project
        done = subprocess.run(argv, cwd=cwd, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, name, text="text\n"):
        path = self.project / str(name).replace("~", str(self.home))
        folder, file, content = map(shlex.quote, (str(path.parent), str(path), text))
        self.outside(f"mkdir -p {folder}; printf %s {content} > {file}", self.folder)
        return path

    def worktree(self, name):
        self.outside(f"git worktree add -q ../{name}", self.main)
        return self.home / name

    def sandbox(self, cwd=None, **settings):
        process = subprocess.Popen(
            [*self._prefix, self.python, self._code / "sandbox_host.py", json.dumps(settings)],
            cwd=cwd or self.project,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        return Host(self._stack.enter_context(process), self.python)

    def files(self):
        return {path: path.lstat().st_mode for path in self.home.rglob("*")}


@pytest.fixture
def account(request, open_copy):
    """Whoever runs the tests, unless the test asks for `root` or `ordinary`."""
    wanted, is_root = getattr(request, "param", None), os.getuid() == 0
    if wanted == "root" and not is_root:
        pytest.skip("the tests do not run as root")
    prefix = AS_NOBODY if wanted == "ordinary" and is_root else []
    with tempfile.TemporaryDirectory(prefix="sandbox-") as name, ExitStack() as stack:
        if prefix:
            os.chown(name, 65534, 65534)
        yield Account(Path(name).resolve(), prefix, open_copy, stack)


@pytest.fixture(params=["plain", "linked"])
def checkout(request, account):
    """The account's project, once as a linked worktree."""
    if request.param == "linked":
        account.project = account.worktree("linked")
    return account.project


def pytest_generate_tests(metafunc):
    if "either_user" in metafunc.fixturenames:
        metafunc.parametrize("account", ["root", "ordinary"], indirect=True)


@pytest.fixture
def either_user(account):
    """The account, once as root and once as an ordinary user."""
    return account
