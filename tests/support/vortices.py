"""A project with an eval, and a scripted model for `dexter vortex`."""

import json
import re
from pathlib import Path

from dexter.testing import Call
from tests.support.command import dexter, json_lines
from tests.support.repos import commit, git
from tests.support.swarms import bash, prompt_of

EVAL = ("--eval", "sh eval.sh")
LOG = ".dexter/vortex/log.jsonl"


def scored(score=5, **files):
    """The eval runs `code.sh`, which prints the score."""
    own = {"GOAL.md": "Raise the score.\n", "eval.sh": "sh code.sh\n", "code.sh": f"echo {score}\n"}
    return commit(".", own | files)


def scoring(score):
    return f"echo 'echo {score}' > code.sh"


class Improver:
    """Iteration N runs the Nth shell command."""

    def __init__(self, *changes):
        self.changes, self.prompts = changes, {}

    def __call__(self, request):
        prompt = prompt_of(request)
        number = int(re.match(r"Iteration: (\d+)", prompt)[1])
        self.prompts[number], change = prompt, self.changes[number - 1]
        if any(message["role"] == "assistant" for message in request.json["messages"]):
            return Call("submit", {"change": f"Change {number}"})
        return bash(change)


def vortex(*arguments, **options):
    """Outside the sandbox. The result has `report`, and the `verdicts` of its points."""
    done = dexter("vortex", "--no-sandbox", "--json", *arguments, **options)
    done.report = json.loads(done.stdout) if done.stdout else None
    done.verdicts = done.report and [point["verdict"] for point in done.report["points"]]
    return done


def subjects(revision="HEAD"):
    return git("log", "--reverse", "--format=%s", revision).split("\n")


def assert_log_agrees_with_git():
    trailers = git("log", "--reverse", "--format=%(trailers:key=Dexter-Record,valueonly)")
    events = [record["event"] for record in json_lines(trailers)]
    assert json_lines(Path(LOG).read_text()) == events
    assert git("status", "--porcelain") == ""
