"""A scripted model for `dexter build`, and reading what a build leaves."""

import json
import re
from pathlib import Path

from dexter.testing import Call, Reply
from tests.support.command import dexter
from tests.support.repos import git
from tests.support.swarms import bash, prompt_of, tools_of

CHECK = 'for t in tests/*.sh; do test ! -f "$t" || sh "$t" || exit 1; done'
FLAGS = ("--auto", "--check", CHECK)
FEATURE_STAGES = ("gap_analysis", "specify", "plan", "tasks", "implement", "verify", "learnings")


def put(path, content):
    return Call("write", {"path": path, "content": content})


def submit(**value):
    return Call("submit", value)


class Ask:
    """What a stage's prompt says."""

    def __init__(self, prompt):
        self.prompt, header = prompt, prompt.partition("\n\n")[0]
        self.stage = re.match(r"Stage: (\w+)", header)[1]
        self.folder = next(iter(re.findall(r"^Feature: (.*)", header, re.M)), None)
        self.feature = self.folder and self.folder.partition("-")[2]
        self.owes = re.findall(r"^Write: (.*)", header, re.M)
        self.phase = int(next(iter(re.findall(r"\((\d+) of \d+\)", prompt)), 0))
        self.step = "fix" if self.stage == "implement" and not self.phase else self.stage


class Builder:
    """An honest model, which depends on the prompt alone. Feature NAME is NAME.txt holding `ok`.

    A keyword is a stage, or `fix`. Its function is given an `Ask`, and returns that agent's steps,
    or None for the honest ones."""

    def __init__(self, *features, phases=1, **stages):
        named = features or ("alpha",)
        self.features = [{"id": f} if isinstance(f, str) else f for f in named]
        self.phases, self.stages, self.asks, self._plans = phases, stages, [], {}

    def __call__(self, request):
        prompt = prompt_of(request)
        turn = sum(m["role"] == "assistant" for m in request.json["messages"])
        if not turn:
            self.asks.append(ask := Ask(prompt))
            steps = self.stages.get(ask.step, lambda ask: None)(ask)
            honest = self.honest(ask, "submit" in tools_of(request))
            self._plans[prompt] = honest if steps is None else steps
        steps = self._plans[prompt]
        return steps[turn] if turn < len(steps) else "Done."

    def steps(self):
        return [ask.step for ask in self.asks]

    def honest(self, ask, may_submit=True):
        name, text = ask.feature, f"- Written by {ask.stage}\n"
        if ask.stage == "tasks":
            text = "".join(f"## Phase {n + 1}: part\n- [ ] do\n" for n in range(self.phases))
        calls = [put(path, text) for path in ask.owes]
        value = {}
        match ask.stage:
            case "constitution":
                value = {"check": CHECK}
            case "manifest_extraction":
                plain = {"title": "A file", "stories": ["I want it"], "criteria": ["It says ok"]}
                value = {"features": [plain | feature for feature in self.features]}
            case "tasks":
                calls.append(put(f"tests/{name}.sh", f"grep -qx ok {name}.txt\n"))
                value = {"acceptance": acceptance(name)}
            case "implement":
                said = "half" if 0 < ask.phase < self.phases else "ok"
                calls.append(bash(f"echo {said} > {name}.txt"))
            case "verify":
                value = {"failures": []}
            case "gap_analysis":
                value = {"decision": "REPLAN_FEATURE", "reason": "The plan is wrong."}
        return [*([Reply(calls=calls)] if calls else []), *([submit(**value)] * may_submit)]


def acceptance(name):
    return {"files": [f"tests/{name}.sh"], "command": f"sh tests/{name}.sh"}


def goal(folder="."):
    Path(folder, "GOAL.md").write_text("Make files that say ok.\n")


def build(*arguments, **options):
    """With `--auto` and the check. The result has `report`, and `statuses` by feature."""
    done = dexter("build", *FLAGS, "--json", *arguments, **options)
    done.report = json.loads(done.stdout) if done.stdout else None
    done.statuses = done.report and {f["id"]: f["status"] for f in done.report["features"]}
    return done


def checkpoints(revision="HEAD", cwd=None):
    """Such as `plan:2`, the oldest first."""
    log = git("log", "--reverse", "--format=%B", revision, cwd=cwd)
    return re.findall(r"^\[checkpoint:(.*)\]$", log, re.M)


def undisturbed(features):
    once = ["clarify:0", "constitution:0", "manifest_extraction:0"]
    return once + [f"{stage}:{n + 1}" for n in range(features) for stage in FEATURE_STAGES]
