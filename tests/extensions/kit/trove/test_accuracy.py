"""The short form of `python -m bench trove`: its questions on one real package."""

import shutil

import pytest

from bench import trove
from bench.trove_sources import FOLDER
from tests.support.environment import OUTER

MOST_MISSED = 4


@pytest.mark.long
async def test_questions_on_scrapy_do_better_than_a_keyword_grep(server, project):
    if not (FOLDER / "scrapy").exists():
        (pytest.fail if OUTER.get("CI") else pytest.skip)("run `make peers`")
    shutil.copytree(FOLDER / "scrapy", project, dirs_exist_ok=True)
    asked = trove.questions("scrapy")
    answers = await trove.ask(server, project, [one.question for one in asked])
    missed = trove.misses(asked, [trove.places(answer.text) for answer in answers])
    assert missed <= MOST_MISSED < trove.misses(asked, trove.grepped(project, asked))
