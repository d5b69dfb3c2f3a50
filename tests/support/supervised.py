"""A repository in which a build is about to write its code, and a git that can be held up."""

import shutil
from pathlib import Path

from tests.support.builds import CHECK, Builder, build, goal
from tests.support.repos import commit, git, write

# The plan is `WORD COUNT HOW`. At that call of that subcommand it makes the file `held`, and waits
# until the file has gone. A limit on file sizes ends git at its first write, with no cleaning up.
_GIT = """#!/bin/sh
read -r word count how < {folder}/plan
case " $* " in *" $word "*) ;; *) [ "$word" = any ] || exec {git} "$@" ;; esac
[ "$count" -gt 0 ] || exec {git} "$@"
if [ "$count" -gt 1 ]; then echo "$word $((count - 1)) $how" > {folder}/plan; exec {git} "$@"; fi
case $how in
  inside) (ulimit -c 0; ulimit -f 0; exec {git} "$@"); code=$?; [ $code -gt 128 ] || exit $code ;;
  after) {git} "$@"; code=$? ;;
esac
echo "none 0 none" > {folder}/plan
: > {folder}/held
while [ -e {folder}/held ]; do sleep 0.02; done
[ "$how" = before ] || exit $code
exec {git} "$@"
"""


class HeldGit:
    def __init__(self, folder, monkeypatch):
        self.held, self._plan = folder / "held", folder / "plan"
        self.at("none", 0, "none")
        # Apart from the plan, since the sandbox keeps folders on the PATH read-only.
        program(folder / "bin/git", _GIT.format(folder=folder, git=shutil.which("git")))
        monkeypatch.setenv("PATH", str(folder / "bin"), prepend=":")

    def at(self, word, count, how):
        self._plan.parent.mkdir(exist_ok=True)
        self._plan.write_text(f"{word} {count} {how}\n")


def program(path, text):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def ready_to_implement(server, project, cache):
    """The project becomes a build of alpha, paused after `tasks`, on top of `main`."""
    if not (made := cache.getbasetemp() / "ready-to-implement").exists():
        goal(folder := cache.mktemp("build"))
        write(folder / "test_a.py")
        commit(folder, {"app.py": "", "check.sh": f"{CHECK}\n", ".gitignore": "*.log\nlocal/\n"})
        server.otherwise = Builder()
        assert build("--no-sandbox", cwd=folder).returncode == 0
        tasks = git("log", "-F", "--grep=[checkpoint:tasks:1]", "--format=%H", cwd=folder)
        git("reset", "-q", "--hard", tasks, cwd=folder)
        folder.rename(made)
    shutil.copytree(made, project, dirs_exist_ok=True)
    server.requests.clear()
    server.otherwise = Builder()


def saved(path):
    """Each content that the file has under refs/dexter/saved/."""
    commits = git("log", "--glob=refs/dexter/saved/*", "--format=%H").split()
    holding = (c for c in commits if git("ls-tree", c, "--", path))
    return {git("show", f"{c}:{path}") for c in holding}


def put_aside(path):
    return {file.read_text().strip() for file in Path(".git").glob(f"dexter-kept-*/{path}")}
