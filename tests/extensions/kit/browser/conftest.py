import os

import pytest

from tests.support.browsers import Web, answer_look_ups


@pytest.fixture
def web(monkeypatch, tmp_path):
    answer_look_ups(monkeypatch)
    monkeypatch.setenv("TROY_ENDPOINT_FILE", str(tmp_path / "troy.json"))
    with Web() as served:
        served.chromium = served.install_chromium(tmp_path / "chromium")
        monkeypatch.setenv("PATH", f"{served.chromium.parent}:{os.environ['PATH']}")
        yield served
