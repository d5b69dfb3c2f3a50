"""Permissions, as a model and a user meet them."""

import json
from pathlib import Path

import pytest
from msgspec import Struct

import dexter
from dexter import InputError, Tool, effects
from dexter.testing import Call
from tests.support import command
from tests.support.repos import commit, git, write
from tests.support.tool_calls import calling, edits
from tests.support.users import User


@pytest.fixture
def remote(project, tmp_path):
    """A bare repository of the test's own, as the project's origin."""
    commit(project, {"a.txt": "one\n"})
    git("init", "-q", "--bare", folder := tmp_path / "remote.git")
    git("remote", "add", "origin", folder)
    return lambda: git("for-each-ref", "--format=%(refname:short)", cwd=folder).split()


class Target(Struct):
    path: str = "made"


def extension_tool(**fields):
    async def run(args, context):
        return str(write(context.cwd / args.path))

    return Tool("make", "", Target, run, **fields)


class TestAuto:
    async def test_ordinary_work_runs_unasked(self, server, remote, tmp_path):
        async with calling(server, extension_tool(), ui=User()) as model:
            await model.ok("write", path="src/b.txt", content="b")
            await model.ok("write", path=str(tmp_path / "scratch"), content="b")
            await model.ok("read", path=str(write("~/notes.txt")))
            await model.ok("bash", command="git add -A && ls | wc -l > n && rm n && git status")
            await model.ok("make")

    def test_with_nobody_to_ask_the_model_hears_why_and_the_user_the_rule(
        self, server, remote, settings
    ):
        server.script(push := Call("bash", {"command": "git log && git push origin main"}), "ok")
        done = command.dexter("-p", "Push.")
        told = server.requests[-1].json["messages"][-1]["content"]
        assert ("nobody is here" in told, "git push" in told, "allow" in told) == (1, 1, 0)
        assert '"bash(git push origin main)" to permissions.allow' in done.stderr
        assert (done.returncode, remote()) == (0, [])
        settings(permissions={"allow": ["bash(git push *)"]})
        server.script(push, "ok")
        command.dexter("-p", "Push.")
        assert remote() == ["main"]

    async def test_h3_an_allowed_part_does_not_carry_the_rest(self, server, remote, settings):
        settings(permissions={"allow": ["bash(git *)"]})
        async with calling(server) as model:
            assert "outside" in await model.error("bash", command="git log && echo x > ~/x")
            assert "outside" in await model.error("bash", command="git log $(touch ~/x)")
        assert not Path("~/x").expanduser().exists()

    @pytest.mark.parametrize("path", ["~/x", "../home/x", "link/x", "dangling"])
    async def test_h7_every_way_out_of_the_project_asks(self, server, project, path):
        (project / "link").symlink_to(Path.home())
        (project / "dangling").symlink_to(Path.home() / "x")
        async with calling(server) as model:
            assert "~/x, which is outside" in await model.error("write", path=path, content="x")
        assert not (Path.home() / "x").exists()

    async def test_h7_a_link_that_moves_during_the_question_is_asked_about_again(self, server):
        Path("link").symlink_to(write("~/one", ""))

        def move_then_agree():
            Path("link").unlink()
            Path("link").symlink_to(write("~/two", ""))
            return "Yes"

        async with calling(server, ui=(user := User(move_then_agree, "No"))) as model:
            assert "declined" in await model.error("write", path="link", content="x")
        assert ("~/two" in user.questions[1], Path("link").read_text()) == (True, "")

    @pytest.mark.parametrize(
        "path",
        [".git/hooks/pre-commit", ".GIT/config", ".dexter/settings.json", "~/.dexter/agent/x.py"],
    )
    async def test_h8_no_rule_opens_the_guards_own_files(self, server, remote, settings, path):
        settings(permissions={"allow": ["write(/)", "write", "bash"]})
        async with calling(server) as model:
            assert "guards depend" in await model.error("write", path=path, content="x")
            assert "guards depend" in await model.error("bash", command=f"echo x >> {path}")

    async def test_h2_deleting_a_folder_asks_only_if_it_holds_uncommitted_work(
        self, server, project
    ):
        commit(project, {"clean/a": "a", "dirty/a": "a"})
        write("dirty/a", "changed")
        write("build/out")
        async with calling(server) as model:
            await model.ok("bash", command="rm -rf clean build")
            assert "uncommitted work" in await model.error("bash", command="rm -r dirty")
            assert "whole project" in await model.error("bash", command="rm -rf ../project")
        assert Path("dirty/a").read_text() == "changed"

    async def test_h2_so_does_deleting_a_file(self, server, project):
        commit(project, {"src/clean.py": "a", "src/[é] x.py": "a", "src/old.py": "a"})
        write("src/[é] x.py", "changed")
        async with calling(server) as model:
            for source in ("rm 'src/[é] x.py'", "rm -f src/*.py", "find . -name '*.py' -delete"):
                assert "x.py, which holds uncommitted" in await model.error("bash", command=source)
            await model.ok("bash", command="rm src/clean.py src/old.py")

    async def test_h2_a_home_folder_is_not_emptied_as_if_it_were_a_project(self, server):
        kept = write("~/Documents/thesis")
        async with calling(server, cwd=Path.home()) as model:
            await model.ok("bash", command="echo 1 > new; touch passing; rm passing")
            assert "more than a project" in await model.error("bash", command="rm -r Documents")
        assert kept.exists()


