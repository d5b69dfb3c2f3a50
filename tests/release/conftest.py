import pytest

from tests.support.schedulers import stand_ins


@pytest.fixture(autouse=True)
def schedulers(tmp_path, monkeypatch, agent_dir):
    return stand_ins(tmp_path / "schedulers", monkeypatch)


@pytest.fixture(autouse=True)
def same_days_everywhere(monkeypatch, agent_dir):
    monkeypatch.setenv("TZ", "UTC")
