"""What scripts are found to do. None is run."""

from pathlib import Path

import pytest

from dexter.guard.effects import Deletes, Reads, Runs, Writes
from dexter.guard.shell import effects_of, paths

ENV = {"HOME": "/home/a", "TOKEN": "s3cret value", "CODE": "ls; git push"}


@pytest.fixture
def found(project):
    return lambda source, kind: [e for e in effects_of(source, project, ENV) if type(e) is kind]


@pytest.fixture
def named(found, project):
    """The paths of one kind of effect, relative if they are in the project."""
    return lambda source, kind: [
        str(effect.path).removeprefix(f"{project}/") for effect in found(source, kind)
    ]


@pytest.mark.parametrize(
    "place",
    [
        *("a && @ || b", "a | @", "(@)", "{ @; }", "! @", "@ &", "f() { @; }", "time { @; }"),
        *("if @; then a; fi", "if a; then b; elif c; then d; else @; fi", "while a; do @; done"),
        *("for x in $(@); do a; done", "for ((i=0; i<$(@); i++)); do a; done"),
        *("case $(@) in a) b;; esac", "case a in a) b;; *) @;; esac", "[[ -n $(@) ]]"),
        *("a $(@)", 'a "`@`"', "a `b` `@`", "a <(@)", "a > >(@)", "x=$(@)", "x=(a $(@))"),
        *("a ${x:-`@`}", "a ${x%$(@)}", "a $((1 + $(@)))", "export x=$(@)", "(a) < $(@)"),
        *("a <<E\n`@`\nE", "a <<-E\n\t$(@)\n\tE", "a <<E && @\nb\nE", "a <<E 2>&1 | @\nb\nE"),
        *("a <<'E'; @\nb\nE", "a <<< $(@)", "a\n\\@", "a | b | c\n@ && d > e", "a # b\n@"),
        *("env A=1 @", "sudo -u a @", "timeout -s 9 5 @", "nohup nice -n 1 @", "exec @"),
        *("uv run --with a @", "npx -y @", "watch -n 1 @", "find . -exec @ \\;", "env -S '@'"),
        *("sh -ec '@'", "eval '@'", "bash <<E\n@\nE", "echo '@' | sh", "cat <<E | sh\n@\nE"),
    ],
)
def test_h3_a_command_is_found_wherever_it_is(found, place):
    runs = found(place.replace("@", "git push"), Runs)
    assert Runs(("git", "push"), risk="pushes to a remote") in runs


@pytest.mark.parametrize(
    "source", ["echo 'git push'", "a # git push", "a <<'E'\n$(git push)\nE", 'a "\\$(git push)"']
)
def test_h3_text_is_not_a_command(found, source):
    assert [run.risk for run in found(source, Runs)] == [""]


def test_words_leave_out_the_folder_and_gits_own_options(found):
    [run] = found("/usr/bin/git -C . --no-pager log 'a b'", Runs)
    assert run == Runs(("git", "log", "a b"), changes=False, stem=2)


@pytest.mark.parametrize(
    "source",
    [
        *("a $TOKEN", 'a "${TOKEN%e}"', "x=$TOKEN; a $x", "$TOKEN", 'sh -c "a $TOKEN"'),
        *("echo $TOKEN | xargs a", "for x in $TOKEN; do a $x; done", "a $(basename $TOKEN)"),
        *('find . -name "$TOKEN" -exec a {} +', 'fd . "$TOKEN" -x a', 'a $(tr a b <<< "$TOKEN")'),
    ],
)
def test_values_from_the_environment_are_never_shown(found, source):
    assert "s3cret" not in repr(found(source, Runs))


