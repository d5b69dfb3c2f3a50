import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.builds import checkpoints, undisturbed
from tests.support.command import DEXTER, dexter
from tests.support.repos import write


def test_it_plays_a_real_build_apart_from_all_that_is_the_users(server, tmp_path, monkeypatch):
    (scratch := tmp_path / "a scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "home" / "mine.git"))
    extension = write("~/.dexter/agent/extensions/mine.py", "raise SystemExit('It was loaded.')\n")
    before = {path: path.stat().st_mtime_ns for path in Path.home().rglob("*")}

    done = dexter("demo")

    assert done.returncode == 0, done.stderr
    assert "scripted model" in done.stderr.partition("\n")[0]
    assert "2 of 2 proven" in done.stdout and "The model was scripted" in done.stdout
    assert "`sh tests/top.sh` exited with 1" in done.stderr
    assert {path: path.stat().st_mtime_ns for path in Path.home().rglob("*")} == before
    assert (server.requests, os.listdir()) == ([], [])

    monkeypatch.delenv("GIT_DIR")
    shutil.rmtree(extension.parent)
    monkeypatch.setenv("PATH", str(Path(DEXTER).parent), prepend=":")
    advice = re.search(r"Try:\n\n(.*?)\n\n", done.stdout, re.DOTALL)[1]
    typed = subprocess.run(["sh", "-ec", advice], capture_output=True, text=True, check=True)
    assert typed.stdout.startswith("6 sh\n5 words\n")
    assert checkpoints("main", cwd=next(scratch.glob("*/wordtool"))) == undisturbed(2)
