import pytest

from dexter import ToolError
from dexter.extensions.kit import isolation
from scripts.peers import ROOT
from tests.support.kit_jobs import Job


@pytest.fixture
def work(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    return lambda act: isolation.isolated(
        "tests.support.kit_jobs:work", Job(act), dict[str, str], "a.pdf"
    )


async def test_a_parser_gets_no_key_and_none_of_the_projects_modules(work, project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    (project / "msgspec.py").write_text("raise SystemExit(9)")
    seen = await work("")
    assert "HOME" in seen
    assert "OPENAI_API_KEY" not in seen


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        ("grow", "that takes more than 2048 MB of memory."),
        ("crash", "its parser crashed or ran out of memory, so it is probably damaged."),
        ("refuse", "it is encrypted; save a copy without the password."),
        ("trip", "it is damaged or cut short (KeyError: 'header')."),
    ],
)
async def test_a_failure_names_its_cause(work, act, cause):
    with pytest.raises(ToolError) as raised:
        await work(act)
    assert str(raised.value) == f"a.pdf cannot be read: {cause}"


async def test_a_parser_that_hangs_is_ended(work, monkeypatch):
    monkeypatch.setattr(isolation, "MAX_SECONDS", 0.3)
    with pytest.raises(ToolError, match=r"takes more than 0\.3 seconds"):
        await work("hang")
