"""Walking through the terminal UI a step at a time."""

import json
import threading

from tests.support.waiting import SECONDS, wait_until

IDLE = "Ask for anything"


class Held:
    """A step of the scripted server that waits until the test lets it go."""

    def __init__(self, step):
        self._step, self._asked, self._free = step, threading.Event(), threading.Event()

    def __call__(self, request):
        self._asked.set()
        self._free.wait(SECONDS * 2)
        return self._step

    def reached(self):
        wait_until(self._asked.is_set)

    def release(self):
        self._free.set()


def words(text):
    """Without the line breaks that wrapping made."""
    return " ".join(text.split())


def answered(pane, typed, expected):
    """Send a line, and wait until `expected` has been shown once more and the work has ended."""
    before = words(pane.everything()).count(expected)
    pane.send(typed)
    pane.wait_for(lambda _: words(pane.everything()).count(expected) > before)
    return pane.wait_for(lambda screen: "interrupts" not in screen and "cancels" not in screen)


def choose(pane, title, typed):
    """Answer the dialog that has this title."""
    pane.wait_for(lambda screen: title in screen and "cancels" in screen)
    pane.send(typed)


def cancel(pane, title):
    pane.wait_for(lambda screen: title in screen and "cancels" in screen)
    pane.press("Escape")
    pane.wait_for(lambda screen: "cancels" not in screen)


def clear(pane):
    pane.press("C-c")
    pane.wait_for(IDLE)


def leave(pane):
    pane.send("/quit")
    pane.wait_for(lambda screen: screen.rstrip().endswith("shell$"))


def add_provider(agent_dir, name, server, *models, **fields):
    path = agent_dir / "models.json"
    providers = json.loads(path.read_text())["providers"] if path.exists() else {}
    providers[name] = {"api": "openai-completions", "baseUrl": f"{server.url}/v1", **fields}
    providers[name] |= {"models": list(models)} if models else {}
    path.write_text(json.dumps({"providers": providers}))


def add_extension(agent_dir, source):
    (agent_dir / "extensions").mkdir(exist_ok=True)
    (agent_dir / "extensions" / "mine.py").write_text(
        f"import asyncio, pathlib\nfrom dexter import hooks\n{source}"
    )
