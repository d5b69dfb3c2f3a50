"""`make pins`. It runs under pytest for the clean home and the scripted server."""

import pytest

from tests.release import pinning
from tests.release.offered import AREAS, offered


@pytest.mark.parametrize("area", AREAS)
def test_add(area, server):
    pinning.add(area, offered(area, server))
