"""Draws the terminal UI's main screens in both themes, and renews the README's picture.

It drives the real command in tmux against the scripted server, and needs the DejaVu fonts.
Usage: python -m scripts.screenshots
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image

from dexter.frontends.tui.lines import width
from dexter.testing import Call, Failure, Raw, Reply, ScriptedServer
from scripts import peers, picture
from scripts.picture import Pen
from scripts.tmux import Tmux

FOLDER = peers.ROOT / "dist" / "screenshots"
README_PICTURE = peers.ROOT / "docs" / "images" / "terminal.png"
TERMINALS = {
    "dark": Pen((220, 220, 220), (24, 24, 28)),
    "light": Pen((30, 30, 30), (255, 255, 255)),
}
_MARK = "\u00a0"
_PRICE = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
_SOURCE = "def mean(values):\n    return sum(values) / len(values)\n"
_CHECK = "python3 -Bc 'from stats import mean; print(mean([]))'"
_EDIT = {"oldText": "len(values)", "newText": "len(values) if values else 0.0"}
_FIX = (
    Reply(calls=[Call("read", {"path": "stats.py"})], thinking="It must divide by zero."),
    Call("edit", {"path": "stats.py", "edits": [_EDIT]}),
    Call("bash", {"command": _CHECK}),
    Reply(
        "Fixed. `mean` now returns **0.0** for an empty list.",
        input_tokens=5200,
        cached_tokens=5000,
    ),
)
_REVIEW = """## What is left

1. `median` has the same fault:
   ```python
   def median(values):
       return sorted(values)[len(values) // 2]  # IndexError
   ```
2. Callers that *expect* an error:
   - `report.py`, which catches `ZeroDivisionError` and then prints a dash in place of the number

| Input | Before | Now |
|---|---|--:|
| `[]` | an error | 0.0 |
| `[1, 2]` | 1.5 | 1.5 |

