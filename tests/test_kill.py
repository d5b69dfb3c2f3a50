"""SIGKILL at random instants. DEXTER_KILL_ROUNDS sets how many sessions are tried."""

import itertools
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from dexter.testing import Call, Reply
from tests.support.command import dexter, start
from tests.support.environment import OUTER
from tests.support.long_work import is_summary
from tests.support.transcripts import session_files
from tests.support.waiting import wait_until

ROUNDS = int(OUTER.get("DEXTER_KILL_ROUNDS", 4))
KILLS_A_SESSION = 3
CONTENT = "z" * 2000


class Endless:
    """A model that never finishes. Each command notes its number in the file `ran`."""

    def __init__(self, seed):
        self._chance, self._numbers = random.Random(seed), itertools.count()

    def __call__(self, request):
        if is_summary(request):
            return Reply("notes " * 40, pause_seconds=0.002)
        calls = [self._call() for _ in range(self._chance.randint(1, 3))]
        return Reply("y" * 1500, calls, piece_chars=500, pause_seconds=0.001)

    def _call(self):
        number = next(self._numbers)
        note = f"echo {number} >> ran; : call {number};"
        return self._chance.choice(
            [
                Call("bash", {"command": f"{note} seq 500"}),
                Call("bash", {"command": f"{note} sleep 300 & sleep 0.02"}),
                Call("bash", {"command": f"{note} (trap '' TERM HUP; sleep 300) &"}),
                Call("bash", {"command": f"{note} sleep 300", "background": True}),
                Call("write", {"path": "written", "content": f"{number:08}{CONTENT}"}),
            ]
        )


def live_processes():
    """Each as its id, its parent's id and its working directory. A zombie has no directory."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = (folder / "stat").read_bytes().rpartition(b")")[2].split()[1]
            yield int(folder.name), int(parent), (folder / "cwd").readlink()


@pytest.fixture
def left(project):
    """A function that lists what still runs in the project, or is among the given ids."""

    def find(ids=()):
        found = {pid for pid, _, cwd in live_processes() if cwd == project or pid in ids}
        return found - {os.getpid()}

    yield find
    for pid in find():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")
@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.sampled(2)
def test_d12_after_any_kill_the_session_resumes_no_call_reruns_and_no_process_is_left(
    server, agent_dir, project, left, seed
):
    chance, ran = random.Random(seed), project / "ran"
    flags = ["-c", "--model", chance.choice(["scripted/model", "scripted-anthropic/model"])]
    server.install(agent_dir, contextWindow=6000)
    server.otherwise = Endless(seed)
    ran.touch()
    heard = []
    for kill in range(KILLS_A_SESSION):
        # The instant is counted from a request, so that a slow machine still meets every phase.
        prompt, requests = f"prompt {kill}.", len(server.requests)
        due = requests + chance.choice([0, 1, 2, 4, 8, 12])
        delay = chance.uniform(0, 0.05 if due > requests else 0.4)
        with start(*flags, "-p", prompt, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda p=process, due=due: len(server.requests) >= due or p.poll())
                children = [pid for pid, parent, _ in live_processes() if parent == process.pid]
                time.sleep(delay)
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
        wait_until(lambda children=children: not left(children))
        if any(prompt.encode() in request.body for request in server.requests[requests:]):
            heard.append(prompt)

    before = ran.read_text()
    server.otherwise = "done"
    resumed = dexter(*flags, "-p", "finish")
    assert (resumed.returncode, resumed.stdout) == (0, "done\n"), resumed.stderr
    assert all(prompt.encode() in server.requests[-1].body for prompt in heard)
    assert ran.read_text() == before
    (transcript,) = session_files(agent_dir)
    recorded = set(re.findall(r": call (\d+);", transcript.read_text(errors="replace")))
    runs = Counter(before.split())
    assert set(runs.values()) <= {1} and runs.keys() <= recorded
    assert all(file.read_text()[8:] == CONTENT for file in project.glob("written"))
