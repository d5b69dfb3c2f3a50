import pytest

from tests.support.fenced_web import parse_here, serving
from tests.support.tool_calls import calling


@pytest.fixture(autouse=True)
async def web(monkeypatch):
    """Every test here is behind the fence."""
    async with serving() as web:
        web.fence(monkeypatch)
        parse_here(monkeypatch)
        yield web


@pytest.fixture
async def agent(server):
    async with calling(server, save=False) as agent:
        yield agent
