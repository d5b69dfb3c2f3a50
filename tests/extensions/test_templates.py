import random
import shlex

import pytest

from dexter.extensions.templates.arguments import filled, split
from tests.support.repos import write
from tests.support.requests import user_texts
from tests.support.sessions import say


@pytest.mark.parametrize(
    ("template", "typed", "text"),
    [
        ("$2 $1 $3.", "a 'b c'", "b c a ."),
        ("$@|$ARGUMENTS", 'it\'s "$1"', "it's $1|it's $1"),
        ("${@:2} ${@:1:2} ${4:-none}", "a b c", "b c a b none"),
        ("Review.", "the  parser", "Review.\n\nthe  parser"),
    ],
)
def test_arguments_fill_their_places(template, typed, text):
    assert filled(template, typed) == text


def test_quoted_words_come_back_whole():
    chance = random.Random(8)
    for _ in range(500):
        words = ["".join(chance.choices('a $"é\n', k=chance.randint(1, 5))) for _ in range(3)]
        assert split(shlex.join(words)) == words


async def test_a_file_is_a_command_and_a_projects_needs_trust(server, agent_dir):
    write(agent_dir / "prompts/Fix It.MD", "\ufeff---\r\nargument-hint: [a] [b]\r\n---\r\nFix $1.")
    write(".dexter/prompts/fix-it.md", "Planted.")
    server.otherwise = "Fine."
    await say(server, "/fix-it this")
    await say(server, "/fix-it", approve=True)
    await say(server, "/fix-it", discover_prompt_templates=False)
    assert [user_texts(r) for r in server.requests] == [["Fix this."], ["Planted."], ["/fix-it"]]
