"""Real runs of every kind, against a scripted model, that give each view of the page its data."""

import json
import re
import subprocess
import time
from pathlib import Path

from dexter.autonomy.trail import reading, starting
from dexter.demo import model, project
from dexter.demo.page_model import Performer
from dexter.demo.page_server import MADE_UP_PRICE
from dexter.extensions.learning.store import Heal, Heals
from dexter.extensions.memory.store import Contents, MemoryFile
from dexter.extensions.skills.usage import count_use
from dexter.system.paths import Place, agent_dir
from dexter.testing import Call, Failure, Reply, Request, ScriptedServer, Step

SESSION = "`top` is slow on a large book. Find out why."
_DAY_MS = 86_400_000
_BUILD = f"dexter build --auto --no-sandbox --max-cost 5 --check '{project.CHECK}'"
_SCORES = ("echo 71%", "echo 64%", "exit 1", "echo 70%", "echo 78%", "echo 74%", "echo 84%")
_ITEMS = {"A1": "Round the total once", "A2": "Email each invoice", "A3": "Refund part of an order"}
_ANSWER = """## Why it is slow

`top` sorts **every word** before it counts. Counting first leaves far less to sort:

```sh
words | awk '{ seen[$0]++ } END { for (w in seen) print seen[w], w }' | sort -nr
```
"""
_TALK: list[Step] = [
    Reply("I will read it, and have the tests looked at.", [Call("read", {"path": model.CODE})]),
    Call(
        "subagent", {"tasks": [{"task": "List the tests"}, {"task": "Time it"}], "agent": "scout"}
    ),
    _ANSWER,
]


def play(home: Path, server: ScriptedServer) -> Path:
    """In this process's environment, whose home that is. Gives the folder to show, and leaves
    a service that waits for an answer."""
    _install_two_models(server)
    server.otherwise = _answer
    _loops(home)
    server.otherwise = _stubborn
    _sh(_project(home / "drafts", project.FIRST_FILES), _BUILD)
    server.otherwise, here = Performer(0), _project(home / project.NAME, project.FIRST_FILES)
    _sh(here, f"{_BUILD}; dexter timeline jump tasks:2; {_BUILD}")
    server.otherwise = _answer
    tasks = json.dumps([{"task": f"List the callers of words() in part {n}"} for n in range(1, 9)])
    _sh(here, f"echo '{tasks}' | dexter fanout --model scripted/small")
    for prompt in ("Which shells does words.sh run in?", "List what `count` treats as a word"):
        _sh(here, f"dexter -p '{prompt}' --model scripted/small")
    _sh(here, f"dexter -p '{SESSION}'")
    _learn(here)
    _spread_spend()
    server.otherwise, asking = Performer(0), _project(home / "next", project.FIRST_FILES)
    trail = starting.start(["build", "--no-sandbox", "--check", project.CHECK], asking)
    while (now := reading.summary(trail)) and now.running and not now.questions:
        time.sleep(0.1)
    return here


def _loops(home: Path) -> None:
    roadmap = "".join(f"- [ ] {id}: {text}\n  check: test -f {id}\n" for id, text in _ITEMS.items())
    shop = _project(home / "shop", {"ROADMAP.md": roadmap})
    _sh(shop, "dexter keepalive --no-sandbox --max-workers-per-hour 99")
    files = {"GOAL.md": "Classify more tickets right\n", "eval.sh": "sh rules.sh\n"}
    tickets = _project(home / "tickets", files | {"rules.sh": "echo 60%\n"})
    _sh(tickets, "dexter vortex --no-sandbox --eval 'sh eval.sh' --target 90% --iterations 7")


def _answer(request: Request) -> Step:
    prompt, turn = model.asked(request)
    steps: list[Step] = ["They are in `words.sh` and `tests/`."]
    if item := re.match(r"Item: (\w+)", prompt):
        steps = [Call("bash", {"command": f"touch {item[1].replace('A2', 'draft')}"}), "Done."]
    elif number := re.match(r"Iteration: (\d+)", prompt):
        edit = Call("bash", {"command": f"echo '{_SCORES[int(number[1]) - 1]}' > rules.sh"})
        steps = [edit, Call("submit", {"change": f"Try rule set {number[1]}"})]
    elif "part 7" in prompt:
        steps = [Failure(400, "The prompt was refused")]
    elif SESSION in prompt:
        steps = _TALK
    return steps[min(turn, len(steps) - 1)]


def _stubborn(request: Request) -> Step:
    """So that a feature is set aside."""
    match model.position(model.asked(request)[0]):
        case "gap_analysis", _, _:
            return Call("submit", {"decision": "RESUME_FEATURE", "reason": "Case is not folded."})
        case "implement", "top", None:
            return "I see nothing wrong."
        case _:
            return model.answer(request)


def _learn(here: Path) -> None:
    remedy = "Fold the case of words before sorting them"
    heal = Heal("sh tests/top.sh", "expected: 3 the", remedy=remedy, worked=2, rank=2)
    Heals(here).change("top", lambda _: heal)
    notes = ("Sorting words needs their case folded first", "Each release is tagged on main")
    MemoryFile("memory", here).change(lambda _: Contents(notes), "tool")
    MemoryFile("user", here).change(lambda _: Contents(("Prefers POSIX sh to bash",)), "tool")
    for name, about in (
        ("release", "Tag a release on main"),
        ("posix", "Write POSIX sh, not bash"),
    ):
        (skill := agent_dir() / "skills" / name).mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {about}\n---\n{about}.\n")
        count_use(name)


def _spread_spend() -> None:
    """Each ledger moves to a day of its own, so that the chart has more than one bar."""
    for days, path in enumerate(sorted(Place.LEDGERS.path.glob("*.jsonl"), reverse=True)):
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        for line in (line for line in lines if "time" in line):
            line["time"] -= days % 7 * _DAY_MS
        path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def _install_two_models(server: ScriptedServer) -> None:
    prices = {"large": MADE_UP_PRICE, "small": {k: v / 3 for k, v in MADE_UP_PRICE.items()}}
    models = [{"id": id, "contextWindow": 128_000, "cost": cost} for id, cost in prices.items()]
    api = "openai-completions"
    provider = {"api": api, "baseUrl": server.base_url(api), "apiKey": "none", "models": models}
    agent_dir().mkdir(parents=True)
    (agent_dir() / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))


def _project(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    author = "-c user.name=Ada -c user.email=ada@example.com"
    _sh(folder, f"git init -qb main && git add . && git {author} commit -qm 'Write down the goal'")
    return folder


def _sh(folder: Path, script: str) -> None:
    """Some runs are meant to fail, but none to be refused."""
    done = subprocess.run(script, shell=True, cwd=folder, input="", capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        raise SystemExit(f"{script}: {done.stderr}")
