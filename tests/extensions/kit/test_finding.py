from dexter.testing import Call
from tests.support.tool_calls import calling


async def test_a_plain_query_finds_the_tool_to_start_with(server):
    best = {
        "browser": "browser_navigate",
        "search the codebase": "trove_query",
        "pdf": "parse_document",
        "read a spreadsheet": "parse_document",
        "fetch a url": "web_fetch",
        "binary": "inspect_artifact",
    }
    async with calling(server) as tools:
        found = await tools.batch(*(Call("tool_search", {"query": query}) for query in best))
    for name, outcome in zip(best.values(), found, strict=True):
        assert f'{{"name":"{name}"' in outcome.text
