"""`make try` with the real starter model, served by `dexter local`."""

import subprocess
import sys

import pytest

from dexter.extensions.local import SERVICE, starter
from dexter.system import services
from scripts import peers
from tests.support.local_models import hub  # noqa: F401
from tests.support.real_servers import starter_file

pytestmark = [pytest.mark.live, pytest.mark.timeout(1800)]


def test_the_starter_model_writes_a_program_that_works(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    starter.path().parent.mkdir()
    starter.path().symlink_to(starter_file())
    command = [sys.executable, "-m", "scripts.try_it"]
    done = subprocess.run(command, cwd=peers.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "It worked: local/starter wrote " in done.stdout
    assert "retry" not in done.stderr
    assert not services.find(SERVICE)
