"""A scripted worker for `dexter keepalive`, and reading what a run leaves."""

import json
import re
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

from tests.support.command import DEXTER
from tests.support.repos import commit, git
from tests.support.swarms import bash, prompt_of

# The real command, in a world where hours and days are short.
_HURRIED = """import sys
from dexter.guard import rolling
rolling.SECONDS.update(hour=float(sys.argv.pop(1)), day=float(sys.argv.pop(1)))
from dexter.cli.entry import run_and_exit
run_and_exit(sys.argv[1:])"""
FLAGS = ("--no-sandbox", "--max-workers-per-hour", "1000")
Charge = namedtuple("Charge", "time tokens cost account")


def item(name, rest=""):
    """It is done once NAME.txt holds `ok`."""
    return f"- [ ] {name}: make the file{rest}\n  check: grep -qx ok {name}.txt\n"


def plan(*lines, files=(), folder="."):
    return commit(folder, {"ROADMAP.md": "".join(lines), **dict(files)})


def honest(name):
    return [bash(f"echo ok > {name}.txt")]


class Worker:
    """Honest, but for the items that keywords name. Each has a list of steps for each attempt."""

    def __init__(self, **attempts):
        self.attempts, self.prompts, self.names, self._steps = attempts, [], [], {}

    def __call__(self, request):
        prompt = prompt_of(request)
        name = re.match(r"Item: (\w+)", prompt)[1]
        turn = sum(m["role"] == "assistant" for m in request.json["messages"])
        if not turn:
            left = self.attempts.get(name, [])[self.names.count(name) :]
            self._steps[name] = left[0] if left else honest(name)
            self.prompts.append(prompt)
            self.names.append(name)
        steps = self._steps[name]
        return steps[turn] if turn < len(steps) else "Done, and all tests pass."


def command(*arguments, hour=None, day=None):
    hurried = [sys.executable, "-c", _HURRIED, str(hour), str(day or hour)]
    return [*(hurried if hour else [DEXTER]), "keepalive", *map(str, arguments)]


def keepalive(*arguments, flags=(*FLAGS, "--json"), hour=None, cwd=None):
    """With `--json`, the result has `report`, and `items` and `statuses` by id."""
    argv = command(*flags, *arguments, hour=hour)
    done = subprocess.run(argv, input="", capture_output=True, text=True, timeout=100, cwd=cwd)
    if "--json" in argv and done.stdout:
        done.report = json.loads(done.stdout)
        done.items = {each["id"]: each for each in done.report["items"]}
        done.statuses = {name: each["status"] for name, each in done.items.items()}
    return done


def started(*arguments, hour=None):
    """For a `with` block."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command(*FLAGS, *arguments, hour=hour), text=True, **streams)


def subjects(revision="HEAD"):
    """The oldest first, without the roadmap's own commit."""
    return git("log", "--reverse", "--first-parent", "--format=%s", revision).split("\n")[1:]


def branches():
    return git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()


def logged(agent_dir):
    files = Path(agent_dir).glob("loops/*/log.jsonl")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def charges(agent_dir):
    """Of each request, with its time in seconds, by the ledgers' lines alone."""
    found = {}
    for path in Path(agent_dir).glob("ledger/*.jsonl"):
        for line in path.read_text().splitlines():
            try:
                record = json.loads(line)
            except ValueError:  # torn by a kill or a full disk
                continue
            if record["type"] == "reserve":
                cost = sum(record[side] * record[f"{side}Rate"] for side in ("input", "output"))
                tokens, time = record["input"] + record["output"], record["time"] / 1000
                found[record["id"]] = Charge(time, tokens, cost, record["account"])
            elif record["type"] == "settle":
                settled = {"tokens": record["chargedTokens"], "cost": record["chargedCost"]}
                found[record["id"]] = found[record["id"]]._replace(**settled)
    return sorted(found.values())


def most_within(seconds, amounts):
    """The largest sum of (time, amount) pairs in any span of that length."""
    return max(sum(a for t, a in amounts if end - seconds <= t <= end) for end, _ in amounts)