> See [statistics](https://docs.python.org/3/library/statistics.html) for another way.
"""


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for theme, pen in TERMINALS.items():
        for name, pane in _screens(theme):
            _shoot(pane, pen).save(FOLDER / f"{name}-{theme}.png")
    with Image.open(FOLDER / "conversation-dark.png") as shown:
        small = shown.quantize(128, Image.Quantize.FASTOCTREE)
        small.save(README_PICTURE, optimize=True)
    print(f"Wrote {FOLDER} and {README_PICTURE}.")


def _screens(theme: str) -> Iterator[tuple[str, Tmux]]:
    """Each screen's name, while the pane shows it."""
    slow = Call("bash", {"command": "seq -f 'test_%g passed' 9; sleep 60"})
    with ScriptedServer(*_FIX, _REVIEW, slow) as server, _dexter(theme, server, 84) as pane:
        _ask(pane, "mean([]) crashes. Fix it and check.", "Fixed.")
        yield "conversation", pane
        _ask(pane, "What else?", "way.")
        yield "markdown", pane
        for name, keys, shown, closing in (
            ("completion", "/", "/model", "BSpace"),
            ("picker", "/settings\r", "Type to filter", "Escape"),
            ("viewer", "\x0f", "closes", "\x0f"),
        ):
            pane.type(keys)
            pane.wait_for(shown)
            yield name, pane
            pane.press(closing)
            pane.wait_for("Ask for anything")
        pane.send("Run the tests")
        pane.wait_for("test_9")
        pane.type("Fix median too\rThen update the changelog\x1b\r")
        pane.wait_for(lambda screen: "Steering" in screen and "Queued" in screen)
        yield "working", pane
    with ScriptedServer(*_FIX, _REVIEW) as server, _dexter(theme, server, 40, 70) as pane:
        _ask(pane, "mean([]) crashes. Fix it and check.", "Fixed.")
        _ask(pane, "What else?", "way.")
        yield "narrow", pane
    for count, columns in ((8, 100), (64, 200), (8, 40)):
        yield from _swarm(theme, count, columns)
    with _dexter(theme, None, 84) as pane:
        yield "first-run", pane


def _swarm(theme: str, count: int, columns: int) -> Iterator[tuple[str, Tmux]]:
    tasks = [{"task": f"Review src/part{n}.py for faults"} for n in range(1, count + 1)]
    firsts = {
        "Review": Call("subagent", {"tasks": tasks, "agent": "reviewer"}),
        "part1.": Reply("No faults. The **tests** cover every branch.", input_tokens=5200),
        "part2.": Failure(400, "The model is overloaded"),
        "part3.": Raw([{"choices": [{"index": 0, "delta": {"content": "So far"}}]}], then="hang"),
    }

    def step(request: Any) -> Any:
        prompt = str(request.json["messages"][1]["content"])
        busy = Reply("I will run the tests.", [Call("bash", {"command": "sleep 60 # pytest -q"})])
        part = re.search(r"part\d+\.", prompt)
        return firsts.get(part[0] if part else "Review", busy)

    with ScriptedServer() as server, _dexter(theme, server, columns) as pane:
        server.otherwise = step
        pane.send("Review each part")
        pane.wait_for(lambda screen: screen.count("bash sleep") >= 3 and "1 failed" in screen)
        yield f"swarm-{count}-{columns}", pane
        pane.press("Escape")
        pane.wait_for("Interrupted.")
        yield f"swarm-{count}-{columns}-stopped", pane


def _ask(pane: Tmux, prompt: str, answer: str) -> None:
    pane.send(prompt)
    pane.wait_for(lambda screen: answer in screen and "Ask for anything" in screen)


@contextmanager
def _dexter(
    theme: str, server: ScriptedServer | None, columns: int, rows: int = 36
) -> Iterator[Tmux]:
    """With a home of its own, and an address for local models at which nothing listens."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        home = Path(folder).resolve()
        project, agent_dir = home / "stats", home / ".dexter" / "agent"
        agent_dir.mkdir(parents=True)
        settings = {"theme": theme, "subagents": {"maxParallelTasks": 64, "concurrency": 5}}
        (agent_dir / "settings.json").write_text(json.dumps(settings))
        if server:
            server.install(agent_dir, cost=_PRICE)
        env = {
            "HOME": str(home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{peers.search_path()}",
            "LANG": "C.UTF-8",
            "TMUX_TMPDIR": str(home),
            "COLORTERM": "truecolor",
        } | dict.fromkeys(
            ("OLLAMA_HOST", "LLAMA_BASE_URL"), f"http://127.0.0.1:{held.getsockname()[1]}"
        )
        subprocess.run(["git", "init", "-qb", "main", project], env=env, check=True)
        (project / "stats.py").write_text(_SOURCE)
        with Tmux(project, env, columns, rows) as pane:
            pane.send(r"printf '\033[H\033[J'; dexter --max-cost 2")
            pane.wait_for("context " if server else "needs a model")
            yield pane


def _shoot(pane: Tmux, plain: Pen) -> Image.Image:
    """tmux leaves the erased end of a row out of a capture, and its background with it. A space
    written into the last column brings the cells before it back."""
    columns = int(pane.show("pane_width"))
    texts = pane.screen().rstrip().split("\n")
    short = [number for number, text in enumerate(texts) if width(text) < columns]
    marks = "".join(f"\x1b[{number + 1};{columns}H{_MARK}" for number in short)
    Path(pane.show("pane_tty")).write_text(f"\x1b7{marks}\x1b8", "utf-8")
    pane.wait_for(lambda screen: any(screen.split("\n")[n].endswith(_MARK) for n in short))
    rows = picture.cells_of(pane.screen(colours=True), plain)[: len(texts)]
    for row in rows:
        if row and row[-1][0] == _MARK:
            row[-1] = " ", row[-2][1]
    return picture.draw(rows, columns, plain)


if __name__ == "__main__":
    main()
