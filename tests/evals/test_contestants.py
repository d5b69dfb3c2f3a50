"""Reading who is compared."""

import pytest

from dexter.evals.contestants import Contestant, parse_contestants
from dexter.system.errors import InputError
from tests.support.repos import write


def test_a_contestant_has_a_name_a_harness_a_model_and_flags(project):
    write(project / "rules.md"), write(project / "low")
    texts = [
        "pi",
        "pi",
        "b=Dexter Build --model=a/b --thinking low -e rules.md --x=rules.md -y low",
    ]
    rules = str(project / "rules.md")
    first, second, third = parse_contestants(texts, project)
    assert (first, second) == (Contestant("pi #1", "pi"), Contestant("pi #2", "pi"))
    arguments = ("-e", rules, f"--x={rules}", "-y", "low")
    assert third == Contestant("b", "dexter build", arguments, "a/b", "low")
    assert third.files == [project / "rules.md"] * 2


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "starts with no harness"),
        ("a=vim", "starts with no harness; use one of dexter, dexter build, pi, codex, claude"),
        ("dexter 'open", "No closing quotation"),
        ("dexter --model", "--model has no value"),
        ("dexter --api-key=secret", "^A contestant takes no --api-key; name its model"),
    ],
)
def test_a_faulty_one_is_refused(text, fault, project):
    with pytest.raises(InputError, match=fault):
        parse_contestants([text], project)
