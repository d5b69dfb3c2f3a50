"""Running builds outside the sandbox, and doing what their reports say."""

import json
import shlex
from pathlib import Path

from tests.support import builds
from tests.support.command import dexter
from tests.support.repos import git

MANIFEST = Path(".dexter/feature-manifest.json")


def build(*arguments, **options):
    return builds.build("--no-sandbox", *arguments, **options)


def in_words(*arguments, **options):
    return dexter("build", *builds.FLAGS, "--no-sandbox", *arguments, **options)


def follow(done, advice):
    """Type the command on the report's line that starts so."""
    (line,) = [line for line in done.stdout.split("\n") if line.startswith(advice)]
    program, *words = shlex.split(line.partition(": ")[2])
    assert program == "dexter"
    return dexter(*words)


def only(feature, *steps):
    """For a stage of a `Builder`, which is honest about other features."""
    return lambda ask: list(steps) if ask.feature == feature else None


def in_turn(*scripts):
    """For a stage of a `Builder`, which is honest once these are used up."""
    left = list(scripts)
    return lambda ask: left.pop(0) if left else None


def prompts(model, step):
    return [ask.prompt for ask in model.asks if ask.step == step]


def edit_manifest(change):
    document = json.loads(MANIFEST.read_text())
    change(document["features"])
    MANIFEST.write_text(json.dumps(document))


def branch():
    return git("branch", "--show-current")
