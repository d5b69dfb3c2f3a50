"""Many sandboxes, in several processes, on one repository."""

from concurrent.futures import ThreadPoolExecutor

GUARDED = (".git/commondir", ".git/config.worktree", ".git/hooks/x", ".dexter/settings.json")


def test_one_that_leaves_takes_no_guard_from_a_running_command(account):
    account.outside("rm -r .git/hooks; mkfifo go done")
    before = account.files()
    first, second = account.sandbox(), account.sandbox()
    writes = "".join(f"mkdir -p $(dirname {p}); touch {p} && echo {p}; " for p in GUARDED)
    second.ask("start", f"cat go; ({writes}) > done")
    with open(account.project / "go", "w"):
        first.close()
    assert (account.project / "done").read_text() == ""
    second.close()
    assert account.files() == before


def test_after_a_sigkill_git_works_and_the_next_one_clears_up(account, checkout):
    account.outside("rm -r .git/hooks", account.main)
    before, killed = account.files(), account.sandbox()
    killed.process.kill()
    killed.process.wait()
    assert account.files() != before
    assert account.outside("git fsck; git worktree prune -v; git status --porcelain") == ""
    account.sandbox().close()
    assert account.files() == before


def test_what_the_user_puts_in_a_placeholder_stays(account):
    box = account.sandbox()
    files = [account.write(name, "# mine") for name in (".dexter/a", ".git/config.worktree")]
    box.close()
    assert [file.read_text() for file in files] == ["# mine"] * 2


def test_a_placeholder_that_was_removed_comes_back(account):
    box = account.sandbox()
    account.outside("git clean -qfd; rm .git/commondir")
    assert box.writable(*GUARDED) == []


def test_other_worktrees_are_guarded_but_for_a_commands_own(account):
    earlier = account.worktree("earlier")
    main, linked = account.sandbox(), account.sandbox(earlier)
    account.worktree("later")
    pointers = [account.main / f".git/worktrees/{name}/commondir" for name in ("earlier", "later")]
    assert main.writable(*pointers) == linked.writable(*pointers) == []
    main.ok(f"git worktree add -q {account.folder}/own")
    main.ok(f"git -C {account.folder}/own commit -q --allow-empty -m Own; git worktree remove own")


def test_they_come_and_go_while_git_works_inside_and_outside(account):
    rounds, folders = 3, [account.main, *map(account.worktree, "abc")]

    def work(folder):
        for _ in range(rounds):
            box = account.sandbox(folder)
            box.ok("git commit -q --allow-empty -m Inside")
            assert box.writable(*(account.main / name for name in GUARDED[:3])) == []
            box.close()

    with ThreadPoolExecutor(len(folders)) as pool:
        working = [pool.submit(work, folder) for folder in folders]
        while not all(future.done() for future in working):
            account.outside("git worktree add -qd ../d; git config a.b c; git worktree remove ../d")
        for future in working:
            future.result()
    for folder in folders:
        assert account.outside("git rev-list --count HEAD", folder) == str(rounds + 1)
    assert [*account.home.rglob("config.worktree"), *account.home.glob("*/.dexter")] == []


def test_a_mount_that_lost_a_race_is_tried_again_but_no_command_is(account, bwrap):
    flaky = f'rm ~/race 2>/dev/null || exec {bwrap} "$@"; echo "bwrap: no mount" >&2; exit 1'
    account.write("~/bin/bwrap", f"#!/bin/sh\n{flaky}").chmod(0o755)
    account.env["PATH"] = f"{account.home}/bin:{account.env['PATH']}"
    box, race = account.sandbox(), account.write("~/race")
    assert box.run("echo bwrap: once >&2; echo once >> runs; exit 1") == (1, "bwrap: once\n")
    assert (race.exists(), (account.project / "runs").read_text()) == (False, "once\n")
