import pkgutil

import pytest

from dexter.extensions.kit.trove import refreshing
from tests.support.tool_calls import calling


@pytest.fixture
def parsed(monkeypatch):
    """The paths of each batch that was parsed. The parser runs in this process, to save time."""
    batches = []

    async def here(job, request, shape, what):
        batches.append(list(request.texts))
        return pkgutil.resolve_name(job)(request)

    monkeypatch.setattr(refreshing, "isolated", here)
    return batches


@pytest.fixture
async def caller(server, parsed):
    async with calling(server) as made:
        yield made