@pytest.mark.parametrize(
    ("source", "deleted"),
    [
        ("rm -rf ~/a $HOME/b '~'", ["/home/a/a", "/home/a/b", "~"]),
        ("d=/srv; rm -- $d/{a,b} -c", ["/srv/a", "/srv/b", "-c"]),
        ("cd /usr && rm a; cd -; rm b", ["/usr/a", "b"]),
        ("(cd /usr); cd /usr | a; rm a", ["a"]),
        ("pushd /usr; rm a; popd; rm b", ["/usr/a", "b"]),
        ("cd /missing; rm a", ["/missing/a", "a"]),
        ("cd /missing || exit; rm a", ["/missing/a"]),
        ("if a; then cd /usr; fi; rm a", ["/usr/a", "a"]),
        ("env -C /usr rm a; rm b", ["/usr/a", "b"]),
        ('f() { rm "$1"; }; f /a; f /b', ["/a", "/b"]),
        ("sh -c 'rm \"$1\"' sh /a", ["/a"]),
        ('rm -r "$(mktemp -d)" "$(pwd)/a"', ["/tmp/tmp.…", "a"]),
        ("ls -d /usr | xargs rm", ["/usr"]),
        ("find /missing -type f | xargs -I{} rm {}", ["/missing"]),
        ("find ~/a -exec sh -c 'rm {}' \\;", ["/home/a/a"]),
        ("fd . /srv -x sh -c 'rm {}'", ["/srv"]),
        ("rm -r missing/*", ["missing/*", "missing"]),
        ("git worktree remove -f /srv/a", ["/srv/a"]),
        ("ln -s /srv link; rm link/a", ["/srv/a"]),
    ],
)
def test_h2_deleted_paths_are_followed(named, source, deleted):
    assert named(source, Deletes) == deleted


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("a > b 2>> c &> d >&2 2>&- < e > /dev/null", ["b", "c", "d"]),
        ("cd /usr && a | b > c", ["/usr/c"]),
        ("{ cd /usr; } > a", ["a"]),
        ("cp a b /usr; mv c d", ["/usr/a", "/usr/b", "d", "c"]),
        ("sed -i -e s/a/b/ c; dd if=a of=~/b", ["c", "/home/a/b"]),
        ("git commit; git -C /usr commit", ["/usr"]),
    ],
)
def test_written_paths_are_followed(named, source, written):
    assert named(source, Writes) == written


@pytest.mark.parametrize(
    "source",
    [
        *("rm $UNSET/a", "a > $(b)", "cd $(a); rm b", "a | xargs rm", "$(a) b", "/bin/r? a"),
        *("git $(a)", "a | sh", 'eval "$CODE"', "read d; rm $d", "d=/; a && d=b; rm $d", "a ("),
        *("sh -c \"rm '$HOME'\"", 'sh -c "cd /tmp; rm $PWD"', 'eval "$(pyenv init -; a)"'),
        *("d=/; f() { local d=b; }; f; rm $d", "IFS=:; d=a:/b; rm $d", "a <<E\n E\n'\nE\nb #'"),
    ],
)
def test_what_cannot_be_known_is_opaque(found, source):
    assert any(run.opaque and run.risk for run in found(source, Runs))


def test_h4_globs_are_expanded_on_disk(named, project):
    (project / "deep").mkdir()
    for name in (".env", "a.txt", "deep/b.txt"):
        (project / name).touch()
    assert named("cat .e* '*'", Reads) == [".env", "*"]
    assert named("for f in *; do rm $f; done", Deletes) == ["a.txt", "deep"]
    assert named("find . -name '*.txt' -delete", Deletes) == ["a.txt", "deep/b.txt", "*.txt"]


def test_a_glob_past_the_limit_stands_for_its_folder(found, project, monkeypatch):
    monkeypatch.setattr(paths, "MAX_LISTED", 2)
    for name in "abc":
        (project / name).touch()
    assert found("rm *", Deletes) == [Deletes(project)]


def test_h4_a_search_reads_below_its_folders_but_not_its_pattern(found, project):
    assert found("grep -rn -A 2 .env /usr", Reads) == [Reads(Path("/usr"), below=True)]
    assert found("rg key", Reads) == [Reads(project, below=True)]
    assert found("a | rg key", Reads) == []
    assert found("a | b && rg key", Reads) == [Reads(project, below=True)]


def test_h7_only_a_slash_or_dots_lead_through_a_link(named, project):
    (project / "link").symlink_to("/usr/bin")
    assert named("rm -r link link/ link/../a", Deletes) == ["link", "/usr/bin", "/usr/a"]


@pytest.mark.parametrize(
    ("source", "stem"),
    [
        *(("pytest -x", 1), ("npm publish a", 2), ("npm run build", 3), ("git commit -a", 2)),
        *(("git push a", 0), ("make", 0), ("npm publish --dry-run", 0), ("crontab -l", 0)),
        *(("docker compose down", 0), ("gh api a", 0), ("aws s3 cp s3://a b", 0)),
        *(("git reset --hard a", 3), ("git reset a", 0), ("curl a", 0), ("sudo -v", 0)),
    ],
)
def test_a_stem_names_no_more_than_the_action(found, source, stem):
    assert found(source, Runs)[0].stem == stem
