"""The text of the macOS profile. No test runs it."""

import re
import shlex
from pathlib import Path

import pytest

from dexter.guard.places import Places
from dexter.guard.sandbox.policy import Policy
from dexter.guard.sandbox.seatbelt import Seatbelt
from dexter.guard.settings import SandboxSettings
from tests.support.repos import commit

RULE = re.compile(r'\((allow|deny) ([^(]+) \(subpath \(param "(\w+)"\)\)\)')


def profile(project, **settings):
    policy = Policy(Places(project), SandboxSettings(**settings))
    *words, text, _ = shlex.split(Seatbelt(policy).launcher(policy.layout()))
    return text, dict(word.split("=", 1) for word in words if "=" in word)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("a.txt", "rw"),
        (".git/objects/new", "rw"),
        (".git/hooks/pre-commit", "r"),
        (".git/commondir", "r"),
        (".dexter/settings.json", "r"),
        ("~/notes", "r"),
        ("~/.ssh/id_rsa", ""),
        ("~/.dexter/agent/auth.json", ""),
    ],
)
def test_the_last_rule_that_matches_is_the_policys(project, name, wanted):
    commit(project)
    text, parameters = profile(project)
    allowed = {"file-read*": True, "file-write*": False}
    for verdict, operations, parameter in RULE.findall(text):
        if (project / Path(name).expanduser()).is_relative_to(parameters[parameter]):
            allowed |= dict.fromkeys(operations.split(), verdict == "allow")
    assert "r" * allowed["file-read*"] + "w" * allowed["file-write*"] == wanted


def test_a_name_cannot_become_a_rule_and_offline_means_loopback(project):
    text, parameters = profile(project, network=False, hidden=(name := '")) (allow default) ;',))
    assert (str(project / name) in parameters.values(), "allow default" in text) == (True, False)
    assert set(re.findall(r'remote ip "(.*?)"', text)) == {"localhost:*"}
