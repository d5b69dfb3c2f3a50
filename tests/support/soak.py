"""Many items under every kind of fault. It runs in a mount namespace of its own, on a small tmpfs
that it fills for a real ENOSPC: `unshare -rm python -m tests.support.soak FOLDER ITEMS SEED`."""

import ctypes
import errno
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from dexter.testing import ScriptedServer
from tests.support import roadmaps
from tests.support.command import dexter
from tests.support.mishaps import KINDS, NEVER_DONE, Mishaps
from tests.support.repos import commit, git
from tests.support.swarms import tree_of
from tests.support.waiting import wait_until

LONG = 50
"""From so many items on, hours are longer, and memory is judged."""
MOST_GROWTH_KB = 3000
HOUR_COST, DAY_TOKENS, ITEM_TOKENS = 0.6, 220_000, 60_000
_PR_SET_CHILD_SUBREAPER = 36
_SETTINGS = {"retry": {"baseDelayMs": 20, "maxAgentDelayMs": 200}, "httpIdleTimeoutMs": 1000}


class Soak:
    def __init__(self, folder, items, seed):
        self.folder, self.disk, self.items = folder, folder / "disk", items
        self.chance, self.agent = random.Random(seed), self.disk / "home/.dexter/agent"
        self.model = Mishaps(items, seed, self.kill_a_worker)
        self.hour, self.workers = (10, 14) if items >= LONG else (0.5, 1)
        self.loop, self.kept, self.starts, self.samples = None, set(), set(), {}
        self.endings = Counter()

    def run(self):
        self.disk.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "soak", self.disk], check=True)
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # every stray ends up ours
        for made in (self.agent, self.disk / "project", self.disk / "tmp"):
            made.mkdir(parents=True)
        os.environ.update(HOME=str(self.disk / "home"), TMPDIR=str(self.disk / "tmp"))
        os.chdir(self.disk / "project")
        (self.agent / "settings.json").write_text(json.dumps(_SETTINGS))
        roadmaps.plan(*self.model.roadmap())
        began = time.monotonic()
        with ScriptedServer() as self.server:
            self.server.install(self.agent, cost={"input": 3, "output": 15})
            self.server.otherwise = self.model
            self.disturbed(0.3, ["kill", "full disk"])
            self.episode("pause")  # the checkout is the user's again
            self.disturbed(0.5, ["kill"], "--worktree")
            self.episode("none", "--worktree", "--parallel", 2)
            promoted = dexter("timeline", "promote", "dex/keepalive")
            assert promoted.returncode == 0, promoted.stderr
        return self.judged() | {"seconds": round(time.monotonic() - began)}

    def disturbed(self, share, faults, *flags):
        """These faults, and in the long form seeded ones until that share is settled."""
        while faults or (self.items >= LONG and self.settled() < share * self.items):
            fault = faults.pop(0) if faults else self.chance.choice(["kill", "kill", "full disk"])
            self.episode(fault, *flags, "--parallel", self.chance.choice([1, 3]))
            if flags:
                self.kept.add(commit(".", {"users.txt": str(self.endings)}, "The user's"))

    def episode(self, fault, *flags):
        caps = {
            "--max-workers-per-hour": self.workers,
            "--max-cost-per-hour": HOUR_COST,
            "--max-tokens-per-day": DAY_TOKENS,
            "--max-item-tokens": ITEM_TOKENS,
            "--max-cost": 1000,
            "--check-timeout": "2s" if self.items >= LONG else "0.7s",
        }
        words = (*(f"{k}={v}" for k, v in caps.items()), "--check=true", "--heal-retries=3", *flags)
        argv = roadmaps.command(*words, hour=self.hour, day=3 * self.hour)
        due = len(self.server.requests) + self.chance.randint(1, 8 if self.items >= LONG else 2)
        with (self.folder / "output").open("w") as output:
            self.loop = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            if fault != "none":
                self.watch(lambda: len(self.server.requests) >= due)
                time.sleep(self.chance.uniform(0, 0.4))
            self.strike(fault)
            self.watch(lambda: False, measure=fault == "none")
        finally:
            self.loop.kill()
            said = (self.folder / "output").read_text()
            print(f"--- {fault} {flags}: exit {self.loop.wait()}\n{said}", file=sys.stderr)
        wait_until(self.alone)
        for path in (self.disk / "ballast", self.agent / "PAUSE"):
            path.unlink(missing_ok=True)
        expected = {"kill": -signal.SIGKILL, "pause": 3}.get(fault, 1)
        assert self.loop.returncode == expected and "internal error" not in said
        assert fault != "none" or "Finished on" in said
        assert fault != "full disk" or said.endswith("is full; make room, and start again.\n")
        self.endings[fault] += 1
        recorded = ("log", "--format=%H", "--grep=^Dexter-Record", "--branches=mai[n]")
        self.kept.update(git(*recorded, "--branches=dex/keepaliv[e]").split())

    def strike(self, fault):
        if fault == "kill":
            self.loop.kill()
        elif fault == "pause":
            (self.agent / "PAUSE").touch()
        elif fault == "full disk":
            with (self.disk / "ballast").open("wb", buffering=0) as ballast:
                room = os.statvfs(self.disk)
                os.posix_fallocate(ballast.fileno(), 0, room.f_bavail * room.f_frsize - (4 << 20))
                ballast.seek(0, os.SEEK_END)
                try:
                    while True:
                        ballast.write(bytes(1 << 16))
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                # The last few blocks decide which write is the first to fail.
                ballast.truncate(ballast.tell() - 4096 * self.chance.randint(0, 12))

    def watch(self, condition, measure=False):
        """Until it holds or the loop ends, which must go on settling items meanwhile."""
        latest, deadline = None, 0
        while self.loop.poll() is None and not condition():
            if (settled := self.settled()) != latest:
                latest, deadline = settled, time.monotonic() + 60 + 12 * self.hour
            assert time.monotonic() < deadline, "it is stuck"
            self.note_starts()
            with suppress(OSError, TypeError):  # it has just ended
                status = Path(f"/proc/{self.loop.pid}/status").read_text()
                files = len(os.listdir(f"/proc/{self.loop.pid}/fd"))
                if measure:
                    self.samples[settled] = int(re.search(r"VmRSS:\s*(\d+)", status)[1]), files
            time.sleep(0.05)
        self.note_starts()

    def note_starts(self):
        for path in self.agent.glob("loops/*/brakes.json"):
            self.starts.update(json.loads(path.read_text())["workers"])

    def logged(self, *events):
        text = "".join(path.read_text() for path in self.agent.glob("loops/*/log.jsonl"))
        return re.findall(rf'"event":"(?:{"|".join(events)})","item":"?(\w+)', text)

    def settled(self):
        return len(self.logged("done", "blocked"))

    def kill_a_worker(self):
        """The one that asked last."""
        ledger = max(self.agent.glob("ledger/*.jsonl"), key=lambda path: path.stat().st_mtime)
        if (pid := int(re.findall(r'"pid":(\d+),', ledger.read_text())[-1])) in tree_of(
            self.loop.pid
        ):
            os.kill(pid, signal.SIGKILL)

    def alone(self):
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            return False
        return True

    def judged(self):
        kinds, history = self.model.kinds, git("rev-list", "main").split()
        for each in history:  # no false tick, in any commit
            good = (
                git("grep", "-l", "-e", "^ok$", "-e", "^- ", each).replace(f"{each}:", "").split()
            )
            ticked = re.findall(r"\[x\] (\w+)", git("show", f"{each}:ROADMAP.md"))
            assert {f"{name}.txt" for name in ticked} <= set(good), each
        text = Path("ROADMAP.md").read_text()
        done, blocked = (
            re.findall(r"\[x\] (\w+)", text),
            re.findall(r"(I\d+):.*BLOCKED: (.*)", text),
        )
        assert set(done) == {name for name in kinds if kinds[name] not in NEVER_DONE}, blocked
        assert len(done) + len(blocked) == self.items
        assert set(self.model.injected) >= set(KINDS)

        assert self.kept <= set(history) and set(self.logged("done")) <= set(done)  # none is lost
        git("fsck", "--no-dangling")
        assert (git("status", "--porcelain"), len(git("worktree", "list").split("\n"))) == ("", 1)
        others = {"main", "dex/keepalive", *(f"dex/item-{name.lower()}" for name, _ in blocked)}
        assert set(roadmaps.branches()) == others, set(roadmaps.branches()) ^ others
        assert self.alone()
        return {
            "items": {"done": len(done), "blocked": len(blocked), "commits": len(history)},
            "mishaps": self.model.injected,
            "endings": self.endings,
            "most of a cap": self.caps(),
            "waits": len(self.logged("capped")),
            "memory": self.memory() if self.items >= LONG else None,
        }

    def caps(self):
        charges, by_item = roadmaps.charges(self.agent), Counter()
        for charge in charges:
            by_item[charge.account.partition("/")[0]] += charge.tokens
        assert sum(by_item.values()) >= self.model.billed
        most = roadmaps.most_within
        shares = {
            "workers an hour": most(self.hour, [(t / 1000, 1) for t in self.starts]) / self.workers,
            "cost an hour": most(self.hour, [(c.time, c.cost) for c in charges]) / HOUR_COST,
            "tokens a day": most(3 * self.hour, [(c.time, c.tokens) for c in charges]) / DAY_TOKENS,
            "tokens an item": max(by_item.values()) / ITEM_TOKENS,
        }
        assert max(shares.values()) <= 1, shares
        assert len(self.starts) >= len({charge.account for charge in charges})
        return {name: round(share, 3) for name, share in shares.items()}

    def memory(self):
        """Of the one process that did the last half, over its second and its last fifth."""
        samples = list(self.samples.values())
        fifth = len(samples) // 5
        early, late = (
            [statistics.median(column) for column in zip(*part, strict=True)]
            for part in (samples[fifth : 2 * fifth], samples[-fifth:])
        )
        assert late[0] - early[0] < MOST_GROWTH_KB and late[1] < early[1] + 10, (early, late)
        return {
            "items": len(samples),
            "RSS in kB": [early[0], late[0]],
            "files": [early[1], late[1]],
        }


if __name__ == "__main__":
    print(json.dumps(Soak(Path(sys.argv[1]), *map(int, sys.argv[2:])).run(), indent=1))