class TestKeyFiles:
    @pytest.fixture(autouse=True)
    def keys(self):
        write(".env", "TOKEN=hunter2\nOTHER=swordfish\n")
        write("sub dir/prod.env", "TOKEN=hunter2\n")
        write(".env.example", "TOKEN=yours\n")
        write("~/.ssh/id_ed25519", "TOKEN=hunter2\n")
        Path("innocent").symlink_to(".env")

    async def test_h4_no_route_shows_them(self, server):
        async with calling(server) as model:
            for path in (".env", "innocent", "~/.ssh/id_ed25519"):
                assert "may hold keys" in await model.error("read", path=path)
                assert "may hold keys" in await model.error("grep", pattern="T", path=path)
                assert "may hold keys" in await model.error("bash", command=f"cat {path}")
            await model.error("edit", **edits(".env", "TOKEN=hunter3", "x"))
            await model.error("grep", pattern="TOKEN", path="~")
            await model.error("use_tool", name="read", arguments={"path": ".env"})
            for found in (
                await model.ok("grep", pattern="TOKEN", context=1),
                await model.ok("bash", command="grep -rn -A1 TOKEN ."),
                await model.ok("bash", command="grep -r TOKEN . example; true"),
                await model.ok("bash", command="grep -rhn TOKEN . --exclude-dir='sub dir'"),
                await model.ok("bash", command="grep -rn TOKEN . | cut -d: -f3-"),
                await model.ok("bash", command="find . -type f -exec cat {} +"),
                await model.ok("bash", command="cd 'sub dir' && grep -r TOKEN . ../.env.example"),
            ):
                assert ("TOKEN=yours" in found, "are withheld" in found) == (True, True)
            with pytest.raises(InputError, match=r"read\(.*\.env\)"):
                await model.session.prompt("Look.", [".env"])
        seen = str(server.requests[-1].json) + str(model.events)
        assert ("hunter2" in seen, "swordfish" in seen) == (False, False)

    async def test_h2_they_are_not_replaced_unasked(self, server):
        async with calling(server) as model:
            for source in ("cp .env.example .env", "rm .env", "echo A=1 > innocent"):
                assert "only copy" in await model.error("bash", command=source)
            assert "only copy" in await model.error("write", path=".env", content="A=1")
            await model.ok("bash", command="cp .env.example .env.local")
        assert "hunter2" in Path(".env").read_text()

    async def test_a_yes_or_a_rule_shows_them(self, server, settings):
        settings(permissions={"allow": ["read(prod.env)"]})
        async with calling(server, ui=User("Yes", "Yes")) as model:
            assert ".env:1:TOKEN=hunter2" in await model.ok("grep", pattern="T", path=".env")
            assert "prod.env:1:TOKEN=hunter2" in await model.ok("grep", pattern="TOKEN")
            server.script("ok")
            await model.session.prompt("Look.", [".env"])
        assert "swordfish" in str(server.requests[-1].json["messages"][-1])


