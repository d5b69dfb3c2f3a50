"""How often `trove_query` finds the right file, and how fast it is on a million lines.

Each question is a model's tool call in a session of this checkout's Dexter. The questions are
model-labelled, and those on Cargo are held out: tune nothing on them.
"""

import asyncio
import math
import os
import re
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import msgspec

import dexter
from bench.contenders import Contender
from bench.report import Row
from bench.trove_sources import source
from dexter.ai.messages import text_of
from dexter.extensions.kit.trove.checkout import SETTLE_SECONDS
from dexter.extensions.kit.trove.kinds import Kind, kind_of
from dexter.extensions.tool_search.ranking import EMPTY_WORDS
from dexter.testing import Call, ScriptedServer

TOP = 5
TUNED, HELD_OUT = ("scrapy", "webpack", "go-git"), ("cargo",)
MAX_MISSED_SHARE = 0.2
INDEX_SECONDS, QUERY_MS = 60, 200
_ABOUT = 1.25
_PLACE = re.compile(r"^(?:== )?(\S+):\d+-\d+(?: |$)", re.MULTILINE)


class Question(msgspec.Struct, frozen=True):
    package: str
    question: str
    files: list[str]
    """Any of them is right."""


class Answer(msgspec.Struct, frozen=True):
    text: str
    seconds: float
    cpu_seconds: float
    """With those of the parser's processes."""


def places(text: str) -> list[str]:
    """The files that an answer names, in its order."""
    return list(dict.fromkeys(_PLACE.findall(text)))


def questions(*packages: str) -> list[Question]:
    lines = Path(__file__).with_name("trove_questions.jsonl").read_bytes()
    return [q for q in msgspec.json.Decoder(Question).decode_lines(lines) if q.package in packages]


def misses(asked: Sequence[Question], found: Sequence[Sequence[str]]) -> int:
    return sum(set(q.files).isdisjoint(paths[:TOP]) for q, paths in zip(asked, found, strict=True))


def grepped(folder: Path, asked: Sequence[Question]) -> list[list[str]]:
    """The baseline: `grep -ic` for each keyword, without its ending, in the paths and text of the
    source files alone. Rare keywords count for more, and repeats for less and less."""
    paths = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    texts = {
        path: f"{path}\n{(folder / path).read_text(errors='replace')}".lower()
        for path in paths
        if kind_of(path) is Kind.SOURCE
    }
    rankings = []
    for one in asked:
        words = set(re.findall(r"\w+", one.question.lower())) - EMPTY_WORDS
        scores: dict[str, float] = defaultdict(float)
        for stem in sorted({re.sub(r"(?<=...)(ing|ed|es|s)$", "", word) for word in words}):
            counts = {path: n for path, text in texts.items() if (n := text.count(stem))}
            for path, count in counts.items():
                scores[path] += (1 + math.log(count)) * math.log(len(texts) / len(counts))
        rankings.append(sorted(scores, key=scores.__getitem__, reverse=True))
    return rankings


async def ask(server: ScriptedServer, folder: Path, texts: Sequence[str]) -> list[Answer]:
    """Timed from the start of the tool call to its end."""
    answers, marks = [], []

    def hear(event: object) -> None:
        if isinstance(event, dexter.events.ToolExecutionStart | dexter.events.ToolExecutionEnd):
            marks.append((time.perf_counter(), time.process_time() + sum(os.times()[2:4])))

    for text in texts:
        server.script(Call("trove_query", {"question": text}), "done")
        async with dexter.open_session(dexter.Options(cwd=folder, save=False), hear) as session:
            await session.prompt("Look it up.")
            result = session.messages[-2]
        assert isinstance(result, dexter.messages.ToolResultMessage), result
        assert not result.is_error, result
        seconds, cpu_seconds = (end - start for start, end in zip(*marks[-2:], strict=True))
        answers.append(Answer(text_of(result.content), seconds, cpu_seconds))
    return answers


def measure(server: ScriptedServer, dexter: Contender, pi: Contender) -> Iterator[Row]:
    folders = {name: source(name) for name in (*TUNED, *HELD_OUT, "sympy")}
    with _home(server) as project:
        for name, folder in folders.items():
            shutil.copytree(folder, project / name, symlinks=True)
        time.sleep(SETTLE_SECONDS)
        for label, packages in (("tuned on", TUNED), ("held out", HELD_OUT)):
            yield from _accuracy(server, project, label, packages)
        yield from _speed(server, project)


def _accuracy(
    server: ScriptedServer, project: Path, label: str, packages: Sequence[str]
) -> Iterator[Row]:
    ours = theirs = count = 0
    for name in packages:
        asked = questions(name)
        answers = asyncio.run(ask(server, project / name, [one.question for one in asked]))
        ours += misses(asked, [places(answer.text) for answer in answers])
        theirs += misses(asked, grepped(project / name, asked))
        count += len(asked)
    what = f"Right file not in the top {TOP}, of {count} {label}"
    yield Row(what, "missed", ours, theirs, "keyword grep", None)
    if packages == TUNED:
        yield Row("The same, as a share", "missed", ours, count, "all", MAX_MISSED_SHARE)


def _speed(server: ScriptedServer, project: Path) -> Iterator[Row]:
    texts = [one.question for one in questions(*TUNED)]
    first, *answers, again = asyncio.run(ask(server, project, ["", *texts, ""]))
    size = re.search(r"^\./ ([\d,]+) files, ([\d,]+) lines", first.text, re.MULTILINE)
    assert size and "not indexed yet" not in first.text, first.text
    millions = int(size[2].replace(",", "")) / 1e6
    what = f"Indexing {size[2]} lines in {size[1]} files, for each million"
    yield Row(what, "s", first.seconds / millions, INDEX_SECONDS, "a minute", _ABOUT)
    yield Row(
        "The same, in CPU", "s", first.cpu_seconds / millions, INDEX_SECONDS, "a minute", None
    )
    with (project / "go-git" / "remote.go").open("a") as file:
        file.write("// edited\n")
    (edited,) = asyncio.run(ask(server, project, texts[:1]))
    for what, seconds, target in (
        ("A question there, median", median(a.seconds for a in answers), _ABOUT),
        ("The same, in CPU", median(a.cpu_seconds for a in answers), None),
        ("The slowest question", max(a.seconds for a in answers), None),
        ("A question after an edit", edited.seconds, None),
        ("The map", again.seconds, None),
    ):
        yield Row(what, "ms", seconds * 1000, QUERY_MS, "the aim", target)


@contextmanager
def _home(server: ScriptedServer) -> Iterator[Path]:
    """The project's folder in a throw-away home, which is all that the environment names."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        home = Path(folder).resolve()
        server.install(home / ".dexter" / "agent")
        clean = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8"}
        with patch.dict(os.environ, clean, clear=True):
            yield home / "project"
