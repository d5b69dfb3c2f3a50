"""`make soak` sets DEXTER_SOAK_ITEMS, and DEXTER_SOAK_SEED gives other faults."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environment import OUTER

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs a mount namespace")

ITEMS, SEED = int(OUTER.get("DEXTER_SOAK_ITEMS", 10)), int(OUTER.get("DEXTER_SOAK_SEED", 7))


@pytest.mark.timeout(120 + 20 * ITEMS)
def test_no_fault_brings_a_false_tick_a_passed_cap_a_lost_commit_or_a_stray(tmp_path):
    soak = [sys.executable, "-m", "tests.support.soak", tmp_path.resolve(), str(ITEMS), str(SEED)]
    with (log := tmp_path / "soak.log").open("w") as errors:
        done = subprocess.run(
            ["unshare", "--map-root-user", "--mount", *soak],
            cwd=Path(__file__).parents[3],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
    assert done.returncode == 0, log.read_text()[-6000:]
    print(done.stdout)
    items = json.loads(done.stdout)["items"]
    assert items["done"] + items["blocked"] == ITEMS