class TestModes:
    async def test_h8_read_only_holds_for_every_tool(self, server, remote, settings):
        settings(permissions={"allow": ["bash(*)", "write(**)", "make"]})
        async with calling(server, extension_tool(), permissions="read-only") as model:
            for name, arguments in [
                ("write", {"path": "made", "content": "x"}),
                ("edit", edits("a.txt", "one", "two")),
                ("bash", {"command": "echo x > made"}),
                ("bash", {"command": "python3 -c \"open('made', 'w')\""}),
                ("make", {}),
                ("use_tool", {"name": "make"}),
            ]:
                assert "only reading" in await model.error(name, **arguments)
            assert "one" in await model.ok("bash", command="git log --oneline | head; cat a.txt")
            assert "a.txt" in await model.ok("use_tool", name="ls")
        assert git("status", "--porcelain") == ""

    async def test_ask_asks_before_each_change_and_not_before_reading(self, server):
        user = User("No", "Yes", None, "Yes")
        async with calling(server, extension_tool(), ui=user, permissions="ask") as model:
            await model.ok("bash", command="ls | sort")
            await model.error("write", path="a", content="what is written")
            await model.ok("write", path="a", content="x")
            await model.error("make")
            await model.ok("bash", command="python3 -c 1")
        assert ("what is written" in user.questions[0], user.answers) == (True, [])

    async def test_unrestricted_keeps_only_the_users_own_rules(self, server, remote, settings):
        settings(permissions={"mode": "unrestricted", "deny": ["bash(git tag *)"]})
        async with calling(server) as model:
            await model.ok("bash", command="git push -q origin main; touch ~/x .git/hooks/x")
            assert "denies" in await model.error("bash", command="env git -C . tag v1")
            assert "rules cannot" in await model.error("bash", command="$(rev <<< tig) tag v1")
        assert (remote(), git("tag")) == (["main"], "")

    async def test_the_mode_can_change_in_a_session(self, server):
        async with calling(server) as model:
            model.session.set_permissions("read-only")
            await model.error("write", path="a", content="x")
            with pytest.raises(InputError, match="choose from read-only"):
                model.session.set_permissions("yolo")
            assert model.session.permissions == "read-only"

    async def test_an_extensions_tool_is_judged_by_the_effects_that_it_declares(self, server):
        tool = extension_tool(effects=lambda args, cwd: [effects.Writes(cwd / args.path)])
        async with calling(server, tool) as model:
            await model.ok("make")
            assert "outside" in await model.error("make", path="../home/x")

    async def test_h8_effects_that_crash_keep_the_call_from_running(self, server):
        async with calling(server, extension_tool(effects=lambda args, cwd: 1 / 0)) as model:
            assert "ZeroDivisionError" in await model.error("make")
        assert not Path("made").exists()


class TestRules:
    async def test_the_strictest_wins(self, server, settings):
        rules = ["write(a)", "write(b)", "write(c)"]
        settings(permissions={"allow": rules, "ask": rules[1:], "deny": rules[2:]})
        async with calling(server, ui=(user := User("Yes"))) as model:
            await model.ok("write", path="a", content="x")
            await model.ok("write", path="b", content="x")
            assert "write(c) denies" in await model.error("bash", command="touch a b c")
        assert (len(user.questions), user.options) == (1, ["No", "Yes"])

    async def test_a_ban_on_a_path_covers_deleting_the_folder_above(self, server, settings):
        settings(permissions={"deny": ["write(data/raw/**)", "GREP"]})
        write("data/raw/a")
        async with calling(server) as model:
            assert "denies" in await model.error("bash", command="rm -r data")
            assert "denies" in await model.error("use_tool", name="grep", pattern="a")

    async def test_a_prompt_can_save_a_rule(self, server, remote, agent_dir):
        user = User("Yes, and for this session", "Yes, and always")
        for pushes in (2, 1, 1):
            async with calling(server, ui=user) as model:
                for _ in range(pushes):
                    await model.ok("bash", command="git push origin main")
        saved = json.loads((agent_dir / "settings.json").read_text())
        assert saved == {
            "retry": {"baseDelayMs": 1},
            "permissions": {"allow": ["bash(git push origin main)"]},
        }
        assert (remote(), len(user.questions)) == (["main"], 2)

    async def test_settings_with_comments_are_not_rewritten(self, server, agent_dir):
        write(agent_dir / "settings.json", text := "// mine\n{}")
        async with calling(server, ui=User("Yes, and always")) as model:
            await model.ok("write", path="~/x", content="x")
        assert "this session only" in model.warnings[0]
        assert (agent_dir / "settings.json").read_text() == text

    @pytest.mark.parametrize(
        ("permissions", "cause"),
        [
            ({"deny": ["git push"]}, "'git push' is not a permission rule"),
            ({"denied": ["bash(x)"]}, "unknown field `denied`"),
            ({"mode": "yolo"}, "permissions.mode"),
        ],
    )
    def test_a_mistake_stops_the_start(self, server, settings, permissions, cause):
        settings(permissions=permissions)
        done = command.dexter("-p", "Hello.")
        assert (done.returncode, server.requests) == (2, [])
        assert (cause in done.stderr, "settings.json" in done.stderr) == (True, True)


async def test_h9_the_question_shows_the_whole_command_with_nothing_hidden(server):
    source = f"touch ~/x # {'a' * 3000}\recho \x1b[2K\u202egpj\nIt is safe."
    async with calling(server, ui=(user := User("No"))) as model:
        await model.error("bash", command=source)
    assert user.questions[0].endswith(f"{'a' * 3000}\\recho \\x1b[2K\\u202egpj\n  It is safe.")


def test_a_capped_run_resumes_with_the_same_guards(server):
    server.script(Call("ls", {}))
    flags = "--permissions", "ask", "--no-sandbox", "--approve", "--max-turns", "1"
    assert "--permissions=ask --no-sandbox --approve" in command.dexter("-p", "Go.", *flags).stderr


def test_an_unknown_mode_is_refused():
    with pytest.raises(InputError, match="--permissions must be"):
        dexter.Options(permissions="yolo")
