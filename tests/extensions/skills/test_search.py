"""How often the right skill is among the first five, on the model-labelled requests."""

import json
import re
from pathlib import Path

from dexter.testing import Call
from tests.support.skills import skill
from tests.support.tool_calls import calling

SET = Path(__file__).with_name("search_set")


async def found_share(server, agent_dir, name):
    skills, requests = (json.loads((SET / f).read_text()) for f in ("skills.json", name))
    assert len(skills) >= 200 and len(requests) == 60
    for one in skills:
        skill(agent_dir / "skills", one["name"], json.dumps(one["description"]))
    async with calling(server) as model:
        results = await model.batch(
            *(Call("tool_search", {"query": r["request"]}) for r in requests)
        )
    offered = [re.findall(r"^- ([\w-]+): ", result.text, re.MULTILINE) for result in results]
    assert max(map(len, offered)) == 5
    right = sum(r["skill"] in names for r, names in zip(requests, offered, strict=True))
    pairs = zip(requests, results, strict=True)
    named = sum(r["skill"] in re.findall(r"[\w-]+", result.text) for r, result in pairs)
    print(f"{name}: {right} of 60 in the top five, {named} named")
    return right / 60, named / 60


async def test_the_right_skill_is_in_the_top_five(server, agent_dir):
    assert (await found_share(server, agent_dir, "requests.json"))[0] >= 0.9


async def test_requests_that_nothing_was_tuned_on(server, agent_dir):
    top_five, named = await found_share(server, agent_dir, "held_out.json")
    assert top_five >= 0.75 and named >= 0.9
