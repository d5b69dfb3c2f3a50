"""What a large library of skills adds to a start and to a request."""

from collections.abc import Iterator
from functools import partial

from bench.contenders import Contender, Home
from bench.headless import first_request
from bench.report import Row, in_turn
from dexter.testing import ScriptedServer

SKILLS = 1000
ROUNDS = 31
MAX_ADDED_BYTES = 2048
_ABOUT = "Carry out procedure {} from start to end, with its checks. Use when a task calls for it."


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    with dexter.home(server) as full, dexter.home(server) as plain, pi.home(server) as peer:
        for home in (full, peer):
            _fill(home)
        many, none, theirs = in_turn(
            ROUNDS,
            partial(first_request, server, full),
            partial(first_request, server, plain, "--no-skills"),
            partial(first_request, server, peer),
        )
    yield Row(f"Start with {SKILLS:,} skills", "ms", many[0], none[0], "no skills", 1.15)
    added = many[1] - none[1]
    yield Row(f"Added to the request by {SKILLS:,} skills", "B", added, MAX_ADDED_BYTES, "2 KB", 1)
    yield Row(f"First request with {SKILLS:,} skills", "B", many[1], theirs[1], "pi", None)


def _fill(home: Home) -> None:
    for number in range(SKILLS):
        folder = home.folder / home.contender.agent_dir / "skills" / f"procedure-{number}"
        folder.mkdir(parents=True)
        head = f"name: {folder.name}\ndescription: {_ABOUT.format(number)}"
        (folder / "SKILL.md").write_text(f"---\n{head}\n---\n" + "A step.\n" * 300)
