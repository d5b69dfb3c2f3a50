import pytest

from tests.support.tool_calls import calling


@pytest.fixture
async def tools(server):
    """An open session whose model makes the calls that the test names."""
    async with calling(server) as caller:
        yield caller
