"""A worktree gets what git does not hold, and its commands run its own code."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import dexter as sdk
from dexter.swarm.worktrees import suggestion
from dexter.system.errors import InputError
from tests.support.command import dexter
from tests.support.repos import commit, git, write
from tests.support.swarms import bash, by_prompt, parallel
from tests.support.worktrees import branches, changed_on, isolated, no_worktree_left

COMMIT = "git -c user.name=A -c user.email=a@example.invalid commit -q"
PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "shop"
version = "1"
scripts = {shop = "shop:main"}
"""
SHOP = "def main():\n    print('code of the {}')\n"
# What setuptools installs for a flat layout comes down to this.
FINDER = """\
import sys
from importlib.util import spec_from_file_location
from pathlib import Path
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        file = Path({root!r}, *name.split("."))
        for candidate in (file / "__init__.py", file.with_suffix(".py")):
            if name.split(".")[0] == "shop" and candidate.exists():
                return spec_from_file_location(name, candidate)
def install():
    sys.meta_path.append(Finder)
"""
CALL = "-c 'import shop; shop.main()'"


@pytest.fixture(autouse=True)
def base(project):
    return commit(project, {"a.txt": "old\n", "lock": "1\n", ".gitignore": ".venv\nbuilt/\n"})


def new_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


def activate(monkeypatch, venv):
    monkeypatch.setenv("VIRTUAL_ENV", str(venv))
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")


def pip_install(python):
    """With this environment's pip and hatchling, so offline."""
    options = "--quiet --no-index --no-deps --no-build-isolation --disable-pip-version-check"
    return f"PYTHONPATH={sysconfig.get_path('purelib')} {python} -m pip install {options} -e ."


def edit(folder):
    return f"sed -i.bak s/checkout/worktree/ {folder}/shop/__init__.py; cd /"


@pytest.mark.parametrize(
    "then", [":", f"git add -A; {COMMIT} -m All", "git add -f conf; rm .gitignore"]
)
async def test_copies_and_what_set_up_made_are_there_and_never_committed(server, settings, then):
    write(".env", "A=1\n"), write("conf/local.env", "B=2\n")
    setup = "mkdir built made; cat .env > built/out; echo > made/out"
    settings(worktree={"copy": [".env", "*/*.env", "missing", "a.txt"], "setup": setup})
    write("a.txt", "uncommitted\n")
    work = f"echo > conf/new; echo > made/new; echo > built/more; echo C=3 >> .env; {then}"
    result = await isolated(server, f"{work}; cat a.txt built/out conf/local.env")
    assert result.answer.split()[:3] == ["old", "A=1", "B=2"]
    names = git("log", "--format=", "--name-only", f"main..{result.branch}").split()
    assert set(names) - {".gitignore"} == {"conf/new", "made/new"}
    assert Path(".env").read_text() == "A=1\n"


async def test_a_copy_that_the_agent_forced_into_a_commit_leaves_the_history(server, settings):
    write(".env", "A=1\n")
    settings(worktree={"copy": [".env"]})
    commits = (f"echo > {n}; git add -f {n}; {COMMIT} -m {n}" for n in ("one", ".env", "two"))
    result = await isolated(server, "; ".join(commits))
    history = git("log", "--format=%s", "--name-only", f"main..{result.branch}")
    assert history.split() == ["work", "two", "one", "one"]


async def test_a_tracked_file_that_set_up_changed_is_work_only_if_changed_again(server, settings):
    settings(worktree={"setup": "echo 2 > lock; echo 2 > a.txt"})
    assert (await isolated(server)).branch is None
    assert changed_on((await isolated(server, "echo 3 > a.txt")).branch) == ["a.txt"]


@pytest.mark.parametrize(
    ("worktree", "told"),
    [
        ({"setup": "echo no such package; exit 7"}, "exited with 7 (no such package)"),
        ({"setup": "sleep 600", "setupTimeoutSeconds": 0.1}, "took over 0.1 s"),
    ],
)
async def test_a_failed_set_up_fails_the_task_before_any_request(server, settings, worktree, told):
    settings(worktree=worktree)
    result = await isolated(server)
    assert (result.status, server.requests, branches()) == ("failed", [], [])
    assert told in result.error
    assert no_worktree_left()


@pytest.mark.parametrize("worktree", [{"copy": ["../x"]}, {"copy": ["/x"]}, {"setUp": "make"}])
async def test_a_wrong_setting_is_refused(server, settings, worktree):
    settings(worktree=worktree)
    with pytest.raises(InputError, match="has a wrong value"):
        await isolated(server)


