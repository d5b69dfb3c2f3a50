import pytest

from tests.support.schedulers import stand_ins


@pytest.fixture(autouse=True)
def schedulers(tmp_path, monkeypatch, agent_dir):
    """The folder of the stand-ins."""
    return stand_ins(tmp_path / "schedulers", monkeypatch)
