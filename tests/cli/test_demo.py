import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.builds import checkpoints, undisturbed
from tests.support.command import DEXTER, dexter, json_lines, start
from tests.support.pid_files import running
from tests.support.repos import write
from tests.support.waiting import wait_until
from tests.support.web import Served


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

    [trail] = scratch.glob("*/home/.dexter/agent/trails/*/entries.jsonl")
    meant = [entry.get("shouldFailFor") for entry in json_lines(trail.read_text())]
    assert list(filter(None, meant)) == ["count", "count", "top", "top", "count", "top"]

    monkeypatch.delenv("GIT_DIR")
    shutil.rmtree(extension.parent)
    monkeypatch.setenv("PATH", str(Path(DEXTER).parent), prepend=":")
    advice = re.search(r"Try:\n\n(.*?)\n\n", done.stdout, re.DOTALL)[1]
    typed = subprocess.run(["sh", "-ec", advice], capture_output=True, text=True, check=True)
    assert typed.stdout.startswith("6 sh\n5 words\n")
    assert checkpoints("main", cwd=next(scratch.glob("*/wordtool"))) == undisturbed(2)


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.long)]
)
def test_on_the_page_only_the_browser_is_the_users_and_no_run_outlives_it(
    ending, tmp_path, monkeypatch
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("BROWSER", """sh -c 'echo "$HOME $0" > opened'""")
    before = list(Path.home().rglob("*"))
    with start("demo", "--web") as demo:
        try:
            web = Served(address := demo.stdout.readline().decode().strip())
            trail = address.partition("#/run?trail=")[2]
            assert "<html data-demo=" in web.request("GET", f"/?token={web.token}").text
            wait_until(
                lambda: re.search("I have read|What is a word", str(web.get("trail", id=trail)))
            )
            [record] = scratch.glob("*/home/.dexter/agent/services/loop-*.json")
            pid = json.loads(record.read_bytes())["pid"]
            assert running(pid)
        finally:
            demo.send_signal(ending)
        assert demo.communicate(timeout=30)[0] == b""
    wait_until(lambda: not running(pid))
    assert Path("opened").read_text() == f"{Path.home()} {address}\n"
    assert list(Path.home().rglob("*")) == before
    assert bool(os.listdir(scratch)) == (ending == signal.SIGKILL)