async def test_set_up_has_no_key_and_runs_in_the_sandbox(server, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-provider-key")
    monkeypatch.setenv("OTHER", "passed")
    settings(worktree={"setup": "echo $OTHER$OPENAI_API_KEY > seen; touch ~/escaped; :"})
    assert (await isolated(server, "cat seen", sandbox=True)).answer.split()[0] == "passed"
    assert not (Path.home() / "escaped").exists()


async def test_a_projects_set_up_needs_trust(server):
    commit(".", {".dexter/settings.json": json.dumps({"worktree": {"setup": "touch ran"}})})
    assert "ran" not in (await isolated(server, "ls")).answer
    assert "ran" in (await isolated(server, "ls", approve=True)).answer


async def test_a_link_is_copied_as_a_link_and_never_followed(server, settings, tmp_path):
    write(tmp_path / "outside/key", "secret")
    Path("folder").symlink_to(tmp_path / "outside")
    Path(".env").symlink_to("../outside/key")
    settings(worktree={"copy": [".env", "folder/key"]})
    result = await isolated(server, "readlink .env; ls")
    assert result.answer.split()[:3] == [str(tmp_path / "outside/key"), "a.txt", "lock"]


async def test_settings_are_suggested_from_the_lock_files(server, project):
    assert await suggestion(project) is None
    files = dict.fromkeys(["pnpm-lock.yaml", "package-lock.json", "uv.lock", ".env.example"], "")
    commit(project, files | {".gitignore": ".env\n"})
    write(".env")
    seen = []
    server.otherwise = "ok"
    await sdk.run(sdk.Task("work", isolation="worktree"), seen.append)
    setup = "pnpm install --frozen-lockfile && uv sync --frozen"
    assert f'"worktree": {{"setup": "{setup}", "copy": [".env"]}}' in seen[0].message


@pytest.mark.parametrize(("layout", "where"), [("src", ".venv"), (".", "../a venv")])
@pytest.mark.sampled(1)
def test_an_editable_install_runs_the_worktrees_code(server, project, monkeypatch, layout, where):
    venv = (project / where).resolve()
    commit(
        ".", {"pyproject.toml": PYPROJECT, f"{layout}/shop/__init__.py": SHOP.format("checkout")}
    )
    new_venv(venv)
    subprocess.run(pip_install(f"'{venv}/bin/python'"), shell=True, check=True)
    activate(monkeypatch, venv)
    ways = [
        "shop",
        f"python {CALL}",
        f"python -I {CALL}",
        "PYTHONPATH=x shop",
        f"'{venv}/bin/shop'",
    ]
    server.otherwise = by_prompt(
        parent=[parallel("child", isolation="worktree")],
        child=[bash("; ".join([edit(layout), *ways]))],
    )
    told = dexter("--sandbox", "--permissions", "unrestricted", "-p", "parent").stdout
    assert told.count("code of the worktree") == len(ways), told


async def test_an_install_in_the_worktree_leaves_the_users_venv_alone(
    server, settings, project, monkeypatch
):
    commit(".", {"pyproject.toml": PYPROJECT, "src/shop/__init__.py": SHOP.format("checkout")})
    packages = new_venv(project / ".venv")
    activate(monkeypatch, project / ".venv")
    settings(worktree={"setup": pip_install("python")})
    assert "code of the worktree" in (await isolated(server, f"{edit('src')}; shop")).answer
    assert not os.listdir(packages)


@pytest.mark.parametrize("python", ["python", "{venv}/bin/python", "$OLDPWD/.venv/bin/python"])
async def test_an_install_by_finder_gives_neither_old_nor_deleted_code(
    server, settings, project, monkeypatch, python
):
    commit(".", {"shop/__init__.py": SHOP.format("checkout"), "shop/gone.py": ""})
    packages, module = new_venv(project / ".venv"), "__editable___shop_1_finder"
    write(packages / f"{module}.py", FINDER.format(root=str(project)))
    write(packages / "__editable__.shop-1.pth", f"import {module}; {module}.install()")
    write(packages / "sitecustomize.py", "print('customized')")
    activate(monkeypatch, project / ".venv")
    settings(worktree={"copy": [".venv"]} if "OLDPWD" in python else {})
    python = python.format(venv=project / ".venv")
    checks = f"{python} {CALL}; {python} -c 'import shop.gone'"
    answer = (await isolated(server, f"rm shop/gone.py; {edit('.')}; {checks}")).answer
    assert answer.startswith("customized\ncode of the worktree")
    assert "No module named 'shop.gone'" in answer


async def test_an_install_by_a_tree_of_links_gives_the_worktrees_code(server, project, monkeypatch):
    """As setuptools makes it with `editable_mode=strict`, here for a namespace package."""
    commit(".", {"space/shop/__init__.py": SHOP.format("checkout")})
    tree = project / "built/__editable__.shop-1-py3-none-any"
    (tree / "space/shop").mkdir(parents=True)
    (tree / "space/shop/__init__.py").symlink_to(project / "space/shop/__init__.py")
    write(new_venv(project / ".venv") / "__editable__.shop-1.pth", f"{tree}\n")
    activate(monkeypatch, project / ".venv")
    check = "python -c 'from space import shop; shop.main()'"
    assert "code of the worktree" in (await isolated(server, f"{edit('space')}; {check}")).answer


async def test_search_paths_and_linked_packages_lead_to_the_worktree(
    server, settings, project, monkeypatch, tmp_path
):
    write("bin/tool", "#!/bin/sh\necho code of the checkout\n").chmod(0o755)
    module = "console.log('code of the checkout')\n"
    commit(".", {"src/shop/__init__.py": SHOP.format("checkout"), "packages/one/index.js": module})
    Path("node_modules").mkdir()
    Path("node_modules/relative").symlink_to("../packages/one")
    Path("node_modules/absolute").symlink_to(project / "packages/one")
    (tmp_path / "alias").symlink_to(project)
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}/alias/src")
    settings(worktree={"copy": ["node_modules"]})
    change = "sed -i.bak s/checkout/worktree/ bin/tool packages/one/index.js"
    node = "; ".join(f"node -e 'require(\"{name}\")'" for name in ("relative", "absolute"))
    result = await isolated(server, f"{change}; {node}; {edit('src')}; tool; python3 {CALL}")
    assert result.answer.count("code of the worktree") == 4


async def test_a_link_that_set_up_makes_into_the_checkout_is_told_of(server, settings, project):
    settings(worktree={"setup": f"ln -s {project}/node_modules ."})
    assert "lead into the checkout (node_modules)" in (await isolated(server)).notes[0]
